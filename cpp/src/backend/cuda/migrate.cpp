#include <algorithm>

#include "backend/cuda/launches.hpp"

namespace driftfit::backend::cuda {
namespace {

constexpr Index kMostScratch = (Index{1} << 30) / sizeof(migration::Stages);

// A block for each column, unless the columns are so few and so large that all blocks do better to
// take them together, in spite of their slower barrier.
template <class Kernel>
LaunchShape choose_shape(const migration::System& system, Index multiprocessors) {
  const Index wanted = LaunchShape::covering(system.widest_degree).blocks;
  if (wanted > system.column_count)
    return {static_cast<int>(std::min(wanted, multiprocessors)), true};
  const Index fitting = std::max<Index>(1, kMostScratch / Kernel::scratch_size(system, {1}));
  return {static_cast<int>(std::min({system.column_count, 2 * multiprocessors, fitting}))};
}

template <class Kernel>
bool run(Workspace& workspace, const migration::System& system) {
  const LaunchShape shape = choose_shape<Kernel>(system, workspace.queue().multiprocessors());
  const auto scratch =
      workspace.allocate<migration::Stages>(shape.groups() * Kernel::scratch_size(system, shape));
  const auto flags = workspace.allocate<std::int32_t>(shape.groups());
  workspace.queue().launch(Kernel{system, scratch.get(), flags.get()}, shape);
  std::vector<std::int32_t> failed(shape.groups());
  workspace.download<std::int32_t>(failed, flags.get());
  return std::ranges::count(failed, 0) == shape.groups();
}

}  // namespace

bool migrate(Workspace& workspace, const migration::System& system) {
  return system.reading == migration::System::Reading::kAdjoint
             ? run<MigrationKernel<true>>(workspace, system)
             : run<MigrationKernel<false>>(workspace, system);
}

}  // namespace driftfit::backend::cuda
