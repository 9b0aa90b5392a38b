// The linear map from true cells to observed ones: folding, misidentification, masks, and the
// rules by which sites were kept. terms.hpp derives its entries.
//
// Its rows are the observed cells, then a total for each pattern of sample sizes: the sum of all
// cells with that pattern that could have been observed. With e the share of sites whose ancestral
// allele is wrong, the map is (1 - e) A + e B, where B is A with every cell mirrored.
#pragma once

#include <string>

#include "driftfit/sfs/likelihood.hpp"
#include "observe/terms.hpp"
#include "observe/true_cells.hpp"

namespace driftfit::sfs {

class ObservationMap {
 public:
  /// The weights of A and B.
  using Mixture = std::array<double, 2>;

  static Mixture mixture(double misidentification);

  /// Gives the map's derivative in e.
  static constexpr Mixture kMixtureSlope{-1, 1};

  /// Takes all but the counts from `observations`, and checks it.
  ObservationMap(const Observations& observations, std::size_t samples);

  [[nodiscard]] const std::shared_ptr<const TrueCells>& true_cells() const { return true_cells_; }
  [[nodiscard]] std::size_t cells() const { return total_of_.size(); }
  [[nodiscard]] std::size_t rows() const { return rows_; }

  /// The row of an observed cell's total.
  [[nodiscard]] int total_of(std::size_t cell) const { return total_of_[cell]; }

  /// An observed cell as its derived counts, in the form "(3, 0, 1)".
  [[nodiscard]] std::string describe(std::size_t cell) const;

  [[nodiscard]] std::vector<double> apply(std::span<const double> by_true_cell,
                                          const Mixture& mixture) const;
  [[nodiscard]] std::vector<double> transposed(std::span<const double> by_row,
                                               const Mixture& mixture) const;

  /// The same as `apply` with no weight negative, as for errors.
  [[nodiscard]] std::vector<double> magnitudes(std::span<const double> by_true_cell,
                                               const Mixture& mixture) const;

  /// The true cells that enter the flagged rows. Some may repeat.
  [[nodiscard]] Rows true_cells_in(const std::vector<char>& flagged) const;

 private:
  template <class Use>
  void for_each_term(const Mixture& mixture, const Use& use) const;

  std::array<std::vector<Term>, 2> terms_;  // of A and B; B is empty if e must be 0
  std::shared_ptr<const TrueCells> true_cells_;
  Cells listed_;  // the observed cells, then the masked
  Rows total_of_;
  std::size_t samples_, rows_;
};

}  // namespace driftfit::sfs
