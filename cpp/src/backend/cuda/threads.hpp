// The only way in which a kernel meets its launch grid.
//
// A kernel is a sequence of phases, each ending in a barrier. The code between phases writes no
// memory and takes the same path in every thread. So the CPU can run the same source, one phase
// after another, and on a GPU no barrier is ever divergent.
#pragma once

#include "backend/contraction.hpp"
#include "support/portable.hpp"

#ifdef __CUDACC__
#include <cooperative_groups.h>
#endif

namespace driftfit::backend::cuda {

inline constexpr int kBlockThreads = 128;

struct LaunchShape {
  int blocks;
  bool joined = false;  ///< all blocks form one group; there may be one for each multiprocessor

  static LaunchShape covering(Index threads) {
    return {static_cast<int>((threads + kBlockThreads - 1) / kBlockThreads)};
  }
  [[nodiscard]] DRIFTFIT_PORTABLE int groups() const { return joined ? 1 : blocks; }
  [[nodiscard]] DRIFTFIT_PORTABLE int group_size() const {
    return joined ? blocks * kBlockThreads : kBlockThreads;
  }
};

/// Threads that share barriers: one block, or a joined grid.
struct Threads {
  LaunchShape shape;
  int group;
  bool backwards;  ///< the order in which a CPU takes the ranks; no result may depend on it

  /// Each thread runs body(its rank in the group), then waits for the others.
  template <class Body>
  DRIFTFIT_PORTABLE void phase(const Body& body) const {
#ifdef __CUDA_ARCH__
    body(static_cast<int>((shape.joined ? blockIdx.x * kBlockThreads : 0) + threadIdx.x));
    if (shape.joined) {
      cooperative_groups::this_grid().sync();
    } else {
      __syncthreads();
    }
#else
    const int size = shape.group_size();
    for (int i = 0; i < size; ++i) body(backwards ? size - 1 - i : i);
#endif
  }

  /// Runs body(i) for each i below `count`, in the grid that covers it.
  template <class Body>
  DRIFTFIT_PORTABLE void one_each(Index count, const Body& body) const {
    phase([&](int rank) {
      const Index i = Index{group} * kBlockThreads + rank;
      if (i < count) body(i);
    });
  }
};

}  // namespace driftfit::backend::cuda
