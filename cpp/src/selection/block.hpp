// The log-likelihoods of a few hundred loci, each on a grid that is fine enough for it.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include "selection/transitions.hpp"

namespace driftfit::selection {

struct Accuracy {
  double tolerance;  ///< a value is accepted when it is this close to that of the next coarser grid
  bool persists;     ///< whether the single-locus method takes over where no grid will do
};

class Block {
 public:
  /// The arguments must outlive the block. Throws InputError for impossible counts.
  Block(Transitions& transitions, const ScanCounts& counts, Accuracy accuracy,
        const Execution& execution);

  [[nodiscard]] std::size_t size() const { return counts_.sizes.size() / transitions_.columns(); }

  /// The log-likelihoods of `loci` at s_values()[point]; NaN where one is out of reach.
  /// best[locus] is the highest value that the locus has had: far below it, less accuracy will do.
  /// levels[locus] is the coarsest level to try, and becomes the coarser of the two that agreed.
  std::vector<double> logliks(std::size_t point, const std::vector<std::size_t>& loci,
                              const std::vector<double>& best, std::vector<int>& levels);

  /// The same at any s, by the far slower single-locus method.
  [[nodiscard]] double loglik_alone(std::size_t locus, double s, double floor = -HUGE_VAL) const;

 private:
  struct Emissions {
    std::vector<double> rows;
    std::vector<std::int32_t> row_of_outcome;  // -1 until it is needed
  };

  /// Loci x replicates.
  std::vector<double> on_level(std::size_t point, int level, const std::vector<std::size_t>& loci);
  std::int32_t emission_row(int level, std::int32_t outcome);

  Transitions& transitions_;
  ScanCounts counts_;
  Accuracy accuracy_;
  const Execution& execution_;
  std::vector<std::pair<int, int>> outcomes_;  // the distinct (size, derived)
  std::vector<std::int32_t> outcome_of_;       // loci x columns
  std::array<Emissions, Transitions::kLevels> emissions_;
};

}  // namespace driftfit::selection
