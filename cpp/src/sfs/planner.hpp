// Chooses the direction in which each event is computed.
//
// Going up from the samples, an event costs one pass for each distinct row of the data below it.
// Going down from the root it costs one pass in all, but over a tensor with an axis for every
// branch then alive. The plan is a cut through the event tree, at which the two meet.
#pragma once

#include <vector>

#include "sfs/pruning.hpp"

namespace driftfit::sfs {

struct Plan {
  std::vector<int> downward;  ///< the events above the cut, in the order of computation
  std::vector<int> meeting;   ///< the events just below it, in the order in which they are read off

  /// Estimates. Work is in multiply-adds, with memory traffic charged as such.
  double work = 0;
  double fixed_elements = 0;  ///< that are needed however few the cells
  double row_elements = 0;    ///< that shrink with the cells
  int largest = 0;            ///< the event with the largest share of `fixed_elements`
  int slowest = 0;            ///< the event with the most work

  [[nodiscard]] bool goes_down(int event) const;
};

/// The quickest plan found whose fixed part fits in `elements`, or else the smallest.
Plan make_plan(const Timeline& timeline, const Pruning& pruning, const CellIndex& index,
               double elements);

/// Whether to build a merge's or migration's matrix once, given how many columns it would act on.
bool prefers_matrix(const Timeline& timeline, const Pruning& pruning, int event, double columns);

}  // namespace driftfit::sfs
