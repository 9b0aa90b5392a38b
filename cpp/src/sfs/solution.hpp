// The value of each of an engine's cells with an estimate of its error, and the ladder that a cell
// climbs when that is too large: more modes, then wider scalars. With migration the ladder only
// tightens the solver.
//
// An error is first taken as a fixed share of the cell's scale, which costs nothing. With many
// demes most cells are far below their scale, and so are their errors: these are then measured.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "sfs/pass.hpp"

namespace driftfit::sfs {

/// The weights below which the first pass drops modes.
struct Cutoffs {
  double isolated, with_migration;
};

/// The most by which one cell's error may pass its estimate. In a sum they are on the high side.
inline constexpr double kWorstCell = 200;

class Solution {
 public:
  Solution(const Problem& problem, const Cutoffs& cutoffs);

  static std::string describe_plan(const Problem& problem, const Cutoffs& cutoffs);

  [[nodiscard]] const std::vector<double>& values() const { return values_; }

  /// The first pass's error in a cell, over its scale and the yardstick.
  [[nodiscard]] double unit_error() const { return unit_error_; }

  /// The length of all lineages.
  [[nodiscard]] double yardstick() const { return yardstick_; }

  /// Estimates of the absolute errors.
  const std::vector<double>& errors();

  /// Narrows the last rung's estimates to what noise does to each cell, for two more passes.
  void measure_errors();

  /// Takes the next step toward smaller errors in these cells, or returns false if there is none.
  /// One migration solve serves every cell, so there all move together.
  bool refine(std::span<const std::int32_t> cells);

  /// Whether refinement has computed a cell in more than double precision.
  [[nodiscard]] bool widened(int cell) const;

  /// Of the sum of weights[i] * values()[i].
  std::vector<double> gradient(std::span<const double> weights);

  /// The derivatives of all cells, one parameter after another.
  std::vector<double> jacobian();

 private:
  struct Part {
    std::unique_ptr<Pass> pass;
    int rung;
  };

  void compute(Rows cells, int rung);
  bool widen(std::span<const std::int32_t> cells);
  bool tighten();
  void estimate_errors(const Part& part);
  Interpreter& run(Pass& pass);
  [[nodiscard]] double unit_error(const Part& part) const;
  [[nodiscard]] bool owns(const Part& part, int cell) const {
    return rungs_.empty() || rungs_[cell] == part.rung;
  }

  const Problem& problem_;
  std::vector<Accuracy> ladder_;
  std::vector<Part> parts_;
  Pass* running_ = nullptr;  // the one pass that holds memory
  std::vector<double> values_, errors_;
  std::vector<double> scales_;   // an error, over the unit error of its pass
  std::vector<double> changes_;  // that the last tightening made
  std::vector<double>
      narrow_scales_;                // as measured; with migration, the least that changes can show
  std::vector<std::uint8_t> rungs_;  // empty while all are 0
  double unit_error_ = 0, yardstick_ = 0;
  int measured_ = -1;  // the rung that was last measured
};

}  // namespace driftfit::sfs
