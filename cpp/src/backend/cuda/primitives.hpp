// The primitives of backend/kernels.hpp on a device. Each lays out a launch and queues it.
#pragma once

#include "backend/cuda/workspace.hpp"

namespace driftfit::backend::cuda {

/// The operands are on the device, and the nest's tables on the host.
void contract(Workspace& workspace, const Contraction<double>& job);

/// These two take and fill arrays on the host.
void chain_logliks(Device device, const ChainBatch& batch);
void spectral_products(Device device, const SpectralBatch& batch);

}  // namespace driftfit::backend::cuda
