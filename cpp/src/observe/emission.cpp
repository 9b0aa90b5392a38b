#include "observe/emission.hpp"

#include <cmath>
#include <numeric>

#include "driftfit/errors.hpp"
#include "support/text.hpp"

namespace driftfit::sfs {

bool sums_to_one(std::span<const double> chances) {
  return std::ranges::all_of(chances, [](double chance) { return chance >= 0; }) &&
         std::abs(std::reduce(chances.begin(), chances.end()) - 1) < 1e-9;
}

Emission::Emission(Genotyping genotyping)
    : genotyping_(std::move(genotyping)),
      perfect_(std::ranges::count(genotyping_.by_depth, CallChances{}) ==
               std::ssize(genotyping_.by_depth)) {
  const auto& [by_depth, pairs] = genotyping_;
  for (const auto& [calls, weak] : by_depth) {
    for (int i = 0; i < 9; ++i) {
      const double call = calls[i / 3][i % 3], part = weak[i / 3][i % 3];
      require<InputError>(
          sums_to_one(calls[i / 3]) && std::abs(call - calls[2 - i / 3][2 - i % 3]) < 1e-9,
          "the chances of calls must sum to 1, and be the same for both alleles");
      require<InputError>(part >= 0 && part <= call && (i % 3 > 0 || part == call),
                          "weak calls must be a part of all calls, with all that lack the allele");
    }
  }
  for (std::size_t size = 0; size < pairs.size(); ++size) {
    require<InputError>(
        pairs[size].empty() || (sums_to_one(pairs[size]) && pairs[size].size() <= size / 2 + 1),
        "the chances of the pairs among ", size, " chromosomes must sum to 1");
  }
}

double Emission::chance_if_absent(const Outcome& outcome) const {
  if (outcome.is_any()) return 1;
  if (perfect_) return outcome.derived == 0 ? 1 : 0;
  check_size(outcome.size);
  Counts<double> counts(*this, {&outcome, 1});
  counts.set_frequency(0, 0);
  return counts.chance(outcome);
}

void Emission::check_size(int chromosomes) {
  require<LimitError>(chromosomes <= kMostImperfectChromosomes, "a sample has ", chromosomes,
                      " chromosomes, and inbreeding or uncertain calls are allowed for in up to ",
                      kMostImperfectChromosomes, "; project it");
}

}  // namespace driftfit::sfs
