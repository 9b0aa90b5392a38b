// With d the counts, S their sum, p = m / T and mean the expected number of SNPs,
//
//     loglik = sum of (d ln p - ln d!)  +  S ln(mean) - mean.
#include "driftfit/sfs/likelihood.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "backend/sliced.hpp"
#include "driftfit/errors.hpp"
#include "sfs/dual.hpp"
#include "sfs/ledger.hpp"
#include "sfs/solution.hpp"
#include "support/text.hpp"

namespace driftfit::sfs {
namespace {

constexpr double kBudgetPerTolerance = 1e3;
constexpr double kSearchBudgets = 100;  // of error, at which a search lowers its floor
constexpr double kFloorPerError = 10;
constexpr double kLeastFloor = 1e-100;
constexpr double kFarAboveFloor = 1e6;   // where the floor changes a share by 1e-12
constexpr double kLeastLength = 1e-290;  // below which count / length could overflow
constexpr double kDoubtfulBudgets = 10;  // of error, at which an evaluation names its worst cells

// The cells' probabilities, and their logarithms' derivatives in the unfloored ones.
struct Shares {
  std::vector<double> values, log_slopes;
};

double dot(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

std::vector<double> inverses(std::vector<double> values) {
  for (double& value : values) value = 1 / value;
  return values;
}

}  // namespace

class Likelihood::Impl {
 public:
  Engine engine;
  Cutoffs cutoffs{};

  Impl(Demography demography, std::vector<Sample> samples, Observations observations,
       Options options)
      : engine(std::move(demography), std::move(samples), std::move(options)),
        ledger_(observations, engine),
        counts_(std::move(observations.counts)),
        misidentification_(observations.folded ? Quantity(0) : observations.misidentification),
        mutations_(observations.mutations_per_generation),
        pattern_sites_(ledger_.patterns()),
        budget_(kBudgetPerTolerance * engine.options.tolerance) {
    const std::vector<double> scales = engine.scales({});
    for (std::size_t cell = 0; cell < counts_.size(); ++cell) {
      pattern_sites_[ledger_.pattern(cell)] += counts_[cell];
      sites_ += counts_[cell];
      log_factorials_ += counts_[cell] == 1 ? 0 : std::lgamma(counts_[cell] + 1);
      scales_.push_back(scales[ledger_.places(cell)[0]]);
    }
    total_scales_ = ledger_.total_errors(scales);
    const double tolerance = engine.options.tolerance;
    const double cutoff = budget_ / sensitivity();
    // Where rounding alone would pass the budget, errors must be measured whatever the cutoff.
    const double isolated = cutoff < 1e-16 ? 1e-4 * budget_ / sites_ : cutoff;
    cutoffs = {std::clamp(isolated, 1e-15, std::max(tolerance * 1e-4, 1e-15)),
               std::clamp(cutoff, 1e-13, std::max(tolerance * 3e-3, 1e-13))};
  }

  [[nodiscard]] Evaluation evaluate(std::span<const double> parameters, Derivatives derivatives,
                                    bool searching) const {
    const Problem problem(engine, parameters, derivatives != Derivatives::kNone);
    const Ledger::Blend blend = ledger_.blend(misidentification_.at(parameters));
    Solution solution(problem, cutoffs);
    Lengths lengths = ledger_.combine(solution.values(), blend);
    Evaluation result;
    Shares shares = floored(lengths, solution, {}, result);
    if (!searching && !(result.error_bound <= budget_)) {
      shares = refined(problem, solution, blend, lengths, result);
    } else if (!(result.error_bound <= kSearchBudgets * budget_) && !problem.has_migration()) {
      solution.measure_errors();
      shares = floored(lengths, solution, ledger_.combine(solution.errors(), blend).cells, result);
    }

    double sites_per_length = 0;
    for (std::size_t i = 0; i < pattern_sites_.size(); ++i) {
      if (pattern_sites_[i] == 0) continue;
      require<LimitError>(lengths.totals[i] > 0 && std::isfinite(lengths.totals[i]),
                          "the model leaves no branch length in the unmasked cells");
      sites_per_length += pattern_sites_[i] / lengths.totals[i];
    }
    result.total_branch_length = sites_ / sites_per_length;
    result.expected_sites = mutations_ ? *mutations_ * result.total_branch_length : sites_;
    result.loglik = backend::kernels().weighted_logs(counts_.data(), shares.values.data(),
                                                     std::ssize(counts_)) -
                    log_factorials_ + sites_ * std::log(result.expected_sites) -
                    result.expected_sites;
    require<LimitError>(std::isfinite(result.loglik),
                        "the log-likelihood overflows at these parameter values");

    // The derivative of ln(total_branch_length) in each pattern's total.
    std::vector<double> by_total(pattern_sites_.size());
    for (std::size_t i = 0; i < by_total.size(); ++i) {
      if (pattern_sites_[i] == 0) continue;  // all its cells may be masked
      by_total[i] = pattern_sites_[i] / lengths.totals[i] / lengths.totals[i] / sites_per_length;
    }
    if (derivatives == Derivatives::kGradient) {
      result.gradient = gradient(solution, blend, lengths, shares, by_total, result.expected_sites);
    } else if (derivatives != Derivatives::kNone) {
      add_scores(problem, solution, blend, lengths, shares, by_total, result);
      if (derivatives == Derivatives::kScores) {
        result.probabilities = std::move(shares.values);
      } else {
        result.scores = {};
      }
    }
    return result;
  }

 private:
  // Guesses the sum of count x scale / p for a model that fits. A cell that is seen once is the
  // rarer, the more cells are not seen at all.
  [[nodiscard]] double sensitivity() const {
    double possible = 1, sum = 0;
    for (int sample = 0; sample < std::ssize(engine.samples); ++sample) {
      possible *= engine.index().leaf(sample)->left.back() + 1;
    }
    const double rarity =
        3 * std::pow(std::max(1.0, possible / static_cast<double>(counts_.size())), 0.7);
    for (std::size_t cell = 0; cell < counts_.size(); ++cell)
      sum += scales_[cell] * (counts_[cell] < 1.5 ? rarity : 1.5);
    return sites_ * sum;
  }

  // What an error in each pattern's total does to the log-likelihood.
  [[nodiscard]] std::vector<double> total_weights(const Lengths& lengths) const {
    std::vector<double> weights = pattern_sites_;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      if (weights[i] > 0) weights[i] /= std::abs(lengths.totals[i]);
    }
    return weights;
  }

  // What a cell adds to the error of the log-likelihood. One with no count needs a usable score.
  [[nodiscard]] double harm(std::size_t cell, double value, double error) const {
    const double weight = counts_[cell] > 0 ? counts_[cell] : budget_;
    return weight * (value > 2 * error ? error / (value - error) : 10);
  }

  // (p + sqrt(p^2 + 4 floor^2)) / 2 is smooth, rises with p, and is near p above the floor. Where
  // the error bound is within the budget, the floor changes the log-likelihood by less than that.
  Shares floored(const Lengths& lengths, const Solution& solution, std::span<const double> measured,
                 Evaluation& result) const {
    Shares shares{std::vector<double>(counts_.size()), std::vector<double>(counts_.size())};
    const std::vector<double> per_total = inverses(lengths.totals);
    const double unit = solution.unit_error(), length = solution.yardstick();
    double bound = unit * length * dot(total_weights(lengths), total_scales_);
    for (std::size_t cell = 0; cell < counts_.size(); ++cell) {
      const double scale = per_total[ledger_.pattern(cell)], share = lengths.cells[cell] * scale;
      double floor = unit * scales_[cell];
      if (!measured.empty()) floor = std::min(floor, kFloorPerError * measured[cell] * scale);
      floor = std::max(floor, kLeastFloor);
      const double error = floor * length * scale;
      if (share > kFarAboveFloor * floor) {
        shares.values[cell] = share;
        shares.log_slopes[cell] = 1 / share;
        bound += counts_[cell] * error * shares.log_slopes[cell];
        continue;
      }
      const double root = std::sqrt(share * share + 4 * floor * floor);
      shares.values[cell] = share >= 0 ? (share + root) / 2 : 2 * floor * floor / (root - share);
      shares.log_slopes[cell] = 1 / root;
      bound += harm(cell, share, error);
    }
    result.error_bound = bound;
    return shares;
  }

  // Refines the worst cells until the sum of count x relative error is within the budget.
  Shares refined(const Problem& problem, Solution& solution, const Ledger::Blend& blend,
                 Lengths& lengths, Evaluation& result) const {
    std::vector<double> errors, harms(counts_.size());
    for (bool moved = true; moved;) {
      errors = ledger_.combine(solution.errors(), blend).cells;
      const double in_totals = dot(total_weights(lengths), ledger_.total_errors(solution.errors()));
      result.error_bound = in_totals;
      for (std::size_t cell = 0; cell < counts_.size(); ++cell) {
        result.error_bound += harms[cell] = harm(cell, lengths.cells[cell], errors[cell]);
      }
      if (result.error_bound <= budget_) break;
      Rows places = worst_places(harms);
      if (in_totals > budget_ / 2)
        std::ranges::copy(ledger_.total_places(), std::back_inserter(places));
      moved = solution.refine(places);
      if (moved) lengths = ledger_.combine(solution.values(), blend);
    }
    Shares shares{std::vector<double>(counts_.size()), std::vector<double>(counts_.size())};
    for (std::size_t cell = 0; cell < counts_.size(); ++cell) {
      const double total = lengths.totals[ledger_.pattern(cell)], length = lengths.cells[cell];
      const auto [own, mirror] = ledger_.places(cell);
      result.widened += solution.widened(own) || solution.widened(mirror) ? 1 : 0;
      if (length > 2 * errors[cell] && length > kLeastLength) {
        shares.values[cell] = length / total;
        shares.log_slopes[cell] = total / length;
      } else if (counts_[cell] == 0 || problem.has_migration()) {
        // Far below what the cell could be, so that noise earns a model nothing.
        shares.values[cell] = std::max(errors[cell] / total / 1e3, kLeastLength);
      } else {
        throw LimitError(text("the model gives the observed cell ", describe_cell(engine, own),
                              " a branch length below ", kLeastLength, " generations"));
      }
    }
    if (result.error_bound > kDoubtfulBudgets * budget_)
      result.doubt = describe_doubt(harms, lengths, errors, result.error_bound);
    return shares;
  }

  // Those of the cells whose harm passes a power of two, with half the budget left to the others.
  [[nodiscard]] Rows worst_places(const std::vector<double>& harms) const {
    constexpr int kExponents = 2048;
    const auto exponent = [](double harm) {
      return (std::bit_cast<std::uint64_t>(harm) >> 52) % kExponents;
    };
    std::vector<double> by_exponent(kExponents);
    for (const double harm : harms) by_exponent[exponent(harm)] += harm;
    std::partial_sum(by_exponent.begin(), by_exponent.end(), by_exponent.begin());
    const std::size_t least =
        std::ranges::upper_bound(by_exponent, budget_ / 2) - by_exponent.begin();
    Rows places;
    for (std::size_t cell = 0; cell < harms.size(); ++cell) {
      if (exponent(harms[cell]) >= least)
        std::ranges::copy(ledger_.places(cell), std::back_inserter(places));
    }
    return places;
  }

  [[nodiscard]] std::string describe_doubt(const std::vector<double>& harms, const Lengths& lengths,
                                           const std::vector<double>& errors, double bound) const {
    constexpr int kNamed = 5;
    std::string doubt = "the log-likelihood may be off by " + roughly(bound) +
                        " or more, as the model makes observed cells too rare to compute:";
    Rows order(harms.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater<>(), [&](int cell) { return harms[cell]; });
    for (int named = 0; const int cell : order) {
      if (named > 0 && harms[cell] < budget_) break;
      if (named++ == kNamed) return doubt + " and others";
      const double most = (std::max(lengths.cells[cell], 0.0) + errors[cell]) /
                          lengths.totals[ledger_.pattern(cell)];
      doubt += text(named > 1 ? ", " : " ", describe_cell(engine, ledger_.places(cell)[0]),
                    " is at most ", roughly(most), " of the total");
    }
    return doubt;
  }

  std::vector<double> gradient(Solution& solution, const Ledger::Blend& blend,
                               const Lengths& lengths, const Shares& shares,
                               const std::vector<double>& by_total, double expected_sites) const {
    Lengths weights{std::vector<double>(counts_.size()), by_total};
    for (double& weight : weights.totals) weight *= sites_ - expected_sites;
    const std::vector<double> per_total = inverses(lengths.totals);
    for (std::size_t cell = 0; cell < counts_.size();) {
      const int pattern = ledger_.pattern(cell);
      double sum = 0;  // over a run of cells with one pattern
      for (; cell < counts_.size() && ledger_.pattern(cell) == pattern; ++cell) {
        weights.cells[cell] = counts_[cell] * shares.log_slopes[cell] * per_total[pattern];
        sum += weights.cells[cell] * lengths.cells[cell];
      }
      weights.totals[pattern] -= sum * per_total[pattern];
    }
    std::vector<double> gradient = solution.gradient(ledger_.spread(weights, blend));
    for (const auto& [index, weight] : misidentification_.terms) {
      gradient[index] += weight * dot(ledger_.spread(weights, {-1, 1, 0}), solution.values());
    }
    return gradient;
  }

  void add_scores(const Problem& problem, Solution& solution, const Ledger::Blend& blend,
                  const Lengths& lengths, const Shares& shares, const std::vector<double>& by_total,
                  Evaluation& result) const {
    const auto count = std::ssize(problem.parameters), cells = std::ssize(counts_);
    const std::vector<double> jacobian = solution.jacobian();
    const std::vector<double> per_total = inverses(lengths.totals);
    std::vector<double> weighted(count * cells);
    result.scores.resize(count * cells);
    for (int parameter = 0; parameter < count; ++parameter) {
      Lengths slopes =
          ledger_.combine(std::span(jacobian).subspan(parameter * engine.size()), blend);
      if (const double slope = Point{problem.parameters, parameter}(misidentification_).slope;
          slope != 0) {
        const Lengths more = ledger_.combine(solution.values(), {-slope, slope, 0});
        std::ranges::transform(slopes.cells, more.cells, slopes.cells.begin(), std::plus<>());
        std::ranges::transform(slopes.totals, more.totals, slopes.totals.begin(), std::plus<>());
      }
      const std::span scores(&result.scores[parameter * cells], cells);
      for (std::size_t cell = 0; cell < scores.size(); ++cell) {
        const int pattern = ledger_.pattern(cell);
        const double share = lengths.cells[cell] * per_total[pattern];
        scores[cell] = shares.log_slopes[cell] * per_total[pattern] *
                       (slopes.cells[cell] - share * slopes.totals[pattern]);
        weighted[parameter * cells + cell] = counts_[cell] * scores[cell];
      }
      result.total_score.push_back(dot(by_total, slopes.totals));
      result.gradient.push_back(dot(counts_, scores) +
                                (sites_ - result.expected_sites) * result.total_score.back());
    }
    for (const double a : result.total_score) {
      for (const double b : result.total_score)
        result.information.push_back(mutations_ ? result.expected_sites * a * b : 0);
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

  Ledger ledger_;
  std::vector<double> counts_;
  Quantity misidentification_;
  std::optional<double> mutations_;
  std::vector<double> pattern_sites_;
  std::vector<double> scales_;        // of each observed cell, with no drift
  std::vector<double> total_scales_;  // the same, summed over the cells in each total
  double budget_, sites_ = 0, log_factorials_ = 0;
};

Likelihood::Likelihood(Demography demography, std::vector<Sample> samples,
                       Observations observations, Options options)
    : impl_(std::make_shared<const Impl>(std::move(demography), std::move(samples),
                                         std::move(observations), std::move(options))) {}

int Likelihood::parameter_count() const { return impl_->engine.demography.parameter_count; }

Evaluation Likelihood::evaluate(std::span<const double> parameters, Derivatives derivatives,
                                bool searching) const {
  return impl_->evaluate(parameters, derivatives, searching);
}

std::string Likelihood::plan(std::span<const double> parameters) const {
  return Solution::describe_plan(Problem(impl_->engine, parameters, false), impl_->cutoffs);
}

}  // namespace driftfit::sfs
