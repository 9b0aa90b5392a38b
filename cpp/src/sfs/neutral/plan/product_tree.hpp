// An order in which to multiply a network's factors, two tensors at a time, and what it costs.
//
// A tensor that includes samples has a row for each distinct combination of their counts in the
// data. So one that includes few is shared by many cells, and one that includes none by all.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "sfs/neutral/plan/network.hpp"

namespace driftfit::sfs {

/// The product of some factors, summed over the labels that no other factor has.
struct Subtree {
  /// A label that is still open, and how many of its factors the subtree has.
  struct End {
    std::int32_t label;
    std::int16_t above, below;
  };

  std::array<int, 2> parts{-1, -1};  ///< none for a single factor
  std::vector<End> ends;             ///< in order of label
  SampleSet samples;
  double rows = 1, width = 1;
  double depth = 1;            ///< the number of terms in each element
  bool holds_moments = false;  ///< it has no sample, and every factor that is above one of its own
  int solves = -1;             ///< the part that is a migration and acts on the other, if any
  Cost cost;
  double score = 0;  ///< the work, with a penalty if a single row is too large
};

/// The two parts of each product. Factors are numbered first, then products; the last is the whole.
using ProductOrder = std::vector<std::array<int, 2>>;

class ProductTree {
 public:
  std::vector<Subtree> subtrees;

  /// Starts with the factors alone. `elements` is the memory budget.
  ProductTree(const Network& network, const CellIndex& index, double elements);

  [[nodiscard]] int factor_count() const { return static_cast<int>(network_.factors.size()); }
  [[nodiscard]] ProductOrder order() const;
  void set_order(const ProductOrder& order);
  [[nodiscard]] double score() const;

  /// Exchanges part `side` of a product with part `inner` of its other part, if that multiplies the
  /// score of the two products by at most `allowance`.
  void try_rotation(int product, int side, int inner, double allowance);

 private:
  void build(int product);
  void multiply(Subtree& out, const Subtree& a, const Subtree& b) const;
  void price(Subtree& out, const Subtree& a, const Subtree& b) const;

  const Network& network_;
  const CellIndex& index_;
  double elements_;
  std::vector<std::int16_t> below_counts_;  // of each label's factors; one more is above it
  Subtree inner_, outer_;                   // of the rotation on trial
};

}  // namespace driftfit::sfs
