// Cuts a contraction into slices for the threads. The cuts depend on the nest alone, so the result
// is the same for any number of threads.
#pragma once

#include <type_traits>
#include <vector>

#include "backend/kernels.hpp"
#include "driftfit/execution.hpp"
#include "support/parallel.hpp"

namespace driftfit::backend {

struct Slicing {
  Index count = 1;
  int loop = -1;         ///< the loop that is cut, or -1 for the terms
  bool separate = true;  ///< no two slices write the same element

  /// `work` is in multiply-adds of double; the nest writes into the first `out_size` elements.
  Slicing(const Nest& nest, double work, Index out_size);

  /// Narrows the nest to one slice, and returns the slice's offset in each operand.
  std::array<Index, 3> narrow(Nest& nest, Index slice) const;
};

template <class T>
void contract_here(const Contraction<T>& contraction) {
  if constexpr (std::is_same_v<T, double>) {
    kernels().contract(contraction);
  } else {
    contract_plainly(contraction);
  }
}

template <class T>
void contract(const Contraction<T>& contraction, Index out_size, const Execution& execution) {
  constexpr double kCost = std::is_same_v<T, double> ? 1 : 16.0 * sizeof(T);
  const Slicing slicing(*contraction.nest, kCost * contraction.nest->work(), out_size);
  if (slicing.count == 1) return contract_here(contraction);

  // Slices that share elements each sum into a copy; the copies are then added in order.
  std::vector<T> copies(slicing.separate ? 0 : (slicing.count - 1) * out_size);
  parallel_for(slicing.count, execution.threads, [&](std::size_t slice, int worker) {
    if (worker == 0) execution.check_interrupt();
    Nest nest = *contraction.nest;
    const auto at = slicing.narrow(nest, static_cast<Index>(slice));
    T* const out =
        slicing.separate || slice == 0 ? contraction.out : &copies[(slice - 1) * out_size];
    contract_here<T>({out + at[kOut], contraction.left + at[kLeft], contraction.right + at[kRight],
                      &nest, contraction.accumulate});
  });
  for (std::size_t start = 0; start < copies.size(); start += out_size) {
    for (Index i = 0; i < out_size; ++i) contraction.out[i] += copies[start + i];
  }
}

}  // namespace driftfit::backend
