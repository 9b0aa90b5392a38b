#include "sfs/error_budget.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "driftfit/errors.hpp"
#include "support/text.hpp"

namespace driftfit::sfs {
namespace {

constexpr double kBudgetPerTolerance = 1e3;  // by default 0.001, far below what moves an estimate
constexpr double kSearchBudgets = 100;       // of error, at which a search lowers its floor
constexpr double kFloorPerError = 10;        // so that noise moves a floored cell by a tenth
constexpr double kLeastFloor = 1e-100;
constexpr double kFarAboveFloor = 1e6;   // where the floor changes a share by 1e-12
constexpr double kLeastLength = 1e-290;  // below which count / length could overflow
constexpr double kDoubtfulBudgets = 10;  // of error, at which an evaluation names its worst cells

}  // namespace

ErrorBudget::ErrorBudget(const ObservationMap& map, std::span<const double> counts,
                         double tolerance)
    : map_(map),
      counts_(counts),
      budget_(kBudgetPerTolerance * tolerance),
      scales_(map.magnitudes(map.true_cells()->scales({}), {1, 0})) {
  const auto weights = map.magnitudes(std::vector(map.true_cells()->size(), 1.0), {1, 0});
  for (std::size_t cell = 0; cell < map.cells(); ++cell) scales_[cell] /= weights[cell];
  const double sites = std::accumulate(counts.begin(), counts.begin() + map.cells(), 0.0);
  const double cutoff = budget_ / sensitivity(sites);
  // Where rounding alone would pass the budget, errors must be measured whatever the cutoff.
  const double isolated = cutoff < 1e-16 ? 1e-4 * budget_ / sites : cutoff;
  // From what rounding leaves, to what a model far from its data still needs.
  cutoffs_ = {std::clamp(isolated, 1e-15, std::max(tolerance * 1e-4, 1e-15)),
              std::clamp(cutoff, 1e-13, std::max(tolerance * 3e-3, 1e-13))};
}

// Guesses the sum of count x scale / p for a model that fits, where count / p is about the number
// of sites. A cell that is seen once is the rarer, the more cells are not seen at all. The numbers
// only set the first cutoff: a poor guess costs time, as the errors are checked afterwards.
double ErrorBudget::sensitivity(double sites) const {
  const TrueCells& cells = *map_.true_cells();
  double possible = 1, sum = 0;
  for (std::size_t sample = 0; sample < cells.samples(); ++sample) {
    possible *= cells.index().leaf(static_cast<int>(sample))->left.back() + 1;
  }
  const double rarity =
      3 * std::pow(std::max(1.0, possible / static_cast<double>(map_.cells())), 0.7);
  for (std::size_t cell = 0; cell < map_.cells(); ++cell)
    sum += scales_[cell] * (counts_[cell] < 1.5 ? rarity : 1.5);
  return sites * sum;
}

Shares ErrorBudget::shares(Solution& solution, const ObservationMap::Mixture& mixture,
                           bool searching, Evaluation& result) const {
  Shares shares{map_.apply(solution.values(), mixture), std::vector<double>(map_.cells()),
                std::vector<double>(map_.cells())};
  result.error_bound = floor(shares, solution, {});
  if (!searching && !(result.error_bound <= budget_)) {
    refine(shares, solution, mixture, result);
  } else if (!(result.error_bound <= kSearchBudgets * budget_) && solution.refines_each_cell()) {
    solution.measure_errors();
    result.error_bound = floor(shares, solution, map_.magnitudes(solution.errors(), mixture));
  }
  return shares;
}

// What a cell adds to the error of the log-likelihood. One with no count needs a usable score. One
// that is lost in its error is charged 10 for each count, which only has to pass any budget.
double ErrorBudget::harm(std::size_t cell, double value, double error) const {
  const double weight = counts_[cell] > 0 ? counts_[cell] : budget_;
  return weight * (value > 2 * error ? error / (value - error) : 10);
}

double ErrorBudget::harm_in_totals(const Shares& shares, std::span<const double> errors) const {
  double sum = 0;
  for (std::size_t total = map_.cells(); total < map_.rows(); ++total) {
    if (counts_[total] > 0) sum += counts_[total] * errors[total] / std::abs(shares.lengths[total]);
  }
  return sum;
}

// (p + sqrt(p^2 + 4 floor^2)) / 2 is smooth, rises with p, and is near p above the floor. Where
// the error bound, which is returned, is within the budget, the floor changes the value by less.
double ErrorBudget::floor(Shares& shares, const Solution& solution,
                          std::span<const double> measured) const {
  const double unit = solution.unit_error();
  const double length = map_.true_cells()->tree_length(solution.values());
  double bound = unit * length * harm_in_totals(shares, scales_), per_total = 0;
  for (std::size_t cell = 0; cell < map_.cells(); ++cell) {
    if (cell == 0 || map_.total_of(cell) != map_.total_of(cell - 1))
      per_total = 1 / shares.lengths[map_.total_of(cell)];
    const double share = shares.lengths[cell] * per_total;
    double floor = unit * scales_[cell];
    if (!measured.empty()) floor = std::min(floor, kFloorPerError * measured[cell] * per_total);
    floor = std::max(floor, kLeastFloor);
    const double error = floor * length * per_total;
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
  return bound;
}

void ErrorBudget::refine(Shares& shares, Solution& solution, const ObservationMap::Mixture& mixture,
                         Evaluation& result) const {
  std::vector<double> errors, harms(map_.cells());
  for (bool moved = true; moved;) {
    errors = map_.magnitudes(solution.errors(), mixture);
    const double in_totals = result.error_bound = harm_in_totals(shares, errors);
    for (std::size_t cell = 0; cell < harms.size(); ++cell) {
      result.error_bound += harms[cell] = harm(cell, shares.lengths[cell], errors[cell]);
    }
    if (result.error_bound <= budget_) break;
    std::vector<char> flagged = worst_cells(harms);
    flagged.resize(map_.rows(), in_totals > budget_ / 2 ? 1 : 0);
    moved = solution.refine(map_.true_cells_in(flagged));
    if (moved) shares.lengths = map_.apply(solution.values(), mixture);
  }
  std::vector<double> widened(solution.values().size());
  for (int cell = 0; cell < std::ssize(widened); ++cell) widened[cell] = solution.widened(cell);
  widened = map_.magnitudes(widened, {1, 1});
  for (std::size_t cell = 0; cell < harms.size(); ++cell) {
    const double total = shares.lengths[map_.total_of(cell)], length = shares.lengths[cell];
    result.widened += widened[cell] > 0 ? 1 : 0;
    if (length > 2 * errors[cell] && length > kLeastLength) {
      shares.values[cell] = length / total;
      shares.log_slopes[cell] = total / length;
    } else if (counts_[cell] == 0 || !solution.refines_each_cell()) {
      // Far below what the cell could be, so that noise earns a model nothing.
      shares.values[cell] = std::max(errors[cell] / total / 1e3, kLeastLength);
      shares.log_slopes[cell] = 0;
    } else {
      throw LimitError(text("the model gives the observed cell ", map_.describe(cell),
                            " a branch length below ", kLeastLength, " generations"));
    }
  }
  if (result.error_bound > kDoubtfulBudgets * budget_)
    result.doubt = describe_doubt(harms, shares, errors, result.error_bound);
}

// Flags the cells whose harm passes a power of two, with half the budget left to the others.
std::vector<char> ErrorBudget::worst_cells(const std::vector<double>& harms) const {
  constexpr int kExponents = 2048;
  const auto exponent = [](double harm) {
    return (std::bit_cast<std::uint64_t>(harm) >> 52) % kExponents;
  };
  std::vector<double> by_exponent(kExponents);
  for (const double harm : harms) by_exponent[exponent(harm)] += harm;
  std::partial_sum(by_exponent.begin(), by_exponent.end(), by_exponent.begin());
  const std::size_t least =
      std::ranges::upper_bound(by_exponent, budget_ / 2) - by_exponent.begin();
  std::vector<char> flagged(harms.size());
  std::ranges::transform(harms, flagged.begin(), [&](double h) { return exponent(h) >= least; });
  return flagged;
}

std::string ErrorBudget::describe_doubt(const std::vector<double>& harms, const Shares& shares,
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
    const double most =
        (std::max(shares.lengths[cell], 0.0) + errors[cell]) / shares.lengths[map_.total_of(cell)];
    doubt += text(named > 1 ? ", " : " ", map_.describe(cell), " is at most ", roughly(most),
                  " of the total");
  }
  return doubt;
}

}  // namespace driftfit::sfs
