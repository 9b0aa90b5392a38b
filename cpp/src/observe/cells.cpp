#include "observe/cells.hpp"

#include <numeric>

#include "driftfit/errors.hpp"
#include "support/text.hpp"

namespace driftfit::sfs {
namespace {

// `order`, stably sorted by a key that is below `range`.
Rows sorted_by(const Rows& order, const Rows& key, std::size_t range) {
  Rows next(range + 1), sorted(order.size());
  for (const int value : key) ++next[value + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  for (const int cell : order) sorted[next[key[cell]]++] = cell;
  return sorted;
}

}  // namespace

void check_cells(const Cells& cells, std::size_t samples) {
  require<InputError>(samples > 0, "there are no samples");
  require<LimitError>(samples <= kMostSamples, "there are ", samples,
                      " samples (demes and dates); the limit is ", kMostSamples);
  require<InputError>(
      cells.derived.size() % samples == 0 &&
          (cells.sizes.size() == samples || cells.sizes.size() == cells.derived.size()),
      "a table of cells must have a column for each of the ", samples, " samples");
  for (const int size : cells.sizes) {
    require<InputError>(size >= 0, "a sample has ", size, " chromosomes");
    require<LimitError>(size <= kMostChromosomes, "a sample has ", size,
                        " chromosomes; the limit is ", kMostChromosomes);
  }
  for (std::size_t cell = 0; cell < cells.derived.size() / samples; ++cell) {
    for (std::size_t i = 0; i < samples; ++i) {
      const int derived = cells.derived_of(cell, samples)[i],
                size = cells.sizes_of(cell, samples)[i];
      require<InputError>(derived >= 0 && derived <= size, "cell ", cell, " has ", derived,
                          " derived alleles in a sample of ", size);
    }
  }
}

Rows column(const Rows& table, std::size_t columns, std::size_t which) {
  Rows values(table.size() / columns);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = table[i * columns + which];
  return values;
}

Grouping group_pairs(const Rows& left, const Rows& right) {
  Grouping grouping;
  const std::size_t cells = left.size();
  const std::size_t left_range = std::ranges::max(left) + 1,
                    right_range = std::ranges::max(right) + 1;
  grouping.row_of_cell.resize(cells);
  for (Rows* list : {&grouping.left, &grouping.right, &grouping.cell_of_row}) {
    list->reserve(std::min(cells, left_range * right_range));
  }
  const auto add_row = [&](int cell) {
    const auto row = static_cast<int>(grouping.rows());
    if (row == 0 || grouping.left.back() != left[cell]) grouping.runs.push_back(row);
    grouping.left.push_back(left[cell]);
    grouping.right.push_back(right[cell]);
    grouping.cell_of_row.push_back(cell);
    return row;
  };
  if (left_range * right_range <= 4 * cells) {
    Rows table(left_range * right_range, -1);
    const auto slot = [&](std::size_t cell) -> int& {
      return table[left[cell] * right_range + right[cell]];
    };
    for (std::size_t cell = 0; cell < cells; ++cell) slot(cell) = static_cast<int>(cell);
    for (int& entry : table) {
      if (entry >= 0) entry = add_row(entry);
    }
    for (std::size_t cell = 0; cell < cells; ++cell) grouping.row_of_cell[cell] = slot(cell);
  } else {
    Rows order(cells);
    std::iota(order.begin(), order.end(), 0);
    int row = -1;
    for (const int cell : sorted_by(sorted_by(order, right, right_range), left, left_range)) {
      if (row < 0 || grouping.left[row] != left[cell] || grouping.right[row] != right[cell])
        row = add_row(cell);
      grouping.row_of_cell[cell] = row;
    }
  }
  grouping.runs.push_back(static_cast<int>(grouping.rows()));
  return grouping;
}

Grouping distinct_rows(const Rows& table, std::size_t columns) {
  Grouping all;
  all.row_of_cell.resize(table.size() / columns);
  for (std::size_t i = 0; i < columns; ++i)
    all = group_pairs(all.row_of_cell, column(table, columns, i));
  return all;
}

Grouping distinct_cells(const Cells& cells, std::size_t samples) {
  Grouping by_derived = distinct_rows(cells.derived, samples);
  if (cells.sizes.size() == samples) return by_derived;
  return group_pairs(distinct_rows(cells.sizes, samples).row_of_cell, by_derived.row_of_cell);
}

Cells select_cells(const Cells& cells, std::size_t samples, std::span<const std::int32_t> chosen) {
  const auto select = [&](const Rows& table) {
    Rows selected(chosen.size() * samples);
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      std::copy_n(&table[chosen[i] * samples], samples, &selected[i * samples]);
    }
    return selected;
  };
  return {cells.sizes.size() == samples ? cells.sizes : select(cells.sizes), select(cells.derived)};
}

void append_cell(Cells& cells, std::span<const Outcome> outcomes) {
  const bool shared_sizes = cells.sizes.size() == outcomes.size();
  for (const Outcome& outcome : outcomes) {
    // Where sizes differ, an outcome that is certain gets none, so that patterns share its row.
    const Outcome listed = shared_sizes || !outcome.is_any() ? outcome : Outcome::any(0);
    if (!shared_sizes) cells.sizes.push_back(listed.size);
    cells.derived.push_back(listed.code());
  }
}

}  // namespace driftfit::sfs
