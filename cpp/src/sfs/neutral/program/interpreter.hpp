#pragma once

#include <memory>
#include <span>

#include "driftfit/execution.hpp"
#include "sfs/neutral/program/arena.hpp"
#include "sfs/neutral/program/program.hpp"
#include "support/precision.hpp"

namespace driftfit::sfs {

/// A program with all that it refers to.
struct ProgramInputs {
  const Demography& demography;
  const Timeline& timeline;
  const Truncation& truncation;
  const CellIndex& index;
  const Program& program;
  std::span<const double> parameters;
  const Execution& execution;
  bool differentiable;  ///< whether to keep what the derivatives need
};

/// Runs a program in one precision, when it is built, and then reads it for derivatives.
class Interpreter {
 public:
  virtual ~Interpreter() = default;

  /// Each of these spans has an element for each of the inputs' cells.
  virtual void values(std::span<double> out) const = 0;
  virtual void tangent(int parameter, std::span<double> out) = 0;
  virtual void add_gradient(std::span<const double> weights, std::span<double> gradient) = 0;
};

std::unique_ptr<Interpreter> interpret(const ProgramInputs& inputs, Storage<double>& storage);
std::unique_ptr<Interpreter> interpret_wide(const ProgramInputs& inputs, Precision precision);

}  // namespace driftfit::sfs
