#pragma once

#include <sstream>
#include <string>

namespace driftfit {

/// The parts of an error message, joined.
template <class... Parts>
std::string message(const Parts&... parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

}  // namespace driftfit
