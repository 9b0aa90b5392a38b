// The primitives that take arrays on the host, on whichever device is asked for.
#pragma once

#include "backend/kernels.hpp"
#include "driftfit/execution.hpp"

namespace driftfit::backend {

void chain_logliks(Device device, const ChainBatch& batch);
void spectral_products(Device device, const SpectralBatch& batch);

}  // namespace driftfit::backend
