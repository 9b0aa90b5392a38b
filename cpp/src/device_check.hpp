// The first use of a device solves small problems on it and on the CPU. Between them they
// launch every kernel, in each kind of grid.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "driftfit/execution.hpp"

namespace driftfit {

using Examples = std::vector<std::pair<std::string, std::vector<double>>>;

Examples solve_examples(Device device);

/// Throws DeviceError if an example differs.
void compare_with_cpu(Device device);

}  // namespace driftfit
