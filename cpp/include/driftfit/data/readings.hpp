// What one individual's reads say about REF and the first ALT of a site.
//
// Its support for an allele is the number of bits by which the heterozygote is more likely than the
// homozygote that lacks that allele. Each read of the other allele takes one bit away, and each of
// its own adds eight, as at an error rate of 1/512. An allele with any support is called.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "driftfit/data/calls.hpp"

namespace driftfit::data {

/// Six bits for REF and six for ALT. They count reads or, above kLikelihoodReadings, support from
/// kLeastSupport up. 0 stands for no reads.
using Reading = std::uint16_t;

inline constexpr int kLikelihoodReadings = 1 << 12, kReadings = 2 * kLikelihoodReadings;
inline constexpr int kLeastSupport = -16, kMostSupport = kLeastSupport + 63;

inline Reading depth_reading(std::int64_t ref, std::int64_t alt) {
  if (const std::int64_t larger = std::max(ref, alt); larger > 63) {
    ref = (ref * 63 + larger / 2) / larger;
    alt = (alt * 63 + larger / 2) / larger;
  }
  return static_cast<Reading>(ref + 64 * alt);
}

/// From the phred-scaled likelihoods of 0/0, 0/1 and 1/1.
inline Reading likelihood_reading(double ref, double both, double alt) {
  constexpr double kBitsPerPhred = 0.33219;
  const auto code = [&](double lacking) {
    return static_cast<int>(
        std::clamp((lacking - both) * kBitsPerPhred + 0.5 - kLeastSupport, 0.0, 63.0));
  };
  if (std::isnan(ref - both + alt) || std::max(code(ref), code(alt)) <= -kLeastSupport) return 0;
  return static_cast<Reading>(kLikelihoodReadings + code(alt) + 64 * code(ref));
}

/// For a call that comes with no evidence, and so must be believed.
inline Reading certain_reading(Tally call) {
  return depth_reading(static_cast<std::uint16_t>(call) > 0 ? 30 : 0,
                       call >> kTallyBits > 0 ? 30 : 0);
}

/// For REF, then ALT.
constexpr std::array<int, 2> support_of(Reading reading) {
  const int ref = reading % 64, alt = reading / 64 % 64;
  if (reading >= kLikelihoodReadings) return {ref + kLeastSupport, alt + kLeastSupport};
  return {8 * ref - alt, 8 * alt - ref};
}

/// Calls from readings. A row has each group's individuals in turn; `members` counts them.
struct Recalled {
  std::vector<std::int32_t> diploids;  // rows x groups x 3: the calls with 0, 1 and 2 copies of ALT
  std::vector<std::int32_t> support;   // rows x groups x 2: the most that any individual has

  Recalled(std::span<const Reading> readings, std::span<const int> members);
};

/// Individuals are counted apart by their group's frequency of ALT among the others.
inline constexpr int kFrequencyClasses = 10;

/// Adds readings to `counts`, which is groups x kFrequencyClasses x kReadings. An individual counts
/// only where the others show both alleles plainly, so that its own reads did not choose the site.
void count_readings(std::span<const Reading> readings, std::span<const int> members,
                    std::span<double> counts);

}  // namespace driftfit::data
