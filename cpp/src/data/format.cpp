#include "driftfit/data/format.hpp"

#include <algorithm>
#include <array>

namespace driftfit::data {
namespace {

using std::string_view;
using Role = FormatField::Role;

/// One field, or two, that cover all of a call's reads.
struct ReadSet {
  string_view first;
  string_view second;
  bool by_allele;
};

// A field belongs to the first set of which FORMAT has all.
constexpr std::array kDepths{
    ReadSet{"DP", "DP", false},  ReadSet{"MIN_DP", "MIN_DP", false},
    ReadSet{"RD", "AD", false},  // VarScan
    ReadSet{"AD", "AD", true},   ReadSet{"LAD", "LAD", false},
    ReadSet{"ADF", "ADR", true}, ReadSet{"DP4", "DP4", false},
    ReadSet{"RO", "AO", false},  // freebayes
    ReadSet{"NR", "NR", false},  // Platypus
    ReadSet{"DPR", "DPR", true}, ReadSet{"SDP", "SDP", false},
};

}  // namespace

std::vector<FormatField> format_fields(std::span<const string_view> keys, bool lists_alt,
                                       bool keep_filtered, bool readings) {
  std::vector<FormatField> fields(keys.size());
  const auto unclaimed = [&](string_view key) -> FormatField* {
    const auto at = static_cast<std::size_t>(std::ranges::find(keys, key) - keys.begin());
    return at < keys.size() && fields[at].role == Role::kNone ? &fields[at] : nullptr;
  };
  const auto claim = [&](string_view key, FormatField meaning) {
    if (FormatField* field = unclaimed(key)) *field = meaning;
  };
  claim("GT", {.role = Role::kGenotype});
  claim("LEN", {.role = Role::kBlockLength});
  if (!keep_filtered) claim("FT", {.role = Role::kFilter});

  std::uint16_t set = 1;
  for (const auto& [first, second, by_allele] : kDepths) {
    if (unclaimed(first) == nullptr || unclaimed(second) == nullptr) continue;
    // With no ALT a lone value is REF's, which matters only if there is no other depth.
    const FormatField meaning{Role::kReads, set, by_allele && (lists_alt || set > 1)};
    claim(first, meaning);
    claim(second, meaning);
    set *= 2;
  }
  // With no depth, flat likelihoods stand in; and with none of those, a quality of 0.
  for (const string_view key : {"PL", "LPL", "GL", "GP", "GQ"}) {
    if (set > 1 || unclaimed(key) == nullptr) continue;
    claim(key, {Role::kReads, set, key != "GQ", key == "GL" || key == "GP"});
    set *= 2;
  }
  const auto index = [&](string_view key) { return std::ranges::find(keys, key) - keys.begin(); };
  for (const auto& [key, phred] : {std::pair("AD", 0.0), {"PL", 1.0}, {"GL", -10.0}}) {
    const bool alt_only = phred == 0 && index("RD") < std::ssize(keys);
    if (!readings || alt_only || index(key) == std::ssize(keys)) continue;
    fields[index(key)].reading = phred;
    break;
  }
  while (!fields.empty() && fields.back().role == Role::kNone && !fields.back().reading)
    fields.pop_back();
  return fields;
}

}  // namespace driftfit::data
