#include <algorithm>

#include "backend/cuda/launches.hpp"

namespace driftfit::backend::cuda {
namespace {

constexpr Index kMostScratch = (Index{1} << 30) / sizeof(Stages);

// A block for each column, unless the columns are so few and so large that all blocks do better to
// take them together, in spite of their slower barrier.
template <class Kernel>
Grid choose_grid(const MigrationJob& job, Index multiprocessors) {
  const Index wanted = Grid::covering(job.widest_degree).blocks;
  if (wanted > job.column_count) return {static_cast<int>(std::min(wanted, multiprocessors)), true};
  const Index fitting = std::max<Index>(1, kMostScratch / Kernel::scratch_size(job, {1}));
  return {static_cast<int>(std::min({job.column_count, 2 * multiprocessors, fitting}))};
}

template <class Kernel>
bool run(Workspace& workspace, const MigrationJob& job) {
  const Grid grid = choose_grid<Kernel>(job, workspace.queue().multiprocessors());
  const auto scratch = workspace.allocate<Stages>(grid.groups() * Kernel::scratch_size(job, grid));
  const auto flags = workspace.allocate<std::int32_t>(grid.groups());
  workspace.queue().launch(Kernel{job, scratch.get(), flags.get()}, grid);
  std::vector<std::int32_t> failed(grid.groups());
  workspace.download<std::int32_t>(failed, flags.get());
  return std::ranges::count(failed, 0) == grid.groups();
}

}  // namespace

bool migrate(Workspace& workspace, const MigrationJob& job) {
  return job.reading == MigrationJob::Reading::kAdjoint
             ? run<MigrationKernel<true>>(workspace, job)
             : run<MigrationKernel<false>>(workspace, job);
}

}  // namespace driftfit::backend::cuda
