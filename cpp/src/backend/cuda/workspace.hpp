// A queue with the memory that it keeps between jobs. Each concurrent job borrows its own, so the
// starts of a fit, or the rows of a batch, run side by side on the device.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <tuple>
#include <vector>

#include "backend/cuda/queue.hpp"
#include "driftfit/execution.hpp"

namespace driftfit::backend::cuda {

class Workspace;

struct Recycle {
  Workspace* workspace;
  std::size_t bytes;
  void operator()(void* memory) const;
};

/// Memory on the device. It may be dropped as soon as the work that uses it is in the queue.
template <class T>
using Buffer = std::unique_ptr<T, Recycle>;

class Workspace {
 public:
  using Indices = std::span<const std::int32_t>;

  /// Lends one until the pointer dies, which must be after its buffers.
  static std::shared_ptr<Workspace> borrow(Device device);

  /// Makes `borrow` take its queues for `device` from `open`. For tests.
  static void use_queues(Device device, std::function<std::unique_ptr<Queue>()> open);

  explicit Workspace(std::unique_ptr<Queue> queue) : queue_(std::move(queue)) {}
  ~Workspace();

  [[nodiscard]] Queue& queue() const { return *queue_; }

  /// Uninitialised. Throws DeviceError if the device is full.
  template <class T>
  Buffer<T> allocate(std::size_t count) {
    Buffer<void> raw = allocate_bytes(count * sizeof(T));
    return {static_cast<T*>(raw.release()), raw.get_deleter()};
  }

  template <class T>
  Buffer<T> copy_of(std::span<const T> host) {
    Buffer<T> buffer = allocate<T>(host.size());
    upload(buffer.get(), host);
    return buffer;
  }

  template <class T>
  void upload(T* device, std::span<const T> host) {
    if (!host.empty()) queue_->upload(device, host.data(), host.size_bytes());
  }

  template <class T>
  void download(std::span<T> host, const T* device) {
    if (!host.empty()) queue_->download(host.data(), device, host.size_bytes());
  }

  /// A copy that stays on the device for later loans. `host` must not change during this one.
  template <class T>
  const T* resident(std::span<const T> host) {
    return reinterpret_cast<const T*>(find_resident(std::as_bytes(host), nullptr).data());
  }

  /// The same for what `derive` makes of `host`.
  using Derive = std::vector<std::int32_t> (*)(Indices);
  Indices resident(Indices host, Derive derive);

 private:
  friend Recycle;
  using Bytes = std::span<const std::byte>;

  // An address can come to hold other numbers, so each loan compares them once with `source`.
  struct Resident {
    std::vector<std::byte> source;
    Buffer<std::byte> copy;
    std::size_t bytes = 0;
    long checked_in_loan = 0;
  };

  Buffer<void> allocate_bytes(std::size_t bytes);
  Bytes find_resident(Bytes host, Derive derive);
  void release_idle();
  void begin_loan();

  std::unique_ptr<Queue> queue_;
  std::multimap<std::size_t, void*> idle_;
  std::map<std::tuple<const void*, std::size_t, const void*>, Resident> residents_;
  long loan_ = 0;
};

}  // namespace driftfit::backend::cuda
