#include "backend/context.hpp"

#include <atomic>

#include "support/parallel.hpp"

namespace driftfit::backend {

bool Context::migrate(const migration::System& system) const {
  if (!on_host()) {
    execution_.check_interrupt();
    return cuda::migrate(*workspace_, system);
  }
  std::vector<std::unique_ptr<migration::Stages[]>> scratch(execution_.threads);
  const std::function<void()> silent;
  std::atomic<bool> converged = true;
  parallel_for(system.column_count, execution_.threads, [&](std::size_t column, int worker) {
    if (!converged) return;
    if (!scratch[worker])
      scratch[worker] = make_large_array<migration::Stages>(migration::Scratch::size(system));
    const std::function<void()>& poll = worker == 0 ? execution_.poll : silent;
    if (!kernels().migrate(system, static_cast<Index>(column), scratch[worker].get(), poll)) {
      converged = false;
    }
  });
  return converged;
}

}  // namespace driftfit::backend
