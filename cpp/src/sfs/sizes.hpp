// A deme's size through one epoch, and the drift that it causes.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "sfs/dual.hpp"

namespace driftfit::sfs {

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
  SizeCurve(const Era& era, const Point& point)
      : end_time_(point(era.epoch->end_time)),
        end_size_(point(era.epoch->end_size)),
        linear_(era.epoch->size_function == SizeFunction::kLinear) {
    if (era.constant()) return;
    const Number start_size = point(era.epoch->start_size);
    const Number change = linear_ ? start_size - end_size_ : logarithm(start_size / end_size_);
    trend_ = change / (point(*era.start_time) - end_time_);
    least_ = std::min(start_size.value, end_size_.value);
  }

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
