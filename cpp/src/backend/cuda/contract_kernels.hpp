// A contraction as a gather: each element of the output has one owner, so there are no atomic
// operations and the result is reproducible. Where the outputs are too few to fill a GPU, each sum
// is cut into parts, which a second kernel adds up.
#pragma once

#include <cstdint>

#include "backend/cuda/threads.hpp"

namespace driftfit::backend::cuda {

struct Position {
  Index out, left, right;
};

/// Loops, innermost first.
struct Counter {
  struct Digit {
    Index extent;
    Position stride;
  };

  int count;
  Digit digits[kMostLoops];

  /// Moves `at` to the point numbered `index`, and returns what the loops leave of that number.
  DRIFTFIT_PORTABLE Index advance(Position& at, Index index) const {
    for (int i = 0; i < count; ++i) {
      const Index rest = index / digits[i].extent, digit = index - rest * digits[i].extent;
      at.out += digit * digits[i].stride.out;
      at.left += digit * digits[i].stride.left;
      at.right += digit * digits[i].stride.right;
      index = rest;
    }
    return index;
  }
};

struct RowLookup {
  const std::int32_t* table;  ///< null: term r uses row r
  Index stride;

  [[nodiscard]] DRIFTFIT_PORTABLE Index offset(Index term) const {
    return (table == nullptr ? term : table[term]) * stride;
  }
};

/// The elements of `out` that a nest reaches: the points of `loops`, for each bundle of the terms
/// that share a row of `out`.
struct Outputs {
  double* out;
  bool accumulate;
  Index count;
  Counter loops;
  RowLookup rows;
  Index bundle_size;           ///< if `order` is null, bundles are runs of this many terms
  const std::int32_t* order;   ///< the terms, bundle after bundle
  const std::int32_t* starts;  ///< of the bundles in `order`, and its end

  [[nodiscard]] DRIFTFIT_PORTABLE Index start(Index bundle) const {
    return order == nullptr ? bundle * bundle_size : starts[bundle];
  }
  [[nodiscard]] DRIFTFIT_PORTABLE Index term(Index position) const {
    return order == nullptr ? position : order[position];
  }
  DRIFTFIT_PORTABLE void store(const Position& at, Index bundle, double sum) const {
    double& element = out[at.out + rows.offset(term(start(bundle)))];
    element = accumulate ? element + sum : sum;
  }
};

struct ContractKernel {
  Outputs outputs;
  const double *left, *right;
  RowLookup left_rows, right_rows;
  Counter::Digit inner;  ///< the longest loop that is summed
  Counter outer;         ///< the others
  Index depth;           ///< the points of all those loops
  Index parts;
  double* partial_sums;  ///< [part][output], if there are several parts

  DRIFTFIT_PORTABLE void operator()(const Threads& threads) const {
    threads.one_each(parts * outputs.count, [&](Index thread) {
      const Index part = thread / outputs.count;
      Position origin{};
      const Index bundle = outputs.loops.advance(origin, thread - part * outputs.count);
      const Index first = outputs.start(bundle), all = (outputs.start(bundle + 1) - first) * depth;
      const double total = sum(origin, first, all * part / parts, all * (part + 1) / parts);
      if (parts == 1) {
        outputs.store(origin, bundle, total);
      } else {
        partial_sums[thread] = total;
      }
    });
  }

  /// The products numbered `from` to `to` in the bundle that starts at `first`.
  [[nodiscard]] DRIFTFIT_PORTABLE double sum(const Position& origin, Index first, Index from,
                                             Index to) const {
    double total = 0;
    for (Index line = from / inner.extent; line * inner.extent < to; ++line) {
      Position at = origin;
      const Index term = outputs.term(first + outer.advance(at, line));
      const double* const a = left + at.left + left_rows.offset(term);
      const double* const b = right + at.right + right_rows.offset(term);
      const Index begin = from - line * inner.extent, rest = to - line * inner.extent;
      const Index end = rest < inner.extent ? rest : inner.extent;
      for (Index k = begin > 0 ? begin : 0; k < end; ++k) {
        total += a[k * inner.stride.left] * b[k * inner.stride.right];
      }
    }
    return total;
  }
};

struct AddPartsKernel {
  Outputs outputs;
  Index parts;
  const double* partial_sums;

  DRIFTFIT_PORTABLE void operator()(const Threads& threads) const {
    threads.one_each(outputs.count, [&](Index output) {
      double total = 0;
      for (Index part = 0; part < parts; ++part) {
        total += partial_sums[part * outputs.count + output];
      }
      Position at{};
      const Index bundle = outputs.loops.advance(at, output);
      outputs.store(at, bundle, total);
    });
  }
};

}  // namespace driftfit::backend::cuda
