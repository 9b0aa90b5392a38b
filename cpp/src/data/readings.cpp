#include "driftfit/data/readings.hpp"

#include <numeric>

#include "driftfit/errors.hpp"

namespace driftfit::data {
namespace {

constexpr int kNoCall = 3;

// An allele is plain with five good reads in one individual, or with so many copies called.
constexpr int kPlainSupport = 33, kPlainCopies = 8;

struct Meaning {
  std::int8_t call;
  std::array<std::uint8_t, 2> support;
};

const Meaning& meaning_of(Reading reading) {
  static constexpr auto kTable = [] {
    std::array<Meaning, kReadings> table{};
    for (int i = 0; i < kReadings; ++i) {
      const auto [ref, alt] = support_of(i);
      const auto held = [](int bits) {
        return static_cast<std::uint8_t>(std::clamp(bits, 0, kMostSupport));
      };
      const int call = alt > 0 ? (ref > 0 ? 1 : 2) : (ref > 0 ? 0 : kNoCall);
      table[i] = {static_cast<std::int8_t>(call), {held(ref), held(alt)}};
    }
    return table;
  }();
  return kTable[reading % kReadings];
}

std::size_t width_of(std::span<const Reading> readings, std::span<const int> members) {
  const int width = std::reduce(members.begin(), members.end());
  if (width <= 0 || std::ranges::min(members) < 0 || readings.size() % width != 0)
    throw InputError("the readings do not fit their groups");
  return width;
}

int frequency_class(int copies, int chromosomes) {
  constexpr std::array kEdges{0.0, 0.05, 0.15, 0.35, 0.65, 0.85, 0.95, 1 - 1e-9};
  if (chromosomes <= 0) return kFrequencyClasses - 1;
  return static_cast<int>(
      std::ranges::count_if(kEdges, [&](double edge) { return copies > edge * chromosomes; }));
}

}  // namespace

Recalled::Recalled(std::span<const Reading> readings, std::span<const int> members) {
  const std::size_t cells = readings.size() / width_of(readings, members) * members.size();
  diploids.resize(3 * cells);
  support.resize(2 * cells);
  const Reading* reading = readings.data();
  for (std::size_t cell = 0, group = 0; cell < cells; ++cell) {
    std::uint64_t calls = 0;  // 21 bits for each; a missing call's bit falls off the end
    std::uint8_t ref = 0, alt = 0;
    for (const Reading* const end = reading + members[group]; reading < end; ++reading) {
      const Meaning& meaning = meaning_of(*reading);
      calls += std::uint64_t{1} << (21 * meaning.call);
      ref = std::max(ref, meaning.support[0]);
      alt = std::max(alt, meaning.support[1]);
    }
    for (int call = 0; call < 3; ++call)
      diploids[3 * cell + call] = (calls >> (21 * call)) % (1 << 21);
    support[2 * cell] = ref;
    support[2 * cell + 1] = alt;
    group = group + 1 == members.size() ? 0 : group + 1;
  }
}

void count_readings(std::span<const Reading> readings, std::span<const int> members,
                    std::span<double> counts) {
  const std::size_t width = width_of(readings, members);
  if (counts.size() != members.size() * kFrequencyClasses * kReadings)
    throw InputError("the counts do not fit their groups");
  const Recalled recalled(readings, members);
  const auto plain = [](const Meaning& meaning, int allele) {
    return meaning.support[allele] >= kPlainSupport ? 1 : 0;
  };
  for (std::size_t row = 0; row < readings.size() / width; ++row) {
    const std::int32_t* const calls = &recalled.diploids[3 * row * members.size()];
    std::array<int, 2> copies{}, carriers{};
    for (std::size_t i = 0; i < 3 * members.size(); i += 3) {
      copies[0] += 2 * calls[i] + calls[i + 1];
      copies[1] += 2 * calls[i + 2] + calls[i + 1];
    }
    const Reading* reading = &readings[row * width];
    for (const Reading own : std::span(reading, width)) {
      for (const int allele : {0, 1}) carriers[allele] += plain(meaning_of(own), allele);
    }
    for (std::size_t group = 0; group < members.size(); ++group) {
      const std::int32_t* const own = calls + 3 * group;
      std::array<double*, 3> by_call{};
      for (int call = 0; call < 3; ++call) {
        const int others =
            frequency_class(own[1] + 2 * own[2] - call, 2 * (own[0] + own[1] + own[2] - 1));
        by_call[call] = &counts[(group * kFrequencyClasses + others) * kReadings];
      }
      for (const Reading* const end = reading + members[group]; reading < end; ++reading) {
        const Meaning& meaning = meaning_of(*reading);
        const auto shown = [&](int allele, int own_copies) {
          return (carriers[allele] > plain(meaning, allele)) |
                 (copies[allele] - own_copies >= kPlainCopies);
        };
        if (meaning.call == kNoCall) continue;
        by_call[meaning.call][*reading % kReadings] +=
            shown(0, 2 - meaning.call) & shown(1, meaning.call);
      }
    }
  }
}

}  // namespace driftfit::data
