// With d the counts, S their sum, m a cell's branch length, T its total and p = m / T,
//
//     loglik = sum of (d ln p - ln d!)  +  S ln(mean) - mean.
//
// The expected number of SNPs, `mean`, is S if there is no mutation rate. If there is, a total
// with S_j SNPs stands for S_j / T_j sites, so mean = rate x length x S / (the sum of those).
#include "driftfit/sfs/likelihood.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backend/kernels.hpp"
#include "driftfit/errors.hpp"
#include "model/size_curve.hpp"
#include "model/validate.hpp"
#include "sfs/error_budget.hpp"
#include "sfs/neutral/neutral_spectrum.hpp"
#include "support/text.hpp"

namespace driftfit::sfs {
namespace {

double dot(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

// A count for each row of the map.
std::vector<double> with_totals(std::vector<double> counts, const ObservationMap& map) {
  require<InputError>(counts.size() == map.cells(), "there must be one count for each cell");
  require<InputError>(
      std::ranges::all_of(counts, [](double count) { return count >= 0 && std::isfinite(count); }),
      "counts must be finite and not negative");
  require<InputError>(std::reduce(counts.begin(), counts.end()) > 0, "the spectrum has no SNPs");
  counts.resize(map.rows());
  for (std::size_t cell = 0; cell < map.cells(); ++cell) counts[map.total_of(cell)] += counts[cell];
  return counts;
}

}  // namespace

class Likelihood::Impl {
 public:
  const std::shared_ptr<const SpectrumModel> model;
  const std::shared_ptr<const ObservationMap> map;
  const std::vector<double> counts;
  const Quantity misidentification;
  const std::optional<double> mutations;
  const ErrorBudget budget;

  Impl(std::shared_ptr<const SpectrumModel> spectrum, std::shared_ptr<const ObservationMap> rows,
       std::vector<double> by_cell, Quantity wrong, std::optional<double> per_generation)
      : model(std::move(spectrum)),
        map(std::move(rows)),
        counts(with_totals(std::move(by_cell), *map)),
        misidentification(std::move(wrong)),
        mutations(per_generation),
        budget(*map, counts, model->tolerance()) {
    check_quantity(misidentification, model->parameter_count());
    const double rate = mutations.value_or(1);
    require<InputError>(rate > 0 && std::isfinite(rate),
                        "the mutation rate times the sequence length is ", rate,
                        ", but must be positive");
    for (const double count : cell_counts()) {
      sites_ += count;
      log_factorials_ += count == 1 ? 0 : std::lgamma(count + 1);
    }
  }

  [[nodiscard]] std::span<const double> cell_counts() const {
    return {counts.data(), map->cells()};
  }

  [[nodiscard]] Evaluation evaluate(std::span<const double> parameters, Derivatives derivatives,
                                    bool searching) const {
    const auto solution =
        model->solve(parameters, budget.cutoffs(), derivatives != Derivatives::kNone);
    const auto mixture = ObservationMap::mixture(misidentification.at(parameters));
    Evaluation result;
    Shares shares = budget.shares(*solution, mixture, searching, result);

    Totals totals{map->cells(), std::vector<double>(map->rows() - map->cells())};
    double sites_per_length = 0;
    for (std::size_t row = map->cells(); row < map->rows(); ++row) {
      const double length = shares.lengths[row];
      totals.reciprocals.push_back(1 / length);
      if (counts[row] == 0) continue;  // all its cells may be masked
      require<LimitError>(length > 0 && std::isfinite(length),
                          "the model leaves no branch length in the unmasked cells");
      sites_per_length += counts[row] / length;
      totals.log_slopes[row - totals.first] = counts[row] / length / length;
    }
    for (double& slope : totals.log_slopes) slope /= sites_per_length;
    result.total_branch_length = sites_ / sites_per_length;
    result.expected_sites = mutations ? *mutations * result.total_branch_length : sites_;
    result.loglik = backend::kernels().weighted_logs(counts.data(), shares.values.data(),
                                                     std::ssize(shares.values)) -
                    log_factorials_ + sites_ * std::log(result.expected_sites) -
                    result.expected_sites;
    require<LimitError>(std::isfinite(result.loglik),
                        "the log-likelihood overflows at these parameter values");

    if (derivatives == Derivatives::kGradient) {
      result.gradient = gradient(*solution, mixture, shares, totals, result.expected_sites);
    } else if (derivatives != Derivatives::kNone) {
      add_scores(parameters, *solution, mixture, shares, totals, result);
      if (derivatives == Derivatives::kScores) {
        result.probabilities = std::move(shares.values);
      } else {
        result.scores = {};
      }
    }
    return result;
  }

 private:
  struct Totals {
    std::size_t first;               // the row of the first
    std::vector<double> log_slopes;  // the derivative of ln(total_branch_length) in each
    std::vector<double> reciprocals{};
  };

  std::vector<double> gradient(Solution& solution, const ObservationMap::Mixture& mixture,
                               const Shares& shares, const Totals& totals,
                               double expected_sites) const {
    std::vector<double> weights(map->rows());
    std::ranges::transform(totals.log_slopes, &weights[totals.first],
                           [&](double slope) { return slope * (sites_ - expected_sites); });
    for (std::size_t cell = 0; cell < map->cells();) {
      const int total = map->total_of(cell);
      const double per_total = totals.reciprocals[total - totals.first];
      double sum = 0;  // over a run of cells with one total
      for (; cell < map->cells() && map->total_of(cell) == total; ++cell) {
        weights[cell] = counts[cell] * shares.log_slopes[cell] * per_total;
        sum += weights[cell] * shares.lengths[cell];
      }
      weights[total] -= sum * per_total;
    }
    std::vector<double> gradient = solution.gradient(map->transposed(weights, mixture));
    for (const auto& [index, weight] : misidentification.terms) {
      gradient[index] +=
          weight * dot(weights, map->apply(solution.values(), ObservationMap::kMixtureSlope));
    }
    return gradient;
  }

  void add_scores(std::span<const double> parameters, Solution& solution,
                  const ObservationMap::Mixture& mixture, const Shares& shares,
                  const Totals& totals, Evaluation& result) const {
    const auto count = std::ssize(parameters), cells = std::ssize(shares.values);
    const std::vector<double> jacobian = solution.jacobian();
    std::vector<double> weighted(count * cells);
    result.scores.resize(count * cells);
    for (int parameter = 0; parameter < count; ++parameter) {
      std::vector<double> slopes =
          map->apply(std::span(jacobian).subspan(parameter * solution.values().size()), mixture);
      if (const double slope = Point{parameters, parameter}(misidentification).slope; slope != 0) {
        std::ranges::transform(slopes, map->apply(solution.values(), {-slope, slope}),
                               slopes.begin(), std::plus<>());
      }
      const std::span scores(&result.scores[parameter * cells], cells);
      for (std::size_t cell = 0; cell < scores.size(); ++cell) {
        const int total = map->total_of(cell);
        const double per_total = totals.reciprocals[total - totals.first];
        scores[cell] = shares.log_slopes[cell] * per_total *
                       (slopes[cell] - shares.lengths[cell] * per_total * slopes[total]);
        weighted[parameter * cells + cell] = counts[cell] * scores[cell];
      }
      result.total_score.push_back(dot(totals.log_slopes, std::span(slopes).subspan(cells)));
      result.gradient.push_back(dot(cell_counts(), scores) +
                                (sites_ - result.expected_sites) * result.total_score.back());
    }
    for (const double a : result.total_score) {
      for (const double b : result.total_score)
        result.information.push_back(mutations ? result.expected_sites * a * b : 0);
    }
    if (count == 0) return;
    backend::kernels().multiply({count,
                                 count,
                                 cells,
                                 {weighted.data(), cells},
                                 {result.scores.data(), 1, cells},
                                 {result.information.data(), count},
                                 true});
  }

  double sites_ = 0, log_factorials_ = 0;
};

Likelihood::Likelihood(Demography demography, std::vector<Sample> samples,
                       Observations observations, Options options) {
  check_device(options.execution.device);
  const auto map = std::make_shared<const ObservationMap>(observations, samples.size());
  impl_ = std::make_shared<const Impl>(neutral_spectrum(std::move(demography), std::move(samples),
                                                        map->true_cells(), std::move(options)),
                                       map, std::move(observations.counts),
                                       observations.folded ? 0 : observations.misidentification,
                                       observations.mutations_per_generation);
}

std::vector<double> observed_lengths(Demography demography, std::vector<Sample> samples,
                                     const Observations& observations,
                                     std::span<const double> parameters, Options options) {
  check_device(options.execution.device);
  check_quantity(observations.misidentification, demography.parameter_count);
  const ObservationMap map(observations, samples.size());
  const auto model = neutral_spectrum(std::move(demography), std::move(samples), map.true_cells(),
                                      std::move(options));
  const auto solution = model->solve(parameters, {1e-14, 1e-10}, false);
  const double wrong = observations.folded ? 0 : observations.misidentification.at(parameters);
  return map.apply(solution->values(), ObservationMap::mixture(wrong));
}

Likelihood Likelihood::with_counts(std::vector<double> counts) const {
  return Likelihood(std::make_shared<const Impl>(impl_->model, impl_->map, std::move(counts),
                                                 impl_->misidentification, impl_->mutations));
}

Likelihood Likelihood::with_model(Demography demography, std::vector<Sample> samples,
                                  Options options, Quantity misidentification) const {
  check_device(options.execution.device);
  require<InputError>(misidentification == Quantity(0) || impl_->misidentification != Quantity(0),
                      "the observations are folded, or were given no misidentification");
  const auto counts = impl_->cell_counts();
  return Likelihood(std::make_shared<const Impl>(
      impl_->model->sibling(std::move(demography), std::move(samples), std::move(options)),
      impl_->map, std::vector(counts.begin(), counts.end()), std::move(misidentification),
      impl_->mutations));
}

int Likelihood::parameter_count() const { return impl_->model->parameter_count(); }

Evaluation Likelihood::evaluate(std::span<const double> parameters, Derivatives derivatives,
                                bool searching) const {
  return impl_->evaluate(parameters, derivatives, searching);
}

std::string Likelihood::plan(std::span<const double> parameters) const {
  return impl_->model->plan(parameters, impl_->budget.cutoffs());
}

}  // namespace driftfit::sfs
