// Chooses the order in which a network's factors are multiplied.
//
// The search starts from the best cut through the event tree: up from the samples below it, down
// from the root above it. Simulated annealing then improves on that, most where admixture makes
// loops. It is seeded, and its effort follows the work that it could save.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "sfs/neutral/plan/product_tree.hpp"

namespace driftfit::sfs {

struct Plan {
  std::vector<Subtree> subtrees;  ///< as numbered in `ProductOrder`
  std::vector<int> events;        ///< that each subtree is charged to

  double work = 0;
  double fixed_elements = 0;  ///< that are needed however few the cells
  double row_elements = 0;    ///< that shrink with the cells
  int largest = 0;            ///< the event with the largest share of `fixed_elements`
  int slowest = 0;            ///< the event with the most work
};

/// Plans for one list of cells. An order is sought for rounded sizes, and remembered; so most
/// evaluations of a fit find theirs ready, and none depends on those before it.
class Planner {
 public:
  explicit Planner(const CellIndex& index) : index_(index) {}

  /// `elements` is the memory budget.
  [[nodiscard]] Plan plan(const Network& network, double elements) const;

 private:
  [[nodiscard]] ProductOrder order(Network network, double elements) const;

  const CellIndex& index_;
  mutable std::mutex mutex_;
  mutable std::map<std::vector<double>, ProductOrder> orders_;
};

}  // namespace driftfit::sfs
