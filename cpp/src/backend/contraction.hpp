// One operation covers products along an axis, pointwise products, gathers and their transposes:
//
//     for each term r, for each point of the loops:   out[...] += left[...] * right[...]
//
// Each loop moves through each operand by a fixed stride; a stride of 0 in `out` makes it a sum.
// The form is symmetric in the three operands, so an adjoint is the same nest with two of them
// swapped.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "support/index.hpp"

namespace driftfit::backend {

inline constexpr int kOut = 0, kLeft = 1, kRight = 2;
inline constexpr int kMostLoops = 48;

struct Loop {
  Index extent;
  std::array<Index, 3> stride;
};

/// The outermost loop, which reaches each operand's rows through a table.
struct Terms {
  Index begin = 0, end = 1;
  std::array<const std::int32_t*, 3> row{};  ///< null: term r uses row r
  std::array<Index, 3> stride{};

  /// Boundaries, from `begin` to `end`, of the runs of terms that use one row of operand `shared`.
  /// Within a run the other two operands repeat no row. May be empty.
  std::span<const std::int32_t> runs{};
  int shared = -1;

  [[nodiscard]] Index offset(int operand, Index term) const {
    return (row[operand] == nullptr ? term : row[operand][term]) * stride[operand];
  }
};

struct Nest {
  std::vector<Loop> loops;
  Terms terms;

  /// The nest in which `operand` receives the product of the other two.
  [[nodiscard]] Nest writing(int operand) const {
    Nest swapped = *this;
    for (Loop& loop : swapped.loops) std::swap(loop.stride[kOut], loop.stride[operand]);
    std::swap(swapped.terms.row[kOut], swapped.terms.row[operand]);
    std::swap(swapped.terms.stride[kOut], swapped.terms.stride[operand]);
    if (terms.shared == kOut) swapped.terms.shared = operand;
    if (terms.shared == operand) swapped.terms.shared = kOut;
    return swapped;
  }

  /// Whether it reaches each of `size` elements of `out` from exactly one term.
  [[nodiscard]] bool fills(Index size) const {
    Index reached = terms.end - terms.begin;
    if (terms.row[kOut] != nullptr || (reached > 1 && terms.stride[kOut] == 0)) return false;
    for (const Loop& loop : loops) reached *= loop.stride[kOut] == 0 ? 1 : loop.extent;
    return reached == size;
  }

  /// The number of multiply-adds.
  [[nodiscard]] double work() const {
    auto count = static_cast<double>(terms.end - terms.begin);
    for (const Loop& loop : loops) count *= static_cast<double>(loop.extent);
    return count;
  }
};

/// `out` overlaps neither factor. Without `accumulate`, the elements that the nest reaches are
/// overwritten, and no two terms may reach the same one.
template <class T>
struct Contraction {
  T* out;
  const T* left;
  const T* right;
  const Nest* nest;
  bool accumulate;
};

/// The definition, for any scalar.
template <class T>
void contract_plainly(const Contraction<T>& contraction) {
  const auto& [loops, terms] = *contraction.nest;
  const auto walk = [&](const auto& self, std::size_t level, std::array<Index, 3> at,
                        bool fresh) -> void {
    if (level + 1 >= loops.size()) {
      const auto [extent, stride] = loops.empty() ? Loop{1, {}} : loops.back();
      for (Index i = 0; i < extent; ++i) {
        T& out = contraction.out[at[kOut] + i * stride[kOut]];
        const T term = contraction.left[at[kLeft] + i * stride[kLeft]] *
                       contraction.right[at[kRight] + i * stride[kRight]];
        out = fresh && (i == 0 || stride[kOut] != 0) ? term : out + term;
      }
      return;
    }
    const Loop& loop = loops[level];
    for (Index i = 0; i < loop.extent; ++i) {
      self(self, level + 1, at, fresh && (i == 0 || loop.stride[kOut] != 0));
      for (const int operand : {kOut, kLeft, kRight}) at[operand] += loop.stride[operand];
    }
  };
  for (Index r = terms.begin; r < terms.end; ++r) {
    walk(walk, 0, {terms.offset(kOut, r), terms.offset(kLeft, r), terms.offset(kRight, r)},
         !contraction.accumulate);
  }
}

}  // namespace driftfit::backend
