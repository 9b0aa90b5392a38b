#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace driftfit {

enum class Device : std::uint8_t {
  kCpu,
  kCuda,
  kEmulated,  ///< the CUDA kernels, run slowly on the CPU, for tests
};

/// From "cpu", "cuda" or "emulated".
Device device_named(std::string_view name);

/// Throws DeviceError unless the device is there, and solves small problems as the CPU does. The
/// library calls this before it uses a device; after the first success it returns at once.
void check_device(Device device);

/// How a computation may use the machine. Only the device changes a result, and only by rounding.
struct Execution {
  /// The most threads to use; 0 means every core that the process may run on.
  int threads = 0;

  /// Called now and then from the calling thread. Throw from it to abandon the computation.
  std::function<void()> poll{};

  /// Where spectra, scans and spectral exponentials are computed, when double precision is enough.
  Device device = Device::kCpu;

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
