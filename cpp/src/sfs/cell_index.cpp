#include "sfs/cell_index.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "sfs/basis.hpp"
#include "support/scramble.hpp"

namespace driftfit::sfs {
namespace {

constexpr std::size_t kProbes = 4096;
constexpr std::size_t kMostEstimates = 200'000;
constexpr std::size_t kMostCachedCells = 8'000'000;  // summed over the remembered joins

Rows column(const Rows& table, std::size_t columns, std::size_t which) {
  Rows values(table.size() / columns);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = table[i * columns + which];
  return values;
}

// `order`, stably sorted by a key that is below `range`.
Rows sorted_by(const Rows& order, const Rows& key, std::size_t range) {
  Rows next(range + 1), sorted(order.size());
  for (const int value : key) ++next[value + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  for (const int cell : order) sorted[next[key[cell]]++] = cell;
  return sorted;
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

}  // namespace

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

void append_derived_sites(Cells& cells, std::span<const std::int32_t> sizes) {
  const bool shared_sizes = cells.sizes.size() == sizes.size();
  for (std::size_t first = 0; first < sizes.size(); ++first) {
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const int size = shared_sizes || i <= first ? sizes[i] : 0;  // so that patterns share rows
      if (!shared_sizes) cells.sizes.push_back(size);
      cells.derived.push_back(i < first ? 0 : i == first ? some_derived(size) : any_derived(size));
    }
  }
}

CellIndex::CellIndex(const Cells& cells, int samples, bool keeps_tables)
    : keeps_tables_(keeps_tables) {
  const std::size_t count = cells.derived.size() / samples, probes = std::min(count, kProbes);
  for (int sample = 0; sample < samples; ++sample) {
    Rows sizes = column(cells.sizes, samples, sample);
    sizes.resize(count, sizes[0]);
    Grouping leaf = group_pairs(sizes, column(cells.derived, samples, sample));

    auto& hashes = probes_.emplace_back(probes);
    for (std::size_t i = 0; i < probes; ++i) {
      const std::size_t cell = probes == count ? i : scramble(i + 1) % count;
      hashes[i] = scramble((std::uint64_t{1} + leaf.row_of_cell[cell]) * kMostSamples + sample);
    }
    leaves_.push_back(std::make_shared<const Grouping>(std::move(leaf)));
  }
}

SharedGrouping CellIndex::join(const SharedGrouping& left, const SharedGrouping& right) const {
  const std::scoped_lock lock(mutex_);
  if (const auto found = joins_.find({left, right}); found != joins_.end()) return found->second;
  if (joins_.size() > std::max(2 * leaves_.size(), kMostCachedCells / size())) joins_.clear();
  return joins_[{left, right}] =
             std::make_shared<const Grouping>(group_pairs(left->row_of_cell, right->row_of_cell));
}

double CellIndex::estimate_rows(const SampleSet& samples) const {
  const std::scoped_lock lock(mutex_);
  if (const auto found = estimates_.find(samples); found != estimates_.end()) return found->second;
  if (estimates_.size() == kMostEstimates) estimates_.clear();
  std::vector<std::uint64_t> hashes(probes_[0].size());
  double most = 1;
  for (std::size_t sample = 0; sample < leaves_.size(); ++sample) {
    if (!samples[sample]) continue;
    for (std::size_t i = 0; i < hashes.size(); ++i) hashes[i] += probes_[sample][i];
    most *= static_cast<double>(leaves_[sample]->rows());
  }
  std::vector<std::uint8_t> seen(std::bit_ceil(32 * hashes.size()));
  double distinct = 0, once = 0;
  for (const std::uint64_t hash : hashes) {
    std::uint8_t& times = seen[hash & (seen.size() - 1)];
    distinct += times == 0 ? 1 : 0;
    once += times == 0 ? 1 : times == 1 ? -1 : 0;
    times = times == 0 ? 1 : 2;
  }
  // The first-order jackknife of Haas and Stokes (1998).
  const auto probed = static_cast<double>(hashes.size());
  const double unseen = 1 - probed / static_cast<double>(size());
  return estimates_[samples] =
             samples.count() == 1 ? most : std::min(most, distinct / (1 - unseen * once / probed));
}

std::shared_ptr<const std::vector<double>> CellIndex::sampling(int sample, int modes) const {
  const std::scoped_lock lock(mutex_);
  if (const auto found = tables_.find({sample, modes}); found != tables_.end())
    return found->second;
  const Grouping& leaf = *leaves_[sample];
  auto table = std::make_shared<std::vector<double>>(leaf.rows() * modes);
  sampling_table(leaf.left, leaf.right, modes, table->data());
  if (keeps_tables_) tables_[{sample, modes}] = table;
  return table;
}

}  // namespace driftfit::sfs
