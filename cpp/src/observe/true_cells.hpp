// The cells that a spectrum model computes, prepared once for any number of models.
#pragma once

#include <string>

#include "observe/cell_index.hpp"

namespace driftfit::sfs {

class TrueCells {
 public:
  /// `given` may repeat cells. `positions` receives the position of each among the distinct ones.
  TrueCells(Cells given, std::vector<Emission> emissions, Rows& positions);

  /// Distinct, and in ascending order. A solution has a value for each.
  [[nodiscard]] const Cells& list() const { return list_; }
  [[nodiscard]] const CellIndex& index() const { return *index_; }
  [[nodiscard]] std::size_t size() const { return index_->size(); }
  [[nodiscard]] std::size_t samples() const { return peaks_.size(); }

  /// The expected length of the whole genealogy, which bounds every term that any cell sums.
  [[nodiscard]] double tree_length(std::span<const double> values) const;

  /// For each cell, the product over the samples of a bound on its sampling probability. `damping`
  /// holds, for each sample, what drift leaves of each mode; leave it empty for no drift, and for a
  /// sample that is inbred or called with errors.
  [[nodiscard]] std::vector<double> scales(const std::vector<std::vector<double>>& damping) const;

 private:
  Cells list_;
  std::unique_ptr<CellIndex> index_;
  Rows whole_tree_;                         // the cells that sum to its length
  std::vector<std::vector<double>> peaks_;  // of each sample's rows, over all frequencies
};

}  // namespace driftfit::sfs
