#pragma once

#include <cstddef>
#include <functional>

namespace driftfit {

/// Runs body(task, worker) for each task below `tasks`, on at most `threads` threads.
///
/// `worker` is below `threads`, and no two running tasks share one, so it can index scratch
/// space. Worker 0 is the calling thread. The first exception stops the remaining tasks and is
/// rethrown. A call made while the pool is busy runs on the calling thread alone.
void parallel_for(std::size_t tasks, int threads,
                  const std::function<void(std::size_t task, int worker)>& body);

}  // namespace driftfit
