// All that driftfit asks of a GPU. The CUDA module implements it, and so does an emulator, which
// lets every other line of the tier be tested without one.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <variant>

#include "backend/cuda/chain_kernel.hpp"
#include "backend/cuda/contract_kernels.hpp"
#include "backend/cuda/migration_kernel.hpp"

namespace driftfit::backend::cuda {

/// A kernel with its arguments, whose pointers all lead into the device's memory.
using Kernel = std::variant<ContractKernel, AddPartsKernel, ChainKernel, MigrationKernel<false>,
                            MigrationKernel<true>>;

/// Work is done in order. One thread at a time may use a queue. Failures throw DeviceError.
class Queue {
 public:
  Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  [[nodiscard]] virtual int multiprocessors() const = 0;

  /// Null if the device has too little memory.
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* memory) noexcept = 0;

  /// Both copies are complete on return.
  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;

  virtual void zero(void* memory, std::size_t bytes) = 0;
  virtual void launch(const Kernel& kernel, LaunchShape shape) = 0;
};

/// From the CUDA module, which is loaded on first use.
std::unique_ptr<Queue> open_gpu_queue();

/// Runs each launch's blocks and threads one after another, by default from the last to the first.
class EmulatedQueue : public Queue {
 public:
  explicit EmulatedQueue(bool backwards = true) : backwards_(backwards) {}

  [[nodiscard]] int multiprocessors() const override { return 4; }
  void* allocate(std::size_t bytes) override;
  void release(void* memory) noexcept override;
  void upload(void* to, const void* from, std::size_t bytes) override;
  void download(void* to, const void* from, std::size_t bytes) override;
  void zero(void* memory, std::size_t bytes) override;
  void launch(const Kernel& kernel, LaunchShape shape) override;

 private:
  class Access;

  void check_inside(const void* memory, std::size_t bytes) const;

  bool backwards_;
  std::map<const char*, std::size_t> allocations_;
};

}  // namespace driftfit::backend::cuda
