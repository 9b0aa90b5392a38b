// Checking, grouping and choosing among lists of cells.
#pragma once

#include <span>

#include "driftfit/sfs/cells.hpp"
#include "observe/outcome.hpp"
#include "support/index.hpp"

namespace driftfit::sfs {

inline constexpr int kMostSamples = 256;
inline constexpr int kMostChromosomes = 100'000;

void check_cells(const Cells& cells, std::size_t samples);

/// The distinct pairs (left[r], right[r]) among the cells, in ascending order. For one sample a
/// pair is its size and derived count; for a join it is a row of each side.
struct Grouping {
  Rows left, right;
  Rows runs;  ///< boundaries of the stretches with one value of `left`
  Rows row_of_cell;
  Rows cell_of_row;  ///< one of them

  [[nodiscard]] std::ptrdiff_t rows() const { return std::ssize(left); }
};

Rows column(const Rows& table, std::size_t columns, std::size_t which);

/// Both lists hold numbers that are not negative.
Grouping group_pairs(const Rows& left, const Rows& right);

/// The distinct rows of a table of non-negative numbers, in ascending order.
Grouping distinct_rows(const Rows& table, std::size_t columns);

/// The distinct cells, in ascending order.
Grouping distinct_cells(const Cells& cells, std::size_t samples);

Cells select_cells(const Cells& cells, std::size_t samples, std::span<const std::int32_t> chosen);

/// Appends the cell with one outcome for each sample.
void append_cell(Cells& cells, std::span<const Outcome> outcomes);

}  // namespace driftfit::sfs
