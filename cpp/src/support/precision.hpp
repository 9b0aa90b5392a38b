// The precision ladder: the scalars that a computation climbs when cancellation defeats double.
#pragma once

#include <array>
#include <cstdint>

namespace driftfit {

enum class Precision : std::uint8_t { kDouble, kDoubleDouble, kDigits128, kDigits512 };

/// The decimal digits that one operation keeps.
constexpr int digits(Precision precision) {
  constexpr std::array kDigits{16, 31, 128, 512};
  return kDigits.at(static_cast<std::size_t>(precision));
}

}  // namespace driftfit
