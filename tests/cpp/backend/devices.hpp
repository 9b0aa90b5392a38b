#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <vector>

#include "driftfit/execution.hpp"

inline driftfit::Device tested_device() {
  const char* const name = std::getenv("DRIFTFIT_DEVICE");
  const bool real = name != nullptr && driftfit::device_named(name) == driftfit::Device::kCuda;
  return real ? driftfit::Device::kCuda : driftfit::Device::kEmulated;
}

/// The largest difference over the largest expected magnitude; NaN if any number is.
inline double relative_difference(const std::vector<double>& found,
                                  const std::vector<double>& expected) {
  double difference = 0, magnitude = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (std::isnan(found.at(i) - expected[i])) return NAN;
    difference = std::max(difference, std::abs(found[i] - expected[i]));
    magnitude = std::max(magnitude, std::abs(expected[i]));
  }
  return difference / magnitude;
}
