// The CPU's kernels. Everything in this folder is compiled once for each instruction set.
#pragma once

#include "backend/kernels.hpp"

namespace driftfit::backend::cpu {

void multiply(const Product<double>& product);

}  // namespace driftfit::backend::cpu
