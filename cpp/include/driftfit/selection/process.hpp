// The one-step process: a birth-death chain on a grid of allele frequencies that has the mean and
// variance of the Wright-Fisher diffusion (Malaspinas et al. 2012, File S1).
//
// Fitnesses are 1, 1 + h s and 1 + s. Sizes count diploids, and gamma is 2 Ne s.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "driftfit/spectral.hpp"

namespace driftfit::selection {

enum class Grid : std::uint8_t { kUniform, kQuadratic, kExponential };

/// The frequencies of the paper's grid, from 0 to 1 through 1 / (2 Ne).
std::vector<double> make_grid(Grid grid, int states, double ne);

/// Eqs. 10 and 11, in units of 2 Ne generations. Throws ModelError if a rate is not positive.
spectral::Generator make_generator(std::span<const double> frequencies, double gamma, double h);

/// A stretch of a population's past. Times are generations ago, so start_time > end_time.
struct Epoch {
  double start_time;  ///< may be infinite if the size is constant
  double end_time;
  double start_size;
  double end_size;
  bool linear = false;  ///< else exponential
};

/// How a population's size changed, as multiples of Ne: adjoining epochs, oldest first.
/// With none, the size is Ne throughout.
using SizeHistory = std::vector<Epoch>;

}  // namespace driftfit::selection
