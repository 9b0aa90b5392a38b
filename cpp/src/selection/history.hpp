// Population sizes through time, and how a changing size is cut into constant ones.
#pragma once

#include <vector>

#include "basis/dual.hpp"
#include "driftfit/selection/process.hpp"

namespace driftfit::selection {

/// Throws ModelError unless the epochs adjoin, oldest first, and their sizes are positive.
void check_history(const SizeHistory& history);

/// Throws ModelError unless the history reaches from `older` to `younger` generations ago.
void check_covers(const SizeHistory& history, double older, double younger);

/// The relative size just after `time`, with its slope for each generation into the past.
sfs::Number size_at(const SizeHistory& history, double time);

/// A time of constant size.
struct Plateau {
  double duration;
  double inverse_size;
};

/// Plateaus that stand for the time from `older` to `younger`, oldest first.
///
/// A changing size is cut into slices, none longer than `longest` / refinement and none that
/// changes by more than 30% / refinement. Each slice becomes two plateaus whose exponentials
/// multiply to the right answer to fourth order (the commutator-free Magnus method).
std::vector<Plateau> plateaus_between(const SizeHistory& history, double older, double younger,
                                      double longest, int refinement);

}  // namespace driftfit::selection
