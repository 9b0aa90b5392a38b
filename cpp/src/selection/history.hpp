// Population sizes through time, and how a changing size is cut into constant ones.
#pragma once

#include <vector>

#include "driftfit/selection/process.hpp"

namespace driftfit::selection {

/// Throws ModelError unless the epochs adjoin, oldest first, and their sizes are positive.
void check_history(const SizeHistory& history);

/// Throws ModelError unless the history reaches from `older` to `younger` generations ago.
void check_covers(const SizeHistory& history, double older, double younger);

struct Size {
  double value;
  double slope;  ///< per generation into the past
};

/// The relative size just after `time`.
Size size_at(const SizeHistory& history, double time);

struct Piece {
  double duration;
  double inverse_size;
};

/// Constant pieces that stand for the time from `older` to `younger`, oldest first.
///
/// A changing size is cut into slices, none longer than `longest` / refinement and none that
/// changes by more than 30% / refinement. Each slice becomes two pieces whose exponentials multiply
/// to the right answer to fourth order (the commutator-free Magnus method).
std::vector<Piece> constant_pieces(const SizeHistory& history, double older, double younger,
                                   double longest, int refinement);

}  // namespace driftfit::selection
