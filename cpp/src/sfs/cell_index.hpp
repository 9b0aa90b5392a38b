// The data's side of the computation. Below an event, cells that agree on its samples share one
// row of its tensor; this index finds those rows and remembers them between evaluations.
#pragma once

#include <bitset>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "driftfit/sfs/cells.hpp"
#include "sfs/timeline.hpp"

namespace driftfit::sfs {

using Rows = std::vector<std::int32_t>;
using SampleSet = std::bitset<kMostSamples>;

/// The distinct pairs (left[r], right[r]) among the cells, in ascending order. For one sample a
/// pair is its size and derived count; for a join it is a row of each side.
struct Grouping {
  Rows left, right;
  Rows runs;  ///< boundaries of the stretches with one value of `left`
  Rows row_of_cell;
  Rows cell_of_row;  ///< one of them

  [[nodiscard]] std::ptrdiff_t rows() const { return std::ssize(left); }
};

using SharedGrouping = std::shared_ptr<const Grouping>;

/// The distinct rows of a table of non-negative numbers, in ascending order.
Grouping distinct_rows(const Rows& table, std::size_t columns);

/// The distinct cells, in ascending order.
Grouping distinct_cells(const Cells& cells, std::size_t samples);

Cells select_cells(const Cells& cells, std::size_t samples, std::span<const std::int32_t> chosen);

/// Appends one cell for each sample. Together they hold every site with a derived allele among
/// `sizes` chromosomes, by the first sample that has one.
void append_derived_sites(Cells& cells, std::span<const std::int32_t> sizes);

class CellIndex {
 public:
  /// The cells are distinct. `keeps_tables` says whether to remember sampling tables.
  CellIndex(const Cells& cells, int samples, bool keeps_tables);

  [[nodiscard]] std::size_t size() const { return leaves_[0]->row_of_cell.size(); }
  [[nodiscard]] const SharedGrouping& leaf(int sample) const { return leaves_[sample]; }

  [[nodiscard]] SharedGrouping join(const SharedGrouping& left, const SharedGrouping& right) const;

  void forget_joins() { joins_.clear(); }

  /// About how many rows a set of samples has, from a subsample of the cells.
  [[nodiscard]] double estimate_rows(const SampleSet& samples) const;

  /// `sampling_table` for a sample's rows.
  [[nodiscard]] std::shared_ptr<const std::vector<double>> sampling(int sample, int modes) const;

 private:
  std::vector<SharedGrouping> leaves_;
  std::vector<std::vector<std::uint64_t>> probes_;  // a hash of each sample in each probed cell
  bool keeps_tables_;

  mutable std::mutex mutex_;
  mutable std::map<std::pair<SharedGrouping, SharedGrouping>, SharedGrouping> joins_;
  mutable std::unordered_map<SampleSet, double> estimates_;
  mutable std::map<std::pair<int, int>, std::shared_ptr<const std::vector<double>>> tables_;
};

}  // namespace driftfit::sfs
