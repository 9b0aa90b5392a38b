// The transition matrices that all loci of a scan share.
//
// The one-step process matches the diffusion on polynomials of degree two. Letting a state reach
// five neighbours on each side matches it to degree ten, so a tenth of the states will do. Such
// "rates" can be negative, and so every value is checked against the next finer grid.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "driftfit/selection/scan.hpp"
#include "selection/band.hpp"
#include "selection/grid.hpp"

namespace driftfit::selection {

struct ScanGrid {
  Frequencies frequencies;
  std::vector<double> start_weights;
};

/// For one s on one grid: each replicate's matrices between its samples, youngest first.
struct MatrixSet {
  std::vector<std::unique_ptr<Panels>> distinct;
  std::vector<std::vector<backend::PanelMatrix>> of_replicate;
};

/// Thread-safe.
class Transitions {
 public:
  static constexpr int kLevels = 13;

  /// Throws InputError or ModelError for an invalid design.
  explicit Transitions(ScanDesign design);

  [[nodiscard]] const ScanDesign& design() const { return design_; }
  [[nodiscard]] std::size_t columns() const { return design_.typical_sizes.size(); }

  /// The values of s at which likelihoods are computed: increasing, with 0 in the middle.
  [[nodiscard]] const std::vector<double>& s_values() const { return s_values_; }

  [[nodiscard]] const ScanGrid& grid(int level) const { return grids_[level]; }

  /// The first and past-the-last levels worth trying for s_values()[point].
  [[nodiscard]] std::pair<int, int> levels(std::size_t point) const;

  std::shared_ptr<const MatrixSet> matrices(std::size_t point, int level);

 private:
  struct Slot {
    std::once_flag built;
    MatrixSet matrices;
  };

  [[nodiscard]] double sharpness(double s) const;

  /// The level that resolves whatever a locus may do under `s`. Most loci need less.
  [[nodiscard]] int resolving_level(double s) const;

  [[nodiscard]] MatrixSet build(std::size_t point, int level) const;

  ScanDesign design_;
  std::vector<double> s_values_;
  std::vector<ScanGrid> grids_;

  std::mutex mutex_;
  std::map<std::pair<std::size_t, int>, std::shared_ptr<Slot>> cache_;
  std::size_t cached_bytes_ = 0;
};

}  // namespace driftfit::selection
