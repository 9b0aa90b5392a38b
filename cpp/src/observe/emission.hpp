// What a sample emits: the chance of its derived count, as a polynomial in its deme's frequency.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "basis/modes.hpp"

namespace driftfit::sfs {

/// Derived counts past a sample's size n stand for sets of counts.
constexpr int some_derived(int n) { return n + 1; }
constexpr int any_derived(int n) { return n + 2; }

/// Writes, for each row r, the first `modes` coefficients of C(n, d) x^d (1 - x)^(n - d), with
/// n = sizes[r] and d = derived[r]. Its Legendre coefficients follow Hahn's recurrence.
template <class T>
void sampling_table(std::span<const std::int32_t> sizes, std::span<const std::int32_t> derived,
                    int modes, T* out) {
  using W = Careful<T>;
  std::vector<W> forward(modes), backward(modes);
  for (std::size_t r = 0; r < sizes.size(); ++r, out += modes) {
    const int n = sizes[r], d = derived[r] > n ? 0 : derived[r], count = std::min(modes, n + 1);
    if (r == 0 || n != sizes[r - 1]) {
      for (int k = 0; k < count; ++k) {
        forward[k] = W(2 * k + 3) / (W(k + 1) * (n + k + 2));
        backward[k] = forward[k] * (W(k) * (n - k + 1)) / (2 * k - 1);
      }
    }
    const int at_zero = d == 0 ? 1 : 0, at_one = d == n ? 1 : 0;
    std::fill_n(out, modes, T(0));
    out[0] = at_zero;
    out[1] = at_one - at_zero;
    W remainder = W(at_one + at_zero) / 2, other = W(at_one - at_zero) / 2;
    W legendre = W(1) / (n + 1), previous = 0;
    for (int k = 0; k + 2 < count; ++k) {
      remainder -= legendre;
      out[k + 2] = static_cast<T>(remainder);
      std::swap(remainder, other);
      previous = forward[k] * (2 * d - n) * legendre - backward[k] * previous;
      std::swap(previous, legendre);
    }
    if (derived[r] <= n) continue;
    const bool some = derived[r] == some_derived(n);
    for (int k = 0; k < modes; ++k) out[k] = (k == 0 ? 1 : 0) - (some ? out[k] : T(0));
  }
}

}  // namespace driftfit::sfs
