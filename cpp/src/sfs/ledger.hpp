// How the cells of an observed spectrum are made from the engine's: folding, misidentification,
// masks, and a total for each pattern of sample sizes. All of it is linear.
#pragma once

#include <span>
#include <vector>

#include "driftfit/sfs/likelihood.hpp"
#include "sfs/engine.hpp"

namespace driftfit::sfs {

/// A number for each observed cell, and one for each pattern's total.
struct Lengths {
  std::vector<double> cells, totals;
};

class Ledger {
 public:
  /// The shares of a cell and of its mirror image. With `whole` = 0 and the derivatives of the
  /// two, `combine` gives the derivative in the misidentification.
  struct Blend {
    double own, mirror, whole = 1;
  };

  /// Checks the observations, and gives the engine the cells that they need.
  Ledger(const Observations& observations, Engine& engine);

  [[nodiscard]] std::size_t patterns() const { return totals_.size() / places_per_total_; }
  [[nodiscard]] int pattern(std::size_t cell) const { return entries_[cell].pattern; }

  /// The engine's places of an observed cell and its mirror image; they are equal if it needs none.
  [[nodiscard]] std::array<int, 2> places(std::size_t cell) const {
    return {entries_[cell].own, entries_[cell].mirror};
  }

  [[nodiscard]] Blend blend(double misidentification) const;
  [[nodiscard]] Lengths combine(std::span<const double> values, const Blend& blend) const;

  /// The engine's places that enter the totals, and what their errors add up to in each.
  [[nodiscard]] Rows total_places() const;
  [[nodiscard]] std::vector<double> total_errors(std::span<const double> errors) const;

  /// The transpose of `combine`.
  [[nodiscard]] std::vector<double> spread(const Lengths& weights, const Blend& blend) const;

 private:
  struct Entry {
    std::int32_t own, mirror, pattern;
    float share;  // a half for a tie in a folded spectrum
  };

  std::vector<Entry> entries_;  // the observed cells, then the masked
  Rows totals_;  // for each pattern: the cell fixed for the derived allele, then all with that
                 // allele
  std::size_t observed_, engine_size_, places_per_total_;
  bool folded_;
};

}  // namespace driftfit::sfs
