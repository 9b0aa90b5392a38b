// The CPU's kernels. Everything in this folder is compiled once for each instruction set.
#pragma once

#include "backend/kernels.hpp"

namespace driftfit::backend::cpu {

void contract(const Contraction<double>& contraction);
bool migrate(const migration::System& system, Index column, migration::Stages* scratch,
             const std::function<void()>& poll);
double weighted_logs(const double* weights, const double* values, Index count);
void multiply(const MatrixProduct& product);

}  // namespace driftfit::backend::cpu
