// Counts the samples under each mutation of a tree sequence, without decoding any genotype.
//
// Each node holds how many samples of each group descend from it. Moving to the next tree removes
// and inserts a few edges, and each changes the counts only on its path to the root.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace driftfit::data {

/// Columns of tskit's tables, which tskit has checked.
struct Edges {
  std::vector<double> left, right;
  std::vector<std::int32_t> parent, child;
  std::vector<std::int32_t> insertion_order, removal_order;
};

/// Mutations x groups.
struct MutationCounts {
  std::vector<std::int32_t> below;             // samples that descend from the mutation's node
  std::vector<std::int32_t> isolated;          // samples with no edge at that position
  std::vector<std::uint8_t> on_isolated_node;  // for each mutation
};

class TreeCounter {
 public:
  /// `groups` has an entry for each node: its group, or -1 if it is not a counted sample.
  TreeCounter(Edges edges, std::vector<std::int32_t> groups, int group_count);

  /// Positions must never decrease, in one call or from one to the next.
  MutationCounts count(std::span<const double> positions, std::span<const std::int32_t> nodes);

 private:
  void advance(double position);
  void update(std::int32_t edge, int sign);

  Edges edges_;
  std::vector<std::int32_t> groups_;
  std::size_t group_count_;
  double position_ = -1;
  std::size_t inserted_ = 0, removed_ = 0;
  std::vector<std::int32_t> parents_;
  std::vector<std::int32_t> degrees_;   // edges that touch each node
  std::vector<std::int32_t> below_;     // nodes x groups
  std::vector<std::int32_t> isolated_;  // for each group
};

}  // namespace driftfit::data
