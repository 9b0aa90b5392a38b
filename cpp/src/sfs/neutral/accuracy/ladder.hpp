// The error of each cell, and the ladder that a cell climbs when that is too large.
//
// A cell is a sum, with both signs, of products of one mode from each sample. Its largest term is
// taken as s = (the cell's scale, from TrueCells) x (the tree's length). That leaves out mutations
// on a sample's own first branch, so a cell private to one sample can exceed s. A pass drops the
// modes whose weight is below a cutoff c, and rounds to a unit r. So the error is put at u s, with
//
//     u = kTruncation c + (kRounding + kRoundingPerMode K + kRoundingPerMigration M) r,
//
// where K is the most modes on a branch, and M the migrations that a lineage can expect. This is
// free, but with many demes most cells lie far below s, and so do their errors. Two things can
// then show that less than s is at stake:
//
//   - Noise in the drift tables and in every product, of the size of their rounding and of the
//     modes dropped, moves cells as their errors do. The cell's least error u s' is then
//     kNoiseMargin times that movement, with s' no less than its value and no more than before.
//   - Noise does not reach inside a migration. There the change d between two rungs is the
//     evidence, and is believed down to s' = s / kMostUnmeasuredGain, or to what noise measures.
//
// The estimate is d, clamped between u s' and u s; at first d = 0 and s' = s. To that is added the
// chance of a second mutation: the mutation rate times the square of the tree's length. In double
// it is at least kLastDigit of the value, which matters where the value exceeds s.
//
// Without migration the rungs are more modes, then ever wider scalars, and each cell climbs alone.
// With it they are ever smaller cutoffs in double, and one solve takes all cells up together.
#pragma once

#include "sfs/neutral/accuracy/pass.hpp"
#include "sfs/spectrum_model.hpp"

namespace driftfit::sfs {

class Ladder final : public Solution {
 public:
  Ladder(Problem problem, const Cutoffs& cutoffs);
  Ladder(const Ladder&) = delete;  // its passes refer to its problem
  Ladder& operator=(const Ladder&) = delete;

  static std::vector<Accuracy> rungs_for(const Problem& problem, const Cutoffs& cutoffs);

  [[nodiscard]] const std::vector<double>& values() const override { return values_; }
  [[nodiscard]] double unit_error() const override { return first_unit_error_; }
  const std::vector<double>& errors() override;
  void measure_errors() override;
  bool refine(std::span<const std::int32_t> cells) override;
  [[nodiscard]] bool refines_each_cell() const override { return !problem_.has_migration(); }
  [[nodiscard]] bool widened(int cell) const override;
  std::vector<double> gradient(std::span<const double> weights) override;
  std::vector<double> jacobian() override;

 private:
  /// A pass, and its rung. A cell belongs to the highest that has computed it.
  struct Part {
    std::unique_ptr<Pass> pass;
    int rung;
  };

  /// What is known of one cell's error: s, s' and d above.
  struct Evidence {
    double scale, least_scale, change = 0;
  };

  void compute(Rows cells, int rung);
  bool widen(std::span<const std::int32_t> cells);
  bool tighten();
  void estimate_errors(const Part& part);
  Interpreter& run(Pass& pass);
  [[nodiscard]] double unit_error(const Part& part) const;
  [[nodiscard]] bool owns(const Part& part, int cell) const {
    return rung_of_cell_.empty() || rung_of_cell_[cell] == part.rung;
  }

  Problem problem_;
  std::vector<Accuracy> rungs_;
  std::vector<Part> parts_;
  Pass* running_ = nullptr;  // the one pass that holds memory
  std::vector<double> values_, errors_;
  std::vector<Evidence> evidence_;          // empty, like errors_, until they are asked for
  std::vector<std::uint8_t> rung_of_cell_;  // empty while no cell has climbed alone
  double first_unit_error_ = 0, tree_length_ = 0;
  int measured_rung_ = -1;
};

}  // namespace driftfit::sfs
