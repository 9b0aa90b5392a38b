// The precision ladder: the scalars that a computation climbs when cancellation defeats double.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace driftfit {

enum class Precision : std::uint8_t { kDouble, kDoubleDouble, kDigits128, kDigits512 };

inline constexpr std::array kLadder{Precision::kDouble, Precision::kDoubleDouble,
                                    Precision::kDigits128, Precision::kDigits512};

/// The decimal digits that one operation keeps.
constexpr int digits(Precision precision) {
  constexpr std::array kDigits{16, 31, 128, 512};
  return kDigits.at(static_cast<std::size_t>(precision));
}

/// The cheapest rung with at least this many digits, if there is one.
constexpr std::optional<Precision> precision_for(double needed_digits) {
  for (const Precision rung : kLadder) {
    if (digits(rung) >= needed_digits) return rung;
  }
  return std::nullopt;
}

}  // namespace driftfit
