// Each locus walks out from s = 0 along the shared values of s, in both directions, until its
// likelihood has fallen well below its best. The maximum and the interval are then interpolated.
#include "driftfit/selection/scan.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <tuple>
#include <utility>

#include "driftfit/errors.hpp"
#include "selection/block.hpp"
#include "support/parallel.hpp"

namespace driftfit::selection {
namespace {

constexpr std::size_t kBlockLoci = 1024;
constexpr double kWalkMargin = 3;  // beyond the interval's drop
constexpr double kInterpolationError = 0.004;
constexpr double kLevel = 2e-3;  // a smaller fall than this may be numerical error

/// A locus's log-likelihood at consecutive values of s, and the polynomials between them.
class Curve {
 public:
  Curve(std::span<const double> s, std::span<const double> values) : s_(s), values_(values) {}

  [[nodiscard]] double at(double s, std::ptrdiff_t points = 6) const {
    points = std::min(points, std::ssize(s_));
    const auto above = std::upper_bound(s_.begin(), s_.end(), s) - s_.begin();
    const auto first = std::clamp<std::ptrdiff_t>(above - points / 2, 0, std::ssize(s_) - points);
    double sum = 0, total = 0;  // the barycentric formula
    for (auto i = first; i < first + points; ++i) {
      if (s == s_[i]) return values_[i];
      double product = s - s_[i];
      for (auto j = first; j < first + points; ++j) product *= j == i ? 1 : s_[i] - s_[j];
      sum += values_[i] / product;
      total += 1 / product;
    }
    return sum / total;
  }

  /// Golden-section search around the best point.
  [[nodiscard]] double argmax() const {
    const std::size_t best = std::max_element(values_.begin(), values_.end()) - values_.begin();
    double low = s_[best == 0 ? 0 : best - 1], high = s_[std::min(best + 1, s_.size() - 1)];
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
    return inner_value > values_[best] ? inner : s_[best];
  }

  /// The outermost s in `direction` from `peak` at which the curve is at `level`.
  [[nodiscard]] double crossing(double peak, double level, int direction) const {
    std::ptrdiff_t i = direction > 0 ? std::ssize(s_) - 1 : 0;
    if (values_[i] >= level) return direction * HUGE_VAL;
    const auto beyond_peak = [&](std::ptrdiff_t k) { return direction * (s_[k] - peak) > 0; };
    if (!beyond_peak(i)) return peak;
    while (beyond_peak(i - direction) && values_[i - direction] < level) i -= direction;
    double outside = s_[i], inside = beyond_peak(i - direction) ? s_[i - direction] : peak;
    for (int k = 0; k < 12; ++k) {
      const double middle = (inside + outside) / 2;
      (at(middle) < level ? outside : inside) = middle;
    }
    return (inside + outside) / 2;
  }

 private:
  std::span<const double> s_, values_;
};

class Walk {
 public:
  Walk(Block& block, const std::vector<double>& s, std::span<const double> drops)
      : block_(block),
        s_(s),
        drops_(drops),
        values_(block.size() * s.size(), NAN),
        best_(block.size(), -HUGE_VAL),
        best_point_(block.size(), zero_) {
    std::vector<std::size_t> loci(block.size());
    std::iota(loci.begin(), loci.end(), 0);
    visit(zero_, loci);
    for (const int direction : {1, -1}) {
      std::vector<std::size_t> walking = loci;
      for (auto point = zero_ + direction; point >= 0 && point < std::ssize(s);
           point += direction) {
        std::erase_if(walking, [&](std::size_t locus) { return stops(locus, point, direction); });
        visit(point, walking);
      }
    }
  }

  [[nodiscard]] LocusEstimate estimate(std::size_t locus) const {
    const std::span<const double> row(&values_[locus * s_.size()], s_.size());
    const auto known = [](double value) { return !std::isnan(value); };
    const auto first = std::find_if(row.begin(), row.end(), known) - row.begin();
    const auto count = std::count_if(row.begin(), row.end(), known);
    if (count < 3) return {NAN, NAN, NAN, NAN, NAN};
    const Curve curve{std::span(s_).subspan(first, count), row.subspan(first, count)};

    double s = curve.argmax(), loglik = curve.at(s);
    if (std::abs(loglik - curve.at(s, 5)) > kInterpolationError) {
      loglik = block_.loglik_alone(locus, s, kInterpolationError);
    }
    for (const std::size_t end : {std::size_t{0}, s_.size() - 1}) {
      if (row[end] > loglik - kLevel) std::tie(s, loglik) = std::pair(s_[end], row[end]);
    }
    const bool flat =
        std::ranges::all_of(row, [&](double value) { return value > loglik - kLevel; });
    if (flat || loglik < row[zero_]) std::tie(s, loglik) = std::pair(0.0, row[zero_]);
    const double level = loglik - drops_[locus];
    return {s, loglik, row[zero_], curve.crossing(s, level, -1), curve.crossing(s, level, 1)};
  }

 private:
  void visit(std::ptrdiff_t point, const std::vector<std::size_t>& loci) {
    const std::vector<double> values = block_.logliks(point, loci, best_);
    for (std::size_t i = 0; i < loci.size(); ++i) {
      values_[loci[i] * s_.size() + point] = values[i];
      if (values[i] > best_[loci[i]]) {
        best_[loci[i]] = values[i];
        best_point_[loci[i]] = point;
      }
    }
  }

  /// Interpolation needs two points beyond the best one.
  [[nodiscard]] bool stops(std::size_t locus, std::ptrdiff_t point, int direction) const {
    const double last = values_[locus * s_.size() + point - direction];
    return std::isnan(last) || (last < best_[locus] - drops_[locus] - kWalkMargin &&
                                direction * (point - best_point_[locus]) > 2);
  }

  Block& block_;
  const std::vector<double>& s_;
  std::span<const double> drops_;
  std::ptrdiff_t zero_ = std::ssize(s_) / 2;
  std::vector<double> values_;  // loci x values of s; NaN where not reached
  std::vector<double> best_;
  std::vector<std::ptrdiff_t> best_point_;
};

std::size_t count_loci(const Transitions& transitions, const ScanCounts& counts) {
  if (counts.sizes.size() != counts.derived.size() ||
      counts.sizes.size() % transitions.columns() != 0) {
    throw InputError("the counts need one column for each sampling time");
  }
  return counts.sizes.size() / transitions.columns();
}

/// Calls use(block, its first locus) for each block, in parallel.
template <class Use>
void for_each_block(Transitions& transitions, const ScanCounts& counts, const Execution& execution,
                    const Use& use) {
  const std::size_t loci = count_loci(transitions, counts), columns = transitions.columns();
  const int threads = execution.thread_count();
  const std::size_t size = std::clamp<std::size_t>(loci / threads + 1, 64, kBlockLoci);
  const Execution silent;
  parallel_for((loci + size - 1) / size, threads, [&](std::size_t task, int worker) {
    const std::size_t first = task * size, cells = std::min(size, loci - first) * columns;
    Block block(transitions,
                {counts.sizes.subspan(first * columns, cells),
                 counts.derived.subspan(first * columns, cells)},
                worker == 0 ? execution : silent);
    use(block, first);
  });
}

}  // namespace

Scanner::Scanner(ScanDesign design)
    : transitions_(std::make_shared<Transitions>(std::move(design))) {}

std::vector<LocusEstimate> Scanner::scan(const ScanCounts& counts, std::span<const double> drops,
                                         const Execution& execution) const {
  if (drops.size() != count_loci(*transitions_, counts) ||
      !std::ranges::all_of(drops, [](double drop) { return drop > 0; })) {
    throw InputError("each locus needs a positive drop in log-likelihood for its interval");
  }
  std::vector<LocusEstimate> estimates(drops.size());
  for_each_block(*transitions_, counts, execution, [&](Block& block, std::size_t first) {
    const Walk walk(block, transitions_->s_values(), drops.subspan(first, block.size()));
    for (std::size_t i = 0; i < block.size(); ++i) estimates[first + i] = walk.estimate(i);
  });
  return estimates;
}

std::vector<double> Scanner::neutral_logliks(const ScanCounts& counts,
                                             const Execution& execution) const {
  std::vector<double> logliks(count_loci(*transitions_, counts));
  for_each_block(*transitions_, counts, execution, [&](Block& block, std::size_t first) {
    std::vector<std::size_t> loci(block.size());
    std::iota(loci.begin(), loci.end(), 0);
    std::ranges::copy(block.logliks(transitions_->s_values().size() / 2, loci,
                                    std::vector<double>(loci.size(), -HUGE_VAL)),
                      logliks.begin() + first);
  });
  return logliks;
}

}  // namespace driftfit::selection
