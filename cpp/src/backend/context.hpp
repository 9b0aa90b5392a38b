// Where an evaluation's tensors lie, and its primitives run: the CPU, or a device. Pointers that it
// gives out may be offset and passed back to it, but not followed.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "backend/cuda/launches.hpp"
#include "backend/sliced.hpp"
#include "support/memory.hpp"

namespace driftfit::backend {

/// On a device, every T must be trivially copyable, and only double can be contracted.
class Context {
 public:
  /// It must outlive the memory that it gives out.
  Context(Device device, const Execution& execution)
      : workspace_(device == Device::kCpu ? nullptr : cuda::Workspace::borrow(device)),
        execution_(execution) {}

  [[nodiscard]] bool on_host() const { return !workspace_; }

  /// Uninitialised.
  template <class T>
  [[nodiscard]] std::shared_ptr<T[]> allocate(Index count) const {
    if (on_host()) return make_large_array<T>(count);
    auto buffer = workspace_->allocate<T>(count);
    return {buffer.release(), buffer.get_deleter()};
  }

  /// Moves a table to the context.
  template <class T>
  [[nodiscard]] std::shared_ptr<const T> adopt(std::vector<T> table) const {
    if (!on_host()) return workspace_->copy_of<T>(table);
    const auto owner = std::make_shared<std::vector<T>>(std::move(table));
    return {owner, owner->data()};
  }

  /// `host` itself, or a copy that stays on the device for later evaluations. It must not change
  /// while the context lives.
  template <class T>
  [[nodiscard]] const T* resident(const T* host, Index count) const {
    return on_host() ? host : workspace_->resident(std::span(host, count));
  }

  template <class T>
  void zero(T* memory, Index count) const {
    if (on_host()) {
      std::fill_n(memory, count, T(0));
    } else if (count > 0) {
      workspace_->queue().zero(memory, count * sizeof(T));
    }
  }

  /// Calls fill(span) on the host, for the numbers that `memory` is to hold.
  template <class T, class Fill>
  void write(T* memory, Index count, const Fill& fill) const {
    if (on_host()) return fill(std::span(memory, count));
    std::vector<T> staged(count);
    fill(std::span(staged));
    workspace_->upload<T>(memory, staged);
  }

  /// The numbers on the host: `memory` itself, or a copy in `staged`.
  template <class T>
  const T* read(const T* memory, Index count, std::vector<T>& staged) const {
    if (on_host()) return memory;
    staged.resize(count);
    workspace_->download<T>(staged, memory);
    return staged.data();
  }

  /// The nest writes into the first `out_size` elements.
  template <class T>
  void contract(const Contraction<T>& contraction, Index out_size) const {
    if constexpr (std::is_same_v<T, double>) {
      if (!on_host()) return cuda::contract(*workspace_, contraction);
    }
    backend::contract(contraction, out_size, execution_);
  }

  /// Returns false if the equations do not converge.
  [[nodiscard]] bool migrate(const migration::System& system) const;

 private:
  std::shared_ptr<cuda::Workspace> workspace_;
  const Execution& execution_;
};

}  // namespace driftfit::backend
