// How many modes each branch keeps, found by passing envelopes up the event tree.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "migration/schedule.hpp"
#include "observe/cell_index.hpp"

namespace driftfit::sfs {

/// Noise is made this much too large, or a cell that it should move could round back to its value.
inline constexpr double kNoiseGain = 1000;

/// Factors near 1, which move a number by kNoiseGain times one or two roundings.
std::vector<double> rounding_noise(std::size_t count);

struct Truncation {
  /// For each branch: the modes at its recent end, then after each stretch. The root ends with 0.
  std::vector<std::vector<int>> modes;
  std::vector<double> clocks;         ///< the integral of 1 / N along each branch
  std::map<int, Schedule> schedules;  ///< of each migration event
  int draw;                           ///< above 0, the seed of the noise in tables and products

  /// For each branch, if there is a `draw`: a factor near 1 for each number in each stretch's
  /// table.
  std::vector<std::vector<std::vector<double>>> noise;

  /// Drops the modes whose weight is below exp(-limit). A `draw` above 0 seeds random noise, of the
  /// size of a double's rounding and of the modes dropped, to show what those do to each cell.
  Truncation(const Timeline& timeline, const CellIndex& index, std::span<const double> parameters,
             double limit, int draw = 0);

  [[nodiscard]] int recent(int branch) const { return modes[branch].front(); }
  [[nodiscard]] int ancient(int branch) const {
    return branch == kNoBranch ? 1 : modes[branch].back();
  }
};

}  // namespace driftfit::sfs
