// A deme's size through one epoch, and the drift that it causes.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "basis/dual.hpp"
#include "driftfit/sfs/demography.hpp"

namespace driftfit::sfs {

/// Parameter values, and the one parameter, if any, in which derivatives are taken.
struct Point {
  std::span<const double> parameters;
  int direction = -1;

  Number operator()(const Quantity& quantity) const {
    double slope = 0;
    for (const auto& [index, weight] : quantity.terms) slope += index == direction ? weight : 0;
    return {quantity.at(parameters), slope};
  }
};

/// An epoch with the time at which it starts.
struct Era {
  const Epoch* epoch;
  const Quantity* start_time;

  [[nodiscard]] bool constant() const {
    return epoch->start_size == epoch->end_size || std::isinf(start_time->constant);
  }
  bool operator==(const Era&) const = default;
};

class SizeCurve {
 public:
  /// With no `changing`, the size is `end_size` throughout, and the times may be infinite.
  SizeCurve(const Number& start_time, const Number& end_time, const Number& start_size,
            const Number& end_size, bool linear, bool changing)
      : end_time_(changing ? end_time : 0), end_size_(end_size), linear_(linear) {
    if (!changing) return;
    const Number change = linear ? start_size - end_size : logarithm(start_size / end_size);
    trend_ = change / (start_time - end_time);
    least_ = std::min(start_size.value, end_size.value);
  }

  SizeCurve(const Era& era, const Point& point)
      : SizeCurve(point(*era.start_time), point(era.epoch->end_time), point(era.epoch->start_size),
                  point(era.epoch->end_size), era.epoch->size_function == SizeFunction::kLinear,
                  !era.constant()) {}

  [[nodiscard]] Number at(const Number& time) const {
    const Number change = trend_ * (time - end_time_);
    Number size = linear_ ? end_size_ + change : end_size_ * exponential(change);
    size.value = std::max(size.value, least_);  // against rounding in a steep line
    return size;
  }

  /// The integral of 1 / N over the `span` generations before `time`.
  [[nodiscard]] Number clock(const Number& time, const Number& span) const {
    const Number size = at(time);
    if (!linear_) return span / size * exprel(-trend_ * span);
    return span / size / exprel(logarithm(at(time + span) / size));
  }

  /// How far back from `time` the size stays within a factor of two.
  [[nodiscard]] double steady_span(double time) const {
    if (trend_.value == 0) return std::numeric_limits<double>::infinity();
    if (!linear_) return std::numbers::ln2 / std::abs(trend_.value);
    return at(time).value / (trend_.value > 0 ? trend_.value : -2 * trend_.value);
  }

 private:
  Number end_time_, end_size_;
  Number trend_;  // of the size or its logarithm, for each generation into the past
  double least_ = 0;
  bool linear_;
};

}  // namespace driftfit::sfs
