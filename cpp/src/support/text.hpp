#pragma once

#include <iomanip>
#include <sstream>
#include <string>

namespace driftfit {

/// Its arguments, written one after another.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  out.precision(10);
  (out << ... << parts);
  return out.str();
}

/// Throws a Failure with the message unless the rule holds.
template <class Failure, class... Parts>
void require(bool rule, const Parts&... message) {
  if (!rule) [[unlikely]]
    throw Failure(text(message...));
}

/// A number to three significant digits.
inline std::string roughly(double value) { return text(std::setprecision(3), value); }

}  // namespace driftfit
