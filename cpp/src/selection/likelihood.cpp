#include "driftfit/selection/likelihood.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "driftfit/errors.hpp"
#include "selection/history.hpp"
#include "selection/refine.hpp"
#include "support/text.hpp"

namespace driftfit::selection {
namespace {

void sort_oldest_first(Replicate& samples) {
  std::ranges::stable_sort(samples, std::greater<>(), &Sample::time);
}

void check_value(bool holds, const char* name, double value, const char* rule) {
  require<ModelError>(holds, name, " is ", value, ", but must be ", rule);
}

void check(const Parameters& parameters, const Options& options, const Replicate& samples) {
  const auto& [ne, s, h, age, start] = parameters;
  require<ModelError>(s.size() == options.s_changes.size() + 1, "s needs ",
                      options.s_changes.size() + 1, " values, one for each period, but has ",
                      s.size());
  for (const double value : s) check_value(std::isfinite(value), "s", value, "finite");
  check_value(std::isfinite(h), "h", h, "finite");
  if (age && start) throw ModelError("an allele with an age starts as one copy: leave start out");
  if (age) check_value(std::isfinite(*age), "age", *age, "finite");
  if (start) check_value(*start > 0 && *start < 1, "start", *start, "between 0 and 1");
  const double begin = std::max(age.value_or(samples.front().time), samples.back().time);
  check_covers(options.sizes, begin, samples.back().time);
  const double size = ne * size_at(options.sizes, begin).value;
  check_value(size >= 1 && std::isfinite(size), "Ne", size, "finite and at least 1");
}

bool predates_allele(const Replicate& samples, const Parameters& parameters, bool conditioned) {
  if (!parameters.age) return false;
  const double age = *parameters.age;
  return (conditioned && samples.back().time > age) ||
         std::any_of(samples.begin(), samples.end(), [age](const Sample& sample) {
           return sample.time > age && sample.derived > 0;
         });
}

/// Adds weight x a chain's gradient. The frequency of one copy depends on Ne and on the age.
void accumulate(Parameters& total, double weight, const ChainGradient& chain, double one_copy,
                const Parameters& parameters, const SizeHistory& sizes) {
  const double log_one_copy =
      one_copy * (chain.grid + (parameters.age ? chain.start_frequency : 0.0));
  total.ne += weight * (chain.log_ne - log_one_copy) / parameters.ne;
  total.h += weight * chain.h;
  for (std::size_t i = 0; i < total.s.size(); ++i) total.s[i] += weight * chain.s[i];
  if (total.start) *total.start += weight * chain.start_frequency;
  if (total.age && parameters.age) {
    const sfs::Number size = size_at(sizes, *parameters.age);
    *total.age += weight * (chain.start_time - log_one_copy * size.slope / size.value);
  }
}

/// The quantile of a distribution that spreads each state's mass over the cell around it.
double quantile(const std::vector<double>& z, const std::vector<double>& mass, double probability) {
  double below = 0;
  for (std::size_t i = 0; i + 1 < z.size(); below += mass[i++]) {
    if (below + mass[i] <= probability) continue;
    if (i == 0) return 0;
    return std::lerp((z[i - 1] + z[i]) / 2, (z[i] + z[i + 1]) / 2, (probability - below) / mass[i]);
  }
  return 1;
}

}  // namespace

Likelihood::Likelihood(std::vector<Replicate> replicates, Options options)
    : replicates_(std::move(replicates)), options_(std::move(options)) {
  if (replicates_.empty()) throw InputError("there are no samples");
  for (Replicate& samples : replicates_) {
    if (samples.empty()) throw InputError("a replicate has no samples");
    for (const auto& [time, size, derived] : samples) {
      require<InputError>(std::isfinite(time) && derived >= 0 && derived <= size,
                          "the sample at time ", time, " has ", derived, " of ", size,
                          " derived; it needs a finite time and 0 <= derived <= n");
    }
    sort_oldest_first(samples);
  }
  check_history(options_.sizes);
  const auto& changes = options_.s_changes;
  for (std::size_t i = 0; i < changes.size(); ++i) {
    require<InputError>(std::isfinite(changes[i]) && (i == 0 || changes[i] < changes[i - 1]),
                        "the times at which s changes must be finite, distinct and oldest first");
  }
  require<InputError>(options_.tolerance >= 1e-8, "tolerance is ", options_.tolerance,
                      ", but must be at least 1e-8");
}

double Likelihood::value(const Parameters& parameters, const Execution& execution,
                         double floor) const {
  return evaluate(parameters, false, execution, floor).loglik;
}

Evaluation Likelihood::value_and_gradient(const Parameters& parameters, const Execution& execution,
                                          double floor) const {
  return evaluate(parameters, true, execution, floor);
}

Evaluation Likelihood::evaluate(const Parameters& parameters, bool with_gradient,
                                const Execution& execution, double floor) const {
  const auto zero_if = [](const std::optional<double>& given) {
    return given ? std::optional(0.0) : std::nullopt;
  };
  Evaluation result{0,
                    {0, std::vector<double>(parameters.s.size()), 0, zero_if(parameters.age),
                     zero_if(parameters.start)}};
  for (const Replicate& samples : replicates_) {
    check(parameters, options_, samples);
    if (predates_allele(samples, parameters, options_.conditioned)) result.loglik = -HUGE_VAL;
  }
  if (std::isinf(result.loglik)) return result;

  const bool conditioned = parameters.age && options_.conditioned;
  const double tolerance = options_.tolerance / double(replicates_.size()) / (conditioned ? 2 : 1);
  const auto add = [&](std::span<const Sample> samples, double sign) {
    const double own_floor = sign > 0 ? floor - result.loglik : -HUGE_VAL;
    const Resolution resolution =
        resolve(samples, parameters, options_, {tolerance, own_floor}, execution);
    result.loglik += sign * resolution.loglik;
    if (!with_gradient) return;
    const Timeline timeline = make_timeline(samples, parameters, options_, resolution.refinement);
    for (std::size_t i = 0; i < resolution.lattices.size(); ++i) {
      const Chain chain(timeline, *resolution.lattices[i], parameters, true, execution);
      accumulate(result.gradient, sign * resolution.weights[i], chain.gradient(), timeline.one_copy,
                 parameters, options_.sizes);
    }
  };
  for (const Replicate& samples : replicates_) {
    const Sample unobserved{samples.back().time, 0, 0};
    if (conditioned) add({&unobserved, 1}, -1);
    add(samples, 1);
  }
  require<LimitError>(std::isfinite(result.gradient.ne), "the gradient at Ne = ", parameters.ne,
                      ", s = ", parameters.s[0], " underflows: selection is too strong");
  return result;
}

Trajectory Likelihood::trajectory(const Parameters& parameters, std::size_t replicate,
                                  std::span<const double> times,
                                  std::span<const double> probabilities,
                                  const Execution& execution) const {
  if (replicate >= replicates_.size()) throw InputError(text("no replicate ", replicate));
  Replicate samples = replicates_[replicate];
  check(parameters, options_, samples);
  require<ModelError>(!predates_allele(samples, parameters, true),
                      "the allele is younger than a sample that holds it, or than every sample");
  for (const double probability : probabilities) {
    if (!(probability > 0 && probability < 1)) throw InputError("quantiles lie between 0 and 1");
  }
  const double begin = parameters.age.value_or(samples.front().time), end = samples.back().time;
  for (const double time : times) {
    require<InputError>(time <= begin && time >= end, "the trajectory runs from ", begin, " to ",
                        end, " generations ago, which leaves out ", time);
    samples.push_back({time, 0, 0});
  }
  sort_oldest_first(samples);

  const Resolution resolution =
      resolve(samples, parameters, options_, {options_.tolerance}, execution);
  auto lattice = resolution.lattices.back();
  if (!options_.grid) lattice = sine_lattice_with(std::max(500.0, 2.0 * lattice->rates.size()));
  const std::vector<double>& z = lattice->frequencies.values();
  const Timeline timeline = make_timeline(samples, parameters, options_, 2 * resolution.refinement);

  const double start = timeline.start.value_or(0);
  Trajectory result{std::vector<double>(times.size(), start),
                    std::vector<double>(times.size() * probabilities.size(), start)};
  const Chain chain(timeline, *lattice, parameters, true, execution);
  chain.posterior([&](const Stretch* stretch, const std::vector<double>& mass) {
    for (std::size_t t = 0; t < times.size(); ++t) {
      if (times[t] != (stretch != nullptr ? stretch->end_time : begin)) continue;
      result.mean[t] =
          std::clamp(std::inner_product(z.begin(), z.end(), mass.begin(), 0.0), 0.0, 1.0);
      for (std::size_t q = 0; q < probabilities.size(); ++q) {
        result.quantiles[t * probabilities.size() + q] = quantile(z, mass, probabilities[q]);
      }
    }
  });
  return result;
}

}  // namespace driftfit::selection
