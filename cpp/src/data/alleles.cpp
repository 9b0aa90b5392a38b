#include "alleles.hpp"

#include <algorithm>

namespace driftfit::data {
namespace {

// The most mismatches that are taken for SNPs. Beside a gap, more would suggest a second gap.
constexpr std::size_t kMostBesideGap = 3;
constexpr std::size_t kMostInShortAllele = 8;
constexpr std::size_t kBasesPerMismatch = 10;

bool is_sequence(std::string_view allele) {
  return std::ranges::all_of(allele, [](char c) { return upper(c) >= 'A' && upper(c) <= 'Z'; });
}

std::size_t differ(char a, char b) {
  return upper(a) != upper(b) && is_base(a) && is_base(b) ? 1 : 0;
}

}  // namespace

AlignedAllele::AlignedAllele(std::string_view ref, std::string_view allele) : columns_(ref.size()) {
  const std::size_t shared = std::min(ref.size(), allele.size());
  if (ref.size() + allele.size() > 2 && !(is_sequence(ref) && is_sequence(allele))) return;
  const std::string_view ref_tail = ref.substr(ref.size() - shared);
  const std::string_view tail = allele.substr(allele.size() - shared);
  std::size_t mismatches = 0;
  for (std::size_t at = 0; at < shared; ++at) mismatches += differ(ref_tail[at], tail[at]);
  std::size_t fewest = mismatches;
  for (std::size_t at = 0; at < shared && ref.size() != allele.size(); ++at) {
    mismatches = mismatches + differ(ref[at], allele[at]) - differ(ref_tail[at], tail[at]);
    // By convention a gap follows the first base, and is otherwise as far left as it can be.
    if (mismatches < fewest || (mismatches == fewest && at == 0)) {
      fewest = mismatches;
      gap_ = at + 1;
    }
  }
  const std::size_t most = ref.size() == allele.size()
                               ? std::max(kMostInShortAllele, shared / kBasesPerMismatch)
                               : kMostBesideGap;
  if (fewest > most) return;
  allele_ = allele;
  mismatches_ = fewest;
}

char AlignedAllele::base(std::size_t column) const {
  if (allele_.empty()) return 0;
  const std::size_t from_end = columns_ - column;
  if (column >= gap_ && from_end > allele_.size() - gap_) return 0;  // deleted
  const char letter = allele_[column < gap_ ? column : allele_.size() - from_end];
  return is_base(letter) ? letter : '\0';
}

}  // namespace driftfit::data
