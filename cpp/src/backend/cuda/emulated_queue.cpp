#include <cstdlib>
#include <cstring>
#include <iterator>
#include <stdexcept>

#include "backend/cuda/queue.hpp"
#include "support/text.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace driftfit::backend::cuda {

/// Under AddressSanitizer the host can touch the device's memory only while one of these lives.
class EmulatedQueue::Access {
 public:
  explicit Access(const EmulatedQueue& queue) : queue_(queue) { allow(true); }
  Access(const Access&) = delete;
  Access& operator=(const Access&) = delete;
  ~Access() { allow(false); }

 private:
  void allow([[maybe_unused]] bool allowed) const {
    for ([[maybe_unused]] const auto& [start, bytes] : queue_.allocations_) {
#ifdef __SANITIZE_ADDRESS__
      (allowed ? __asan_unpoison_memory_region : __asan_poison_memory_region)(start, bytes);
#endif
    }
  }

  const EmulatedQueue& queue_;
};

void* EmulatedQueue::allocate(std::size_t bytes) {
  constexpr std::size_t kAlignment = 256;  // as CUDA's
  void* memory = nullptr;
  if (posix_memalign(&memory, kAlignment, bytes) != 0) return nullptr;
  const Access access(*this);
  std::memset(memory, 0xFF, bytes);  // NaN, or an index of -1
  allocations_[static_cast<char*>(memory)] = bytes;
  return memory;
}

void EmulatedQueue::release(void* memory) noexcept {
  const Access access(*this);
  allocations_.erase(static_cast<char*>(memory));
  std::free(memory);
}

void EmulatedQueue::upload(void* to, const void* from, std::size_t bytes) {
  check_inside(to, bytes);
  const Access access(*this);
  std::memcpy(to, from, bytes);
}

void EmulatedQueue::download(void* to, const void* from, std::size_t bytes) {
  check_inside(from, bytes);
  const Access access(*this);
  std::memcpy(to, from, bytes);
}

void EmulatedQueue::zero(void* memory, std::size_t bytes) {
  check_inside(memory, bytes);
  const Access access(*this);
  std::memset(memory, 0, bytes);
}

void EmulatedQueue::launch(const Kernel& kernel, LaunchShape shape) {
  require<std::logic_error>(
      shape.blocks > 0 && (!shape.joined || shape.blocks <= multiprocessors()),
      "a GPU would refuse a grid of ", shape.blocks, " blocks");
  const Access access(*this);
  for (int i = 0; i < shape.groups(); ++i) {
    const Threads threads{shape, backwards_ ? shape.groups() - 1 - i : i, backwards_};
    std::visit([&](const auto& chosen) { chosen(threads); }, kernel);
  }
}

void EmulatedQueue::check_inside(const void* memory, std::size_t bytes) const {
  const auto* const start = static_cast<const char*>(memory);
  const auto owner = std::make_reverse_iterator(allocations_.upper_bound(start));
  require<std::logic_error>(
      owner != allocations_.rend() && start + bytes <= owner->first + owner->second,
      "a copy or fill lies outside the device's memory");
}

}  // namespace driftfit::backend::cuda
