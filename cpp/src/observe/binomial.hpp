// The outcomes of chromosomes that are drawn independently and called without error.
#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "basis/modes.hpp"
#include "observe/outcome.hpp"

namespace driftfit::sfs {

/// Writes, for each row r, the first `modes` coefficients of C(n, d) x^d (1 - x)^(n - d), with
/// n = sizes[r] and d the count in codes[r]. Its Legendre coefficients follow Hahn's recurrence.
template <class T>
void binomial_table(std::span<const std::int32_t> sizes, std::span<const std::int32_t> codes,
                    int modes, T* out) {
  using W = Careful<T>;
  std::vector<W> forward(modes), backward(modes);
  for (std::size_t r = 0; r < sizes.size(); ++r, out += modes) {
    const Outcome outcome = Outcome::of(sizes[r], codes[r]);
    const int n = sizes[r], d = outcome.derived, count = std::min(modes, n + 1);
    if (r == 0 || n != sizes[r - 1]) {
      for (int k = 0; k < count; ++k) {
        forward[k] = W(2 * k + 3) / (W(k + 1) * (n + k + 2));
        backward[k] = forward[k] * (W(k) * (n - k + 1)) / (2 * k - 1);
      }
    }
    const int at_zero = d == 0 ? 1 : 0, at_one = d == n ? 1 : 0;
    std::fill_n(out, modes, T(0));
    out[0] = outcome.is_any() ? 1 : outcome.centred ? 0 : at_zero;
    if (outcome.is_any()) continue;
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
  }
}

}  // namespace driftfit::sfs
