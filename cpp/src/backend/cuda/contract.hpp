#pragma once

#include "backend/cuda/workspace.hpp"

namespace driftfit::backend::cuda {

/// Queues a contraction whose operands are on the device. The nest's tables are on the host.
void contract(Workspace& workspace, const Contraction<double>& job);

}  // namespace driftfit::backend::cuda
