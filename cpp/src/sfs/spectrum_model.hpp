// All that a likelihood or an expectation knows of the model behind a spectrum.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "driftfit/sfs/demography.hpp"
#include "driftfit/sfs/options.hpp"

namespace driftfit::sfs {

/// The weights below which a first solution drops modes.
struct Cutoffs {
  double isolated, with_migration;
};

/// The branch length of each of the `TrueCells`, at one set of parameter values.
class Solution {
 public:
  virtual ~Solution() = default;

  [[nodiscard]] virtual const std::vector<double>& values() const = 0;

  /// The first values' error in a cell, over its scale and the tree's length. It costs nothing.
  [[nodiscard]] virtual double unit_error() const = 0;

  /// Estimates of the absolute errors.
  virtual const std::vector<double>& errors() = 0;

  /// Narrows those estimates, for the price of a few more values.
  virtual void measure_errors() = 0;

  /// Takes the next step toward smaller errors in these cells, or returns false if there is none.
  virtual bool refine(std::span<const std::int32_t> cells) = 0;

  /// Whether any one cell can be refined until it underflows. If not, all cells move together, and
  /// the rarest may stay out of reach.
  [[nodiscard]] virtual bool refines_each_cell() const = 0;

  /// Whether refinement has computed a cell in more than double precision.
  [[nodiscard]] virtual bool widened(int cell) const = 0;

  /// Of the sum of weights[i] * values()[i].
  virtual std::vector<double> gradient(std::span<const double> weights) = 0;

  /// The derivatives of all cells, one parameter after another.
  virtual std::vector<double> jacobian() = 0;
};

/// A model of one list of `TrueCells`. Any number of threads may use it at once.
class SpectrumModel {
 public:
  virtual ~SpectrumModel() = default;

  [[nodiscard]] virtual int parameter_count() const = 0;
  [[nodiscard]] virtual double tolerance() const = 0;

  /// The solution refers to this model. It has derivatives only if `differentiable`.
  [[nodiscard]] virtual std::unique_ptr<Solution> solve(std::span<const double> parameters,
                                                        const Cutoffs& cutoffs,
                                                        bool differentiable) const = 0;

  /// A table of what `solve` would do.
  [[nodiscard]] virtual std::string plan(std::span<const double> parameters,
                                         const Cutoffs& cutoffs) const = 0;

  /// A model of the same kind and cells, which shares all that the two have in common.
  [[nodiscard]] virtual std::shared_ptr<const SpectrumModel> sibling(Demography demography,
                                                                     std::vector<Sample> samples,
                                                                     Options options) const = 0;
};

}  // namespace driftfit::sfs
