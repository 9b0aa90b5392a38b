// What stays the same between evaluations: the model, the cells, and memory to work in.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "sfs/arena.hpp"
#include "sfs/planner.hpp"

namespace driftfit::sfs {

class Engine {
 public:
  const Demography demography;
  const std::vector<Sample> samples;
  const Options options;  ///< with the thread count resolved

  /// Checks all but the cells, which must pass `check_cells`, and may repeat.
  Engine(Demography demography, std::vector<Sample> samples, Options options);
  void set_cells(Cells cells);

  /// The distinct cells, in ascending order. Solutions list values for these.
  [[nodiscard]] const Cells& cells() const { return cells_; }
  [[nodiscard]] const CellIndex& index() const { return *index_; }
  [[nodiscard]] const Planner& planner() const { return *planner_; }
  [[nodiscard]] std::size_t size() const { return index_->size(); }

  /// The place among them of each cell that was given.
  [[nodiscard]] const Rows& places() const { return places_; }

  /// The length of all lineages, which bounds every term that any cell sums.
  [[nodiscard]] double yardstick(std::span<const double> values) const;

  /// For each cell, the product over the samples of a bound on its sampling probability. `damping`
  /// holds, for each sample, what drift leaves of each mode; leave it empty for no drift.
  [[nodiscard]] std::vector<double> scales(const std::vector<std::vector<double>>& damping) const;

  /// Lends memory until the pointer dies.
  [[nodiscard]] std::shared_ptr<Storage<double>> borrow_storage() const;

 private:
  Cells cells_;
  std::unique_ptr<CellIndex> index_;
  std::unique_ptr<Planner> planner_;
  Rows places_;
  Rows yardstick_places_;
  std::vector<std::vector<double>> peaks_;  // of each sample's rows, over all frequencies

  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Storage<double>>> idle_storage_;
};

/// A cell as its derived counts, in the form "(3, 0, 1)".
std::string describe_cell(const Engine& engine, int place);

}  // namespace driftfit::sfs
