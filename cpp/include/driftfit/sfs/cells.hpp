#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace driftfit::sfs {

/// A list of cells of a joint spectrum. Both tables have one column for each sample.
struct Cells {
  /// The chromosomes called: one row for all cells, or with missing calls a row for each.
  std::vector<std::int32_t> sizes;
  /// The derived alleles among them: a row for each cell.
  std::vector<std::int32_t> derived;

  [[nodiscard]] std::span<const std::int32_t> sizes_of(std::size_t cell,
                                                       std::size_t samples) const {
    return {sizes.data() + (sizes.size() == samples ? 0 : cell * samples), samples};
  }
  [[nodiscard]] std::span<const std::int32_t> derived_of(std::size_t cell,
                                                         std::size_t samples) const {
    return {derived.data() + cell * samples, samples};
  }
  [[nodiscard]] bool polymorphic(std::size_t cell, std::size_t samples) const {
    const auto counts = derived_of(cell, samples);
    return std::ranges::max(counts) > 0 && !std::ranges::equal(counts, sizes_of(cell, samples));
  }
};

}  // namespace driftfit::sfs
