// What a pulse does to each mode. The frequency after it is a mixture of two before it, so the
// recurrence of `TimesX`, run on polynomials in one of them, expands each b_k of the mixture.
#pragma once

#include <algorithm>
#include <vector>

#include "basis/dual.hpp"
#include "basis/modes.hpp"

namespace driftfit::sfs {

/// Calls write(i, c) for each element i = [k][j][q] of a table, with c the coefficient of b_j(z)
/// in b_k(stay * z + move * nodes[q]), for k below `modes` and j below `kept`.
template <class T, class Write>
void substitution_table(const Dual<T>& stay, const Dual<T>& move, const std::vector<T>& nodes,
                        int modes, int kept, const Write& write) {
  const std::size_t count = nodes.size();
  std::vector<TimesX<T>> times_x;
  for (int k = 0; k <= modes + 1; ++k) times_x.emplace_back(k);
  // Coefficient j is held in row j + 1, so that both of its neighbours exist.
  std::vector<Dual<T>> current((modes + 3) * count), previous(current.size());
  std::fill_n(current.begin() + count, count, Dual<T>(1));
  for (int k = 0; k < modes; ++k) {
    for (std::size_t i = 0; i < kept * count; ++i) write(k * kept * count + i, current[count + i]);
    const T scale = 1 / times_x[k].up, back = times_x[k].down * scale;
    const Dual<T> scaled_move = move.times(scale);
    for (int j = 0; j <= std::min(k + 1, kept + modes - k - 3); ++j) {
      const Dual<T> below = j == 0 ? Dual<T>(0) : stay.times(times_x[j - 1].up * scale);
      const Dual<T> above = stay.times(times_x[j + 1].down * scale);
      const Dual<T> same = (stay.times(times_x[j].same) - times_x[k].same).times(scale);
      for (std::size_t q = 0, i = (j + 1) * count; q < count; ++q, ++i) {
        previous[i] = below * current[i - count] + above * current[i + count] +
                      (same + scaled_move.times(nodes[q])) * current[i] - previous[i].times(back);
      }
    }
    std::swap(previous, current);
  }
}

}  // namespace driftfit::sfs
