// One run of the dynamic programme: some of an engine's cells, at one cutoff, in one precision.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sfs/engine.hpp"
#include "sfs/interpreter.hpp"

namespace driftfit::sfs {

struct Accuracy {
  spectral::Precision precision;
  double limit;  ///< modes with a weight below exp(-limit) are dropped
};

/// An engine at one set of parameter values.
struct Problem {
  const Engine& engine;
  std::vector<double> parameters;
  Timeline timeline;
  bool differentiable;

  Problem(const Engine& engine, std::span<const double> parameters, bool differentiable);
  [[nodiscard]] bool has_migration() const;
};

class Pass {
 public:
  /// Plans for `cells`, or for all if that is empty. Throws LimitError if no chunk could fit.
  Pass(const Problem& problem, Rows cells, Accuracy accuracy);

  /// Passes that each fit the memory budget, and together cover the cells.
  static std::vector<std::unique_ptr<Pass>> in_chunks(const Problem& problem, Rows cells,
                                                      Accuracy accuracy);

  /// The engine's place of its cell i.
  [[nodiscard]] int place(std::size_t i) const {
    return cells_.empty() ? static_cast<int>(i) : cells_[i];
  }
  [[nodiscard]] std::size_t size() const { return index_.size(); }
  [[nodiscard]] const Pruning& pruning() const { return pruning_; }

  /// Computes the values, unless they are still held from the last call.
  Interpreter& run();

  /// The values again, in double, with the noise of one of `Pruning`'s draws.
  [[nodiscard]] std::vector<double> perturbed(int draw);

  /// Frees the tensors, to make room for another pass.
  void forget();

  [[nodiscard]] std::string describe() const;

 private:
  [[nodiscard]] Job job(const Pruning& pruning, bool differentiable) const;
  [[nodiscard]] double element_bytes() const;
  [[nodiscard]] double budget() const;  ///< in elements
  [[nodiscard]] std::size_t chunks() const;

  const Problem& problem_;
  Rows cells_;
  Accuracy accuracy_;
  std::unique_ptr<CellIndex> own_index_;
  const CellIndex& index_;
  Pruning pruning_;
  Network network_;
  Plan plan_;
  Program program_;
  std::shared_ptr<Storage<double>> storage_;
  std::unique_ptr<Interpreter> interpreter_;
};

}  // namespace driftfit::sfs
