#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace driftfit {

using Index = std::ptrdiff_t;

/// Row numbers, or a table of other small integers.
using Rows = std::vector<std::int32_t>;

}  // namespace driftfit
