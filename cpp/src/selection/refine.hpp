// Choosing the grids and time steps for a replicate.
//
// On the sine grid a chain's log-likelihood differs from the diffusion's by a series in even powers
// of the spacing, so extrapolating from a few grids (Romberg's method) removes its leading terms.
// That holds even where the grid is too coarse for the rates to be positive, as long as it resolves
// the data, so the states needed grow like the square root of gamma and not like gamma.
#pragma once

#include <cmath>
#include <memory>
#include <vector>

#include "selection/chain.hpp"

namespace driftfit::selection {

/// The log-likelihood is the sum over lattices of weight x the chain's value.
struct Resolution {
  int refinement = 1;
  std::vector<std::shared_ptr<const Lattice>> lattices;  ///< finest last
  std::vector<double> weights;
  double loglik = 0;
};

struct Tolerance {
  double least;
  double floor = -HUGE_VAL;

  [[nodiscard]] double at(double loglik) const {
    return least + (loglik < floor ? (floor - loglik) / 2 : 0);
  }
};

/// Refines until the value is within `tolerance`. Throws LimitError if that takes too long.
Resolution resolve(std::span<const Sample> samples, const Parameters& parameters,
                   const Options& options, Tolerance tolerance, const Execution& execution);

/// A sine grid from those that `resolve` uses, with at least this many states if there is one.
std::shared_ptr<const Lattice> sine_lattice_with(double states);

}  // namespace driftfit::selection
