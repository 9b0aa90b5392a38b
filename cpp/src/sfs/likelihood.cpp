// With d the counts, S their sum, p = m / T and mean the expected number of SNPs,
//
//     loglik = sum of (d ln p - ln d!)  +  S ln(mean) - mean.
#include "driftfit/sfs/likelihood.hpp"

#include <algorithm>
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
constexpr double kLeastLength = 1e-290;  // below which count / length could overflow
constexpr double kDoubtfulBudgets = 10;  // of error, at which an evaluation names its worst cells

// The cells' probabilities, and their logarithms' derivatives in the unfloored ones.
struct Shares {
  std::vector<double> values, log_slopes;
};

double dot(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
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
    cutoffs = {engine.options.tolerance * 1e-6, engine.options.tolerance * 1e-4};
  }

  [[nodiscard]] Evaluation evaluate(std::span<const double> parameters, Derivatives derivatives,
                                    bool searching) const {
    const Problem problem(engine, parameters, derivatives != Derivatives::kNone);
    const Ledger::Blend blend = ledger_.blend(misidentification_.at(parameters));
    Solution solution(problem, cutoffs);
    Lengths lengths = ledger_.combine(solution.values(), blend);
    Evaluation result;
    Shares shares = searching ? floored(lengths, solution.unit_error(), result)
                              : refined(problem, solution, blend, lengths, result);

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
    for (std::size_t i = 0; i < by_total.size(); ++i)
      by_total[i] = pattern_sites_[i] / lengths.totals[i] / lengths.totals[i] / sites_per_length;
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
  // (p + sqrt(p^2 + 4 floor^2)) / 2 is smooth, rises with p, and is near p above the floor.
  Shares floored(const Lengths& lengths, double unit_error, Evaluation& result) const {
    Shares shares{std::vector<double>(counts_.size()), std::vector<double>(counts_.size())};
    for (std::size_t cell = 0; cell < counts_.size(); ++cell) {
      const double share = lengths.cells[cell] / lengths.totals[ledger_.pattern(cell)];
      const double floor = std::max(unit_error * scales_[cell], 1e-150);
      const double root = std::sqrt(share * share + 4 * floor * floor);
      shares.values[cell] = share >= 0 ? (share + root) / 2 : 2 * floor * floor / (root - share);
      shares.log_slopes[cell] = 1 / root;
      result.error_bound += counts_[cell] * floor * shares.log_slopes[cell];
    }
    return shares;
  }

  // Refines the worst cells until the sum of count x relative error is within the budget.
  Shares refined(const Problem& problem, Solution& solution, const Ledger::Blend& blend,
                 Lengths& lengths, Evaluation& result) const {
    std::vector<double> errors, harms(counts_.size());
    for (bool moved = true; moved;) {
      errors = ledger_.combine(solution.errors(), blend).cells;
      result.error_bound = 0;
      for (std::size_t cell = 0; cell < counts_.size(); ++cell) {
        const double margin = lengths.cells[cell] - errors[cell];
        // A cell with no count still needs a usable score.
        const double weight = counts_[cell] > 0 ? counts_[cell] : budget_;
        result.error_bound += harms[cell] =
            margin > errors[cell] ? weight * errors[cell] / margin : weight * 10;
      }
      moved = result.error_bound > budget_ &&
              solution.refine(worst_places(harms, result.error_bound, problem.has_migration()));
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

  static Rows worst_first(const std::vector<double>& harms) {
    Rows order(harms.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater<>(), [&](int cell) { return harms[cell]; });
    return order;
  }

  // One migration solve serves every cell, so there all are refined together.
  [[nodiscard]] Rows worst_places(const std::vector<double>& harms, double total, bool all) const {
    Rows places = all ? ledger_.total_places() : Rows();
    for (const int cell : worst_first(harms)) {
      if (!all && total < budget_ / 2) break;
      total -= harms[cell];
      std::ranges::copy(ledger_.places(cell), std::back_inserter(places));
    }
    return places;
  }

  [[nodiscard]] std::string describe_doubt(const std::vector<double>& harms, const Lengths& lengths,
                                           const std::vector<double>& errors, double bound) const {
    constexpr int kNamed = 5;
    std::string doubt =
        "the log-likelihood may be off by " + roughly(bound) +
        " or more, as the model makes observed cells too rare for the migration solver:";
    int named = 0;
    for (const int cell : worst_first(harms)) {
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
    for (std::size_t cell = 0; cell < counts_.size(); ++cell) {
      const int pattern = ledger_.pattern(cell);
      const double per_total = 1 / lengths.totals[pattern];
      weights.cells[cell] = counts_[cell] * shares.log_slopes[cell] * per_total;
      weights.totals[pattern] -= weights.cells[cell] * lengths.cells[cell] * per_total;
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
        const double per_total = 1 / lengths.totals[pattern];
        scores[cell] =
            shares.log_slopes[cell] * per_total *
            (slopes.cells[cell] - lengths.cells[cell] * per_total * slopes.totals[pattern]);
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
  std::vector<double> scales_;  // of each observed cell, with no drift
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
