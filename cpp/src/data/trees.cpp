#include "driftfit/data/trees.hpp"

#include <algorithm>
#include <utility>

namespace driftfit::data {

TreeCounter::TreeCounter(Edges edges, std::vector<std::int32_t> groups, int group_count)
    : edges_(std::move(edges)),
      groups_(std::move(groups)),
      group_count_(group_count),
      parents_(groups_.size(), -1),
      degrees_(groups_.size()),
      below_(groups_.size() * group_count_),
      isolated_(group_count_) {
  for (std::size_t node = 0; node < groups_.size(); ++node) {
    if (groups_[node] < 0) continue;
    below_[node * group_count_ + groups_[node]] = 1;
    ++isolated_[groups_[node]];
  }
}

MutationCounts TreeCounter::count(std::span<const double> positions,
                                  std::span<const std::int32_t> nodes) {
  MutationCounts counts;
  counts.below.resize(nodes.size() * group_count_);
  for (std::size_t row = 0; row < nodes.size(); ++row) {
    advance(positions[row]);
    const std::int32_t node = nodes[row];
    std::copy_n(&below_[node * group_count_], group_count_, &counts.below[row * group_count_]);
    counts.isolated.insert(counts.isolated.end(), isolated_.begin(), isolated_.end());
    counts.on_isolated_node.push_back(degrees_[node] == 0);
  }
  return counts;
}

/// An edge that starts and ends between two positions is skipped.
void TreeCounter::advance(double position) {
  const auto& [left, right, parent, child, insertion_order, removal_order] = edges_;
  for (; removed_ < right.size() && right[removal_order[removed_]] <= position; ++removed_) {
    const std::int32_t edge = removal_order[removed_];
    if (left[edge] <= position_) update(edge, -1);
  }
  for (; inserted_ < left.size() && left[insertion_order[inserted_]] <= position; ++inserted_) {
    const std::int32_t edge = insertion_order[inserted_];
    if (right[edge] > position) update(edge, 1);
  }
  position_ = position;
}

void TreeCounter::update(std::int32_t edge, int sign) {
  const std::int32_t parent = edges_.parent[edge], child = edges_.child[edge];
  parents_[child] = sign > 0 ? parent : -1;
  const std::int32_t* const moved = &below_[child * group_count_];
  for (std::int32_t node = parent; node >= 0; node = parents_[node]) {
    std::int32_t* const counts = &below_[node * group_count_];
    for (std::size_t group = 0; group < group_count_; ++group) counts[group] += sign * moved[group];
  }
  for (const std::int32_t node : {parent, child}) {
    const bool was_isolated = degrees_[node] == 0;
    degrees_[node] += sign;
    if (groups_[node] >= 0 && (was_isolated || degrees_[node] == 0))
      isolated_[groups_[node]] -= sign;
  }
}

}  // namespace driftfit::data
