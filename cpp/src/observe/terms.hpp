// The entries of the observation map.
//
// The engine sums a polynomial f over all mutations, and calls that M[f]. It needs f = 0 where the
// allele is absent, as nearly all sites are such. A cell is a product of the samples' chances e_i.
// With errors, their values c_i there are not 0, and so the product is centred:
//
//     e_1 ... e_P - c_1 ... c_P  =  the sum over i of  e_1 ... e_{i-1} (e_i - c_i) c_{i+1} ... c_P.
//
// What that leaves out are the false SNPs at sites with no mutation. `sure_copies` is set to make
// them negligible: below it, a cell is its chance less that of having only weak carriers.
//
// Samples are independent only at one depth, so a cell is a mixture over the classes of depth.
//
// The chances of all outcomes sum to 1, which centres to 0. So a total, the sum over the outcomes
// that are kept, is minus the sum over those that are not: the two that do not vary where the SNPs
// were ascertained, the weak ones, and the masked.
#pragma once

#include <array>
#include <map>

#include "driftfit/sfs/likelihood.hpp"
#include "observe/cells.hpp"
#include "observe/emission.hpp"

namespace driftfit::sfs {

struct Term {
  std::int32_t row, true_cell;
  double weight;
};

class TermWriter {
 public:
  std::vector<Emission> emissions;
  Cells needed;  ///< that the terms index; they repeat

  /// Writes the terms of the map and, if there is misidentification, of its mirror image.
  TermWriter(const Observations& observations, const Cells& listed, std::size_t samples,
             std::array<std::vector<Term>, 2>& terms);

  /// The total of a pattern of sample sizes, but for its masked cells.
  void add_total(int row, std::span<const std::int32_t> sizes);

  /// Adds a listed cell to its own row or, if it is masked, takes it from its total's.
  void add_listed(int cell, int row, bool masked);

 private:
  using Outcomes = std::vector<Outcome>;

  [[nodiscard]] bool varies_where_ascertained(const Outcomes& outcomes) const;
  void add_doubtful(int row, Outcomes& outcomes, std::size_t sample, int copies_left);
  void add_kept(int part, int row, Outcomes& outcomes, double weight);
  void add_lost(int part, int row, const Outcomes& outcomes, double weight);
  void add_mixed(int part, int row, const Outcomes& outcomes, double weight);
  void add_centred(int part, int row, const Outcomes& outcomes, double weight);
  double chance_if_absent(std::size_t sample, const Outcome& outcome);

  const Observations& observations_;
  const Cells& listed_;
  std::array<std::vector<Term>, 2>& terms_;
  bool misidentified_;
  std::vector<char> ascertained_;
  std::vector<std::map<std::pair<int, int>, double>> chances_if_absent_;
  Outcomes outcomes_;
};

}  // namespace driftfit::sfs
