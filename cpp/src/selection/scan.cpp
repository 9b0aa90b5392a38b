// Each locus walks out from s = 0 along the shared values of s, in both directions, until its
// likelihood has fallen well below its best. The maximum and the interval are then interpolated.
#include "driftfit/selection/scan.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <tuple>
#include <utility>

#include "driftfit/errors.hpp"
#include "selection/block.hpp"
#include "support/parallel.hpp"
#include "support/text.hpp"

namespace driftfit::selection {
namespace {

constexpr std::size_t kBlockLoci = 1024;
constexpr double kWalkMargin = 1;  // beyond the interval's drop
constexpr Accuracy kExact{0.004, true}, kRough{0.05, false};
constexpr double kInterpolationError = 0.004;
constexpr double kLevel = 2e-3;  // a smaller fall than this may be numerical error
constexpr LocusEstimate kOutOfReach{NAN, NAN, NAN, NAN, NAN};

/// One locus's row of Drops.
struct Drop {
  std::span<const double> knots, values;

  [[nodiscard]] double at(double s) const {
    const std::size_t above = std::ranges::upper_bound(knots, s) - knots.begin();
    if (above == 0) return values.front();
    if (above == knots.size()) return values.back();
    const double share = (s - knots[above - 1]) / (knots[above] - knots[above - 1]);
    return values[above - 1] + share * (values[above] - values[above - 1]);
  }
};

/// A locus's log-likelihood at consecutive values of s, and the polynomials between them.
struct Curve {
  std::span<const double> knots, values;

  [[nodiscard]] bool usable() const { return knots.size() > 2; }

  [[nodiscard]] double at(double s, std::ptrdiff_t points = 6) const {
    points = std::min(points, std::ssize(knots));
    const auto above = std::upper_bound(knots.begin(), knots.end(), s) - knots.begin();
    const auto first =
        std::clamp<std::ptrdiff_t>(above - points / 2, 0, std::ssize(knots) - points);
    double sum = 0, total = 0;  // the barycentric formula
    for (auto i = first; i < first + points; ++i) {
      if (s == knots[i]) return values[i];
      double product = s - knots[i];
      for (auto j = first; j < first + points; ++j) product *= j == i ? 1 : knots[i] - knots[j];
      sum += values[i] / product;
      total += 1 / product;
    }
    return sum / total;
  }

  /// Golden-section search around the best point.
  [[nodiscard]] double argmax() const {
    const std::size_t best = std::max_element(values.begin(), values.end()) - values.begin();
    double low = knots[best == 0 ? 0 : best - 1],
           high = knots[std::min(best + 1, knots.size() - 1)];
    double inner = std::lerp(low, high, 2 - std::numbers::phi), inner_value = at(inner);
    for (int i = 0; i < 18; ++i) {  // `inner` is nearer to `low`, which may be the larger s
      const double probe = std::lerp(inner, high, 2 - std::numbers::phi), value = at(probe);
      if (value > inner_value) {
        low = std::exchange(inner, probe);
        inner_value = value;
      } else {
        high = std::exchange(low, probe);
      }
    }
    return inner_value > values[best] ? inner : knots[best];
  }

  /// The outermost s in `direction` from `peak` at which the curve is `drop` below `top`.
  [[nodiscard]] double crossing(double peak, double top, const Drop& drop, int direction) const {
    const auto excluded = [&](std::ptrdiff_t k) { return values[k] < top - drop.at(knots[k]); };
    std::ptrdiff_t i = direction > 0 ? std::ssize(knots) - 1 : 0;
    if (!excluded(i)) return direction * HUGE_VAL;
    const auto beyond_peak = [&](std::ptrdiff_t k) { return direction * (knots[k] - peak) > 0; };
    if (!beyond_peak(i)) return peak;
    while (beyond_peak(i - direction) && excluded(i - direction)) i -= direction;
    double outside = knots[i], inside = beyond_peak(i - direction) ? knots[i - direction] : peak;
    for (int k = 0; k < 12; ++k) {
      const double middle = (inside + outside) / 2;
      (at(middle) < top - drop.at(middle) ? outside : inside) = middle;
    }
    return (inside + outside) / 2;
  }
};

class Walk {
 public:
  /// Sets out from the point nearest to `from`. A locus goes on for at least as long as it is
  /// within reach(locus, s) of its best.
  template <class Reach>
  Walk(Block& block, const std::vector<double>& s, double from, const Reach& reach)
      : block_(block),
        s_(s),
        origin_(std::ranges::min_element(s, {}, [from](double x) { return std::abs(x - from); }) -
                s.begin()),
        values_(block.size() * s.size(), NAN),
        best_(block.size(), -HUGE_VAL),
        best_point_(block.size(), origin_) {
    std::vector<std::size_t> loci(block.size());
    std::iota(loci.begin(), loci.end(), 0);
    std::vector<int> levels(block.size());
    visit(origin_, loci, levels);

    // The two directions take turns, so that the downhill one soon learns how far down it is.
    struct Front {
      int direction;
      std::vector<std::size_t> loci;
      std::vector<int> levels;
    };
    std::array fronts{Front{1, loci, levels}, Front{-1, loci, levels}};
    for (std::ptrdiff_t distance = 1; distance < std::ssize(s); ++distance) {
      for (Front& front : fronts) {
        const auto point = origin_ + front.direction * distance;
        if (point < 0 || point >= std::ssize(s)) continue;
        std::erase_if(front.loci, [&](std::size_t locus) {
          return stops(locus, point, front.direction, reach(locus, s[point - front.direction]));
        });
        visit(point, front.loci, front.levels);
      }
    }
  }

  [[nodiscard]] double ratio(std::size_t locus, double s) const {
    const Curve curve = curve_of(locus);
    const bool whole = curve.usable() && !stopped_short_[locus];
    return whole ? 2 * (curve.at(curve.argmax()) - curve.at(s)) : NAN;
  }

  /// The walk must have set out from s = 0.
  [[nodiscard]] LocusEstimate estimate(std::size_t locus, const Drop& drop) const {
    const std::span<const double> row = row_of(locus);
    const Curve curve = curve_of(locus);
    if (!curve.usable()) return kOutOfReach;

    double s = curve.argmax(), loglik = curve.at(s);
    if (std::abs(loglik - curve.at(s, 5)) > kInterpolationError) {
      loglik = block_.loglik_alone(locus, s);
    }
    for (const std::size_t end : {std::size_t{0}, s_.size() - 1}) {
      if (row[end] > loglik - kLevel) std::tie(s, loglik) = std::pair(s_[end], row[end]);
    }
    const bool flat =
        std::ranges::all_of(row, [&](double value) { return value > loglik - kLevel; });
    const double neutral = row[origin_];
    if (flat || loglik < neutral) std::tie(s, loglik) = std::pair(0.0, neutral);
    const double low = curve.crossing(s, loglik, drop, -1),
                 high = curve.crossing(s, loglik, drop, 1);
    if (std::isnan(loglik) || (stopped_short_[locus] && std::isinf(high - low))) return kOutOfReach;
    return {s, loglik, neutral, low, high};
  }

 private:
  [[nodiscard]] std::span<const double> row_of(std::size_t locus) const {
    return {&values_[locus * s_.size()], s_.size()};
  }

  [[nodiscard]] Curve curve_of(std::size_t locus) const {
    const std::span<const double> row = row_of(locus);
    const auto known = [](double value) { return !std::isnan(value); };
    const auto first = std::ranges::find_if(row, known) - row.begin();
    const auto count = std::ranges::count_if(row, known);
    return {std::span(s_).subspan(first, count), row.subspan(first, count)};
  }

  void visit(std::ptrdiff_t point, const std::vector<std::size_t>& loci, std::vector<int>& levels) {
    const std::vector<double> values = block_.logliks(point, loci, best_, levels);
    for (std::size_t i = 0; i < loci.size(); ++i) {
      values_[loci[i] * s_.size() + point] = values[i];
      if (std::isnan(values[i])) stopped_short_[loci[i]] = true;
      if (values[i] > best_[loci[i]]) {
        best_[loci[i]] = values[i];
        best_point_[loci[i]] = point;
      }
    }
  }

  /// Interpolation needs two points beyond the best one, and one beyond the origin.
  [[nodiscard]] bool stops(std::size_t locus, std::ptrdiff_t point, int direction,
                           double reach) const {
    const double last = values_[locus * s_.size() + point - direction];
    return std::isnan(last) || (last < best_[locus] - reach && point - direction != origin_ &&
                                direction * (point - best_point_[locus]) > 2);
  }

  Block& block_;
  const std::vector<double>& s_;
  std::ptrdiff_t origin_;
  std::vector<double> values_;  // loci x values of s; NaN where not reached
  std::vector<double> best_;
  std::vector<std::ptrdiff_t> best_point_;
  std::vector<bool> stopped_short_ = std::vector<bool>(block_.size());  // by a value out of reach
};

std::size_t count_loci(const Transitions& transitions, const ScanCounts& counts) {
  require<InputError>(counts.sizes.size() == counts.derived.size() &&
                          counts.sizes.size() % transitions.columns() == 0,
                      "the counts need one column for each sampling time");
  return counts.sizes.size() / transitions.columns();
}

/// Calls use(block, its first locus) for each block, in parallel.
template <class Use>
void for_each_block(Transitions& transitions, const ScanCounts& counts, Accuracy accuracy,
                    const Execution& execution, const Use& use) {
  const std::size_t loci = count_loci(transitions, counts), columns = transitions.columns();
  check_device(execution.device);
  const int threads = execution.thread_count();
  const std::size_t size = std::clamp<std::size_t>(loci / threads + 1, 64, kBlockLoci);
  const Execution silent{.device = execution.device};
  parallel_for((loci + size - 1) / size, threads, [&](std::size_t task, int worker) {
    const std::size_t first = task * size, cells = std::min(size, loci - first) * columns;
    Block block(transitions,
                {counts.sizes.subspan(first * columns, cells),
                 counts.derived.subspan(first * columns, cells)},
                accuracy, worker == 0 ? execution : silent);
    use(block, first);
  });
}

}  // namespace

Scanner::Scanner(ScanDesign design)
    : transitions_(std::make_shared<Transitions>(std::move(design))) {}

std::vector<LocusEstimate> Scanner::scan(const ScanCounts& counts, const Drops& drops,
                                         const Execution& execution) const {
  const std::size_t loci = count_loci(*transitions_, counts), knots = drops.knots.size();
  if (knots == 0 || !std::ranges::is_sorted(drops.knots) || drops.values.size() != loci * knots ||
      !std::ranges::all_of(drops.values, [](double drop) { return drop > 0 && drop < HUGE_VAL; })) {
    throw InputError("the knots must increase, and each locus needs a positive drop at each");
  }
  std::vector<LocusEstimate> estimates(loci);
  for_each_block(*transitions_, counts, kExact, execution, [&](Block& block, std::size_t first) {
    const auto drop = [&](std::size_t i) {
      return Drop{drops.knots, drops.values.subspan((first + i) * knots, knots)};
    };
    const Walk walk(block, transitions_->s_values(), 0,
                    [&](std::size_t i, double s) { return drop(i).at(s) + kWalkMargin; });
    for (std::size_t i = 0; i < block.size(); ++i) estimates[first + i] = walk.estimate(i, drop(i));
  });
  return estimates;
}

std::vector<double> Scanner::likelihood_ratios(const ScanCounts& counts, double s,
                                               const Execution& execution) const {
  if (!(std::abs(s) <= transitions_->design().s_max)) throw InputError("s lies beyond s_max");
  std::vector<double> ratios(count_loci(*transitions_, counts));
  for_each_block(*transitions_, counts, kRough, execution, [&](Block& block, std::size_t first) {
    const Walk walk(block, transitions_->s_values(), s, [](std::size_t, double) { return 0.0; });
    for (std::size_t i = 0; i < block.size(); ++i) ratios[first + i] = walk.ratio(i, s);
  });
  return ratios;
}

std::vector<double> Scanner::neutral_logliks(const ScanCounts& counts,
                                             const Execution& execution) const {
  std::vector<double> logliks(count_loci(*transitions_, counts));
  for_each_block(*transitions_, counts, kExact, execution, [&](Block& block, std::size_t first) {
    std::vector<std::size_t> loci(block.size());
    std::vector<int> levels(block.size());
    std::iota(loci.begin(), loci.end(), 0);
    std::ranges::copy(block.logliks(transitions_->s_values().size() / 2, loci,
                                    std::vector<double>(loci.size(), -HUGE_VAL), levels),
                      logliks.begin() + first);
  });
  return logliks;
}

}  // namespace driftfit::selection
