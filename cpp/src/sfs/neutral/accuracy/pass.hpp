// One run of the dynamic programme: some of the true cells, at one cutoff, in one precision.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "driftfit/sfs/options.hpp"
#include "observe/true_cells.hpp"
#include "sfs/neutral/program/interpreter.hpp"

namespace driftfit::sfs {

struct Accuracy {
  Precision precision;
  double limit;  ///< modes with a weight below exp(-limit) are dropped
};

/// What outlives an evaluation. It depends on the cells alone, so models of them can share it.
struct Preparation {
  std::shared_ptr<const TrueCells> cells;
  Planner planner{cells->index()};
  mutable StoragePool storage{};
};

/// A model at one set of parameter values.
struct Problem {
  const Demography& demography;
  const Options& options;
  const Preparation& prepared;
  std::vector<double> parameters;
  Timeline timeline;
  bool differentiable;

  [[nodiscard]] const TrueCells& cells() const { return *prepared.cells; }
  [[nodiscard]] bool has_migration() const;
};

class Pass {
 public:
  /// Plans for `cells`, or for all if that is empty. Throws LimitError if no chunk could fit.
  Pass(const Problem& problem, Rows cells, Accuracy accuracy);

  /// Passes that each fit the memory budget, and together cover the cells.
  static std::vector<std::unique_ptr<Pass>> in_chunks(const Problem& problem, Rows cells,
                                                      Accuracy accuracy);

  /// Which of the true cells its cell i is.
  [[nodiscard]] int true_cell(std::size_t i) const {
    return cells_.empty() ? static_cast<int>(i) : cells_[i];
  }
  [[nodiscard]] std::size_t size() const { return index_.size(); }
  [[nodiscard]] const Truncation& truncation() const { return truncation_; }

  /// Computes the values, unless they are still held from the last call.
  Interpreter& run();

  /// The values again, in double, with the noise of one of `Truncation`'s draws.
  [[nodiscard]] std::vector<double> perturbed(int draw);

  /// Frees the tensors, to make room for another pass.
  void forget();

  [[nodiscard]] std::string describe() const;

 private:
  [[nodiscard]] ProgramInputs inputs(const Truncation& truncation, bool differentiable) const;
  [[nodiscard]] double element_bytes() const;
  [[nodiscard]] double budget() const;  ///< in elements
  [[nodiscard]] std::size_t chunks() const;

  const Problem& problem_;
  Rows cells_;
  Accuracy accuracy_;
  std::unique_ptr<CellIndex> own_index_;
  const CellIndex& index_;
  Truncation truncation_;
  Network network_;
  Plan plan_;
  Program program_;
  std::shared_ptr<Storage<double>> storage_;
  std::unique_ptr<Interpreter> interpreter_;
};

}  // namespace driftfit::sfs
