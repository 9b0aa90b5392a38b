#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <vector>

#include "backend/context.hpp"

namespace driftfit::sfs {

/// Uninitialised elements that outlive an evaluation, since fresh pages cost more than using them.
template <class T>
struct Storage {
  std::shared_ptr<T[]> data;
  std::ptrdiff_t size = 0;
};

/// Lends a Storage to each evaluation that is running, until its pointer dies.
class StoragePool {
 public:
  std::shared_ptr<Storage<double>> borrow() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) idle_.push_back(std::make_unique<Storage<double>>());
    Storage<double>* const lent = idle_.back().release();
    idle_.pop_back();
    return {lent, [this](Storage<double>* storage) {
              const std::scoped_lock again(mutex_);
              idle_.emplace_back(storage);
            }};
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Storage<double>>> idle_;
};

/// Hands out the lowest free stretch of a Storage, so that freed tensors are reused while in cache.
template <class T>
class Arena {
 public:
  /// What a request of `size` may take.
  static constexpr std::ptrdiff_t padded(std::ptrdiff_t size) { return (size + 7) / 8 * 8 + 8; }

  Arena(const backend::Context& context, Storage<T>& storage, std::ptrdiff_t size) {
    if (storage.size < size + 8) {
      storage = {};
      storage = {context.allocate<T>(size + size / 8 + 8), size + size / 8 + 8};
    }
    begin_ = storage.data.get();
    end_ = begin_ + storage.size;
    if constexpr (std::is_same_v<T, double>) {
      while (reinterpret_cast<std::uintptr_t>(begin_) % 64 != 0) ++begin_;
    }
  }

  T* allocate(std::ptrdiff_t size) {
    T* start = begin_;
    auto next = taken_.begin();
    for (; next != taken_.end() && next->first - start < padded(size); ++next) start = next->second;
    if (end_ - start < padded(size)) throw std::logic_error("the arena is too small");
    taken_.emplace(next, start, start + padded(size));
    return start;
  }

  void release(const T* start) {
    std::erase_if(taken_, [&](const auto& stretch) { return stretch.first == start; });
  }

 private:
  T *begin_, *end_;
  std::vector<std::pair<T*, T*>> taken_;  // in ascending order
};

}  // namespace driftfit::sfs
