#pragma once

#include <array>
#include <vector>

namespace driftfit::sfs {

/// How an individual is called. The default is without error.
struct CallChances {
  /// The chance of each call given the truth: [true derived copies][called derived copies].
  using Chances = std::array<std::array<double, 3>, 3>;

  /// It treats the two alleles alike, and each row sums to 1.
  Chances calls{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};

  /// The part of `calls` in which the individual does not show the derived allele beyond doubt.
  /// That includes all of the first column. Its mirror image holds for the ancestral allele.
  Chances weak{{{1, 0, 0}, {0, 0, 0}, {0, 0, 0}}};

  bool operator==(const CallChances&) const = default;
};

/// How the individuals of one sample are called.
struct Genotyping {
  /// Sites differ in their depth. This has the chances at each class of them.
  std::vector<CallChances> by_depth{{}};

  /// pairs[n][m] is the chance that n called chromosomes hold both of exactly m individuals. The
  /// others are of haploids, or have lost their partners in a projection. An absent or empty list
  /// stands for as many pairs as there can be.
  std::vector<std::vector<double>> pairs{};
};

}  // namespace driftfit::sfs
