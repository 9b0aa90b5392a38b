// What the fields of a record's FORMAT say about a call, in VCF and BCF alike.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace driftfit::data {

struct FormatField {
  enum class Role : std::uint8_t {
    kNone,
    kGenotype,
    kReads,        // all zero if there are none: a depth, or likelihoods
    kFilter,       // FT
    kBlockLength,  // LEN
  };

  Role role = Role::kNone;
  /// For kReads: a bit that is shared by the fields that together cover all reads, like RO and AO.
  std::uint16_t set = 0;
  /// For kReads: a lone value says nothing, as it may count the reads of ALT only.
  bool needs_list = false;
  /// For kReads: likelihoods that need not peak at 0, and so are merely equal if there are none.
  bool unscaled = false;
  /// If readings come from this field: the phred units in one of its own, or 0 for depths.
  std::optional<double> reading{};
};

/// The meaning of each of `keys`, up to the last that has one.
std::vector<FormatField> format_fields(std::span<const std::string_view> keys, bool lists_alt,
                                       bool keep_filtered, bool readings);

/// Whether a call has no reads: some set of fields holds a zero, and nothing but zeros and dots.
struct ReadEvidence {
  std::uint16_t zero = 0;
  std::uint16_t more = 0;

  [[nodiscard]] bool unread() const { return (zero & ~more) != 0; }
};

/// For FILTER and FT.
constexpr bool fails(std::string_view filter) {
  return !filter.empty() && filter != "PASS" && filter != ".";
}

}  // namespace driftfit::data
