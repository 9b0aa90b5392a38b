// What the VCF and BCF scanners both know about fields.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace driftfit::data {

/// The INFO keys that give the ancestral allele, the preferred one first.
inline constexpr std::array<std::string_view, 3> kAncestralKeys{"AA", "AA_ensembl", "AA_chimp"};
inline constexpr std::int64_t kMaxPosition = std::int64_t{1} << 48;

}  // namespace driftfit::data
