// Finds the SNPs inside a record's alleles, which callers pad, join and list beside indels.
//
// An allele is laid against REF with one gap, as long as their difference in length, where it
// leaves the fewest mismatches. Each base of REF is then a column, in which an allele has a base
// or none. An allele that needs many mismatches is a rearrangement, and has none anywhere.
#pragma once

#include <cstddef>
#include <string_view>

namespace driftfit::data {

class AlignedAllele {
 public:
  /// Neither may be empty.
  AlignedAllele(std::string_view ref, std::string_view allele);

  /// The base as written, or 0.
  [[nodiscard]] char base(std::size_t column) const;
  [[nodiscard]] bool has_substitutions() const { return mismatches_ > 0; }

 private:
  std::string_view allele_;  // empty if it has no base in any column
  std::size_t columns_;
  std::size_t gap_ = 0;  // the columns before it
  std::size_t mismatches_ = 0;
};

constexpr char upper(char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; }

/// Simulators write alleles as digits.
constexpr bool is_base(char c) {
  const char base = upper(c);
  return base == 'A' || base == 'C' || base == 'G' || base == 'T' || (c >= '0' && c <= '9');
}

}  // namespace driftfit::data
