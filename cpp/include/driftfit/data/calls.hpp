// Adds up one site's calls by group of samples, whatever format they were decoded from.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace driftfit::data {

/// One column of genotypes.
struct Sample {
  std::string name;
  int group = -1;        // -1: not counted
  bool haploid = false;  // a call counts once, however many alleles it is written with
};

/// A diploid call: the copies of slot 0's allele in the low half, and of slot 1's in the high half,
/// so that a sum of tallies counts both. A missing call is 0.
using Tally = std::uint32_t;
inline constexpr unsigned kTallyBits = 16;

/// `called` is 0 or 1. It has no branches, so that loops over it are vectorised.
constexpr Tally tally_of(std::uint32_t called, std::uint32_t second_alleles) {
  return (2 * called - second_alleles) + (second_alleles << kTallyBits);
}

/// Where one site's alleles are counted.
struct SiteCounts {
  std::int64_t position;
  std::int64_t draw_key;
  std::int32_t* counts;  // groups x slots
  int slots;
  std::int32_t* diploids;  // groups x 3: the calls with 0, 1 and 2 copies of slot 1's allele
};

struct MatrixCounts {
  std::vector<std::int32_t> counts;    // sites x groups x 2
  std::vector<std::int32_t> diploids;  // sites x groups x 3
};

class CallCounter {
 public:
  CallCounter(std::vector<Sample> samples, int group_count);

  [[nodiscard]] const std::vector<Sample>& samples() const { return samples_; }
  [[nodiscard]] std::size_t group_count() const { return group_count_; }

  /// Chromosomes in each group: the sum of the highest ploidy called so far in each sample.
  [[nodiscard]] std::vector<std::int64_t> group_sizes() const;

  /// What picks a haploid's allele at the next site. It is the position, unless that may be a
  /// placeholder or lie within a tag, and so recur: then it is the site's number.
  std::int64_t next_draw_key(std::int64_t position);

  /// Adds a tally for each sample. Those of haploids are overwritten.
  void add_tallies(std::span<Tally> tallies, const SiteCounts& site);

  /// Adds any call of a counted sample, given as the slots of its known alleles. Returns false if
  /// it counts a slot of -1, which stands for an allele that has none.
  bool add_call(std::size_t column, std::span<int> slots, const SiteCounts& site) const;

  void note_ploidy(std::size_t column, int ploidy);

  /// Counts a matrix whose rows of `width` bytes are biallelic sites.
  /// A byte holds 1 or 4 calls. `dosages` has that many entries for each of the 256 bytes: the
  /// copies of slot 1's allele, or 3 for a missing call.
  MatrixCounts count_matrix(std::span<const std::uint8_t> matrix, std::size_t width,
                            std::span<const std::int64_t> draw_keys,
                            std::span<const std::uint8_t> dosages);

 private:
  /// Neighbouring columns of one group.
  struct Run {
    int group;
    std::size_t first;
    std::size_t end;
  };

  std::vector<Sample> samples_;
  std::size_t group_count_;
  std::vector<Run> runs_;
  std::vector<std::size_t> haploids_;
  std::vector<int> ploidy_;                // for each column, the highest so far
  std::vector<std::size_t> never_called_;  // counted columns with no tally so far
  std::int64_t sites_ = 0;                 // that have had a draw key
  std::int64_t last_position_ = 0;
  std::int64_t highest_position_ = 0;
};

}  // namespace driftfit::data
