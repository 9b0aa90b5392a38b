#include "backend/site.hpp"

#include <atomic>

#include "support/parallel.hpp"

namespace driftfit::backend {

bool Site::migrate(const MigrationJob& job) const {
  if (!on_host()) {
    execution_.check_interrupt();
    return cuda::migrate(*workspace_, job);
  }
  std::vector<std::unique_ptr<Stages[]>> scratch(execution_.threads);
  const std::function<void()> silent;
  std::atomic<bool> converged = true;
  parallel_for(job.column_count, execution_.threads, [&](std::size_t column, int worker) {
    if (!converged) return;
    if (!scratch[worker]) scratch[worker] = make_large_array<Stages>(MigrationScratch::size(job));
    const std::function<void()>& poll = worker == 0 ? execution_.poll : silent;
    if (!kernels().migrate(job, static_cast<Index>(column), scratch[worker].get(), poll)) {
      converged = false;
    }
  });
  return converged;
}

}  // namespace driftfit::backend
