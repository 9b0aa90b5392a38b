#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "driftfit/sfs/cells.hpp"
#include "driftfit/sfs/demography.hpp"
#include "driftfit/sfs/options.hpp"

namespace driftfit::sfs {

/// The expected branch length, in generations, above each of a list of cells. Monomorphic cells
/// get 0. Build it once and evaluate it often, from any number of threads.
///
/// Throws ModelError for an invalid model or parameter values, InputError for invalid cells or
/// options, and LimitError for a job past the memory budget.
class Expectation {
 public:
  Expectation(Demography demography, std::vector<Sample> samples, const Cells& cells,
              Options options = {});

  [[nodiscard]] std::size_t cell_count() const;
  [[nodiscard]] int parameter_count() const;

  [[nodiscard]] std::vector<double> values(std::span<const double> parameters = {}) const;

  /// The derivative of cell i in parameter j is element j * cell_count() + i.
  [[nodiscard]] std::vector<double> jacobian(std::span<const double> parameters) const;

  /// The gradient of the sum of weights[i] * values[i], by one reverse pass.
  [[nodiscard]] std::vector<double> gradient(std::span<const double> parameters,
                                             std::span<const double> weights) const;

  /// A table of the events, with the modes kept at each, and the flops and memory needed.
  [[nodiscard]] std::string plan(std::span<const double> parameters = {}) const;

 private:
  class Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace driftfit::sfs
