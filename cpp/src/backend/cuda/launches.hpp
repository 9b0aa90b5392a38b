// The primitives whose operands stay on the device. Each lays out a grid and queues its kernels.
#pragma once

#include "backend/cuda/workspace.hpp"

namespace driftfit::backend::cuda {

/// The nest's tables are on the host.
void contract(Workspace& workspace, const Contraction<double>& contraction);

/// Returns false if the equations do not converge.
bool migrate(Workspace& workspace, const migration::System& system);

}  // namespace driftfit::backend::cuda
