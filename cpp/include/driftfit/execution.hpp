#pragma once

#include <functional>

namespace driftfit {

/// How a computation may use the machine. No setting here changes a result.
struct Execution {
  /// The most threads to use; 0 means every core that the process may run on.
  int threads = 0;

  /// Called now and then from the calling thread. Throw from it to abandon the computation.
  std::function<void()> poll;

  /// `threads`, with 0 resolved.
  [[nodiscard]] int thread_count() const;

  void check_interrupt() const {
    if (poll) poll();
  }
};

/// The name of the CPU kernels in use. The environment variable DRIFTFIT_ISA can choose slower
/// ones.
const char* instruction_set();

}  // namespace driftfit
