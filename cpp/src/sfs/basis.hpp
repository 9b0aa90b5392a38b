// The eigenbasis of drift. With P_k the Legendre polynomials,
//
//     b_0 = 1,   b_1 = x,   b_k = P_k(2x - 1) - P_{k-2}(2x - 1).
//
// In a deme of N diploids, mode k decays at the rate k(k - 1) / 4N whatever the sample size. Every
// mode but the first vanishes at x = 0, so index 0 on an axis means "the allele is absent there".
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <numbers>
#include <span>
#include <type_traits>
#include <vector>

#include "sfs/dual.hpp"

namespace driftfit::sfs {

/// The rate at which mode k decays, times the diploid size.
constexpr double decay(double k) { return k * (k - 1) / 4; }

/// b_k'(0): the rate at which new mutations feed mode k.
constexpr double influx(int k) { return k < 2 ? k : (k % 2 == 0 ? -2.0 : 2.0) * (2 * k - 1); }

/// The rate at which the network has mutations arise: so low that a second one never counts, and
/// a power of two, so that it scales exactly.
template <class T>
T mutation_rate() {
  using std::ldexp;
  constexpr bool kNarrow = std::numeric_limits<T>::max_exponent <= 1024;
  return ldexp(T(1), kNarrow ? -400 : -1400);
}

/// Derived counts past a sample's size n stand for sets of counts.
constexpr int some_derived(int n) { return n + 1; }
constexpr int any_derived(int n) { return n + 2; }

/// Tables that are built once get a few spare digits, where the machine has them.
template <class T>
using Careful = std::conditional_t<std::is_same_v<T, double>, long double, T>;

/// x b_k = up b_{k+1} + same b_k + down b_{k-1}.
template <class T>
struct TimesX {
  T up, same, down;

  explicit TimesX(int k)
      : up(k == 0 ? T(1) : T(k == 1 ? 1 : k + 1) / (4 * k + 2)),
        same(k < 2 ? k : 0.5),
        down(k < 2 ? T(0) : T(k - 2) / (4 * k - 6)) {}
};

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

/// Gauss-Lobatto nodes on [0, 1], from 0 upwards, and weights that sum to 1.
template <class T>
struct Lobatto {
  std::vector<T> nodes, weights;

  explicit Lobatto(int count) : nodes(count), weights(count) {
    const int n = count - 1;
    std::vector<T> ratio(count);
    for (int k = 1; k < n; ++k) ratio[k] = T(k) / (k + 1);
    for (int q = 0; 2 * q <= n; ++q) {
      T y = -std::cos(std::numbers::pi * q / n), legendre = 0;
      for (bool settled = false, done = false; !done;) {  // Newton's method
        T previous = 1;
        legendre = y;
        for (int k = 1; k < n; ++k) {
          const T product = y * legendre;
          previous = product + ratio[k] * (product - previous);
          std::swap(previous, legendre);
        }
        const T step = (y * legendre - previous) / (legendre * count);
        y -= step;
        done = settled;
        settled = step * step * count * count < std::numeric_limits<T>::epsilon();
      }
      nodes[q] = (1 + y) / 2;
      nodes[n - q] = (1 - y) / 2;
      weights[q] = weights[n - q] = 1 / (legendre * legendre * n * count);
    }
  }
};

/// The change between the first `count` modes and values at as many Lobatto nodes.
template <class T>
struct Grid {
  std::vector<T> nodes, weights;
  std::vector<T> values;      ///< [k][q]: b_k at node q
  std::vector<T> projection;  ///< [k][q]: the weight of node q in the coefficient of b_k

  explicit Grid(int count) : values(count * count), projection(count * count) {
    using W = Careful<T>;
    const Lobatto<W> rule(count);
    nodes.assign(rule.nodes.begin(), rule.nodes.end());
    weights.assign(rule.weights.begin(), rule.weights.end());
    std::vector<W> legendre(count), ratio(count);
    for (int k = 1; k < count; ++k) ratio[k] = W(k) / (k + 1);
    for (int q = 0; q < count; ++q) {
      const W y = 2 * rule.nodes[q] - 1;
      legendre[0] = 1;
      legendre[1] = y;
      for (int k = 1; k + 1 < count; ++k) {
        legendre[k + 1] = y * legendre[k] + ratio[k] * (y * legendre[k] - legendre[k - 1]);
      }
      W above = 0, other = 0;
      for (int k = count - 1; k >= 2; --k) {
        above += legendre[k] * rule.weights[q] * (k == count - 1 ? k : 2 * k + 1);
        projection[k * count + q] = static_cast<T>(above);
        values[k * count + q] = static_cast<T>(legendre[k] - legendre[k - 2]);
        std::swap(above, other);
      }
      values[q] = 1;
      values[count + q] = nodes[q];
    }
    projection[0] = 1;
    projection[count] = -1;
    projection[2 * count - 1] = 1;
  }

  static std::shared_ptr<const Grid> of(int count) {
    constexpr double kMostCachedBytes = 1e8;
    static std::mutex mutex;
    static std::map<int, std::shared_ptr<const Grid>> cache;
    static double bytes = 0;
    const std::scoped_lock lock(mutex);
    if (const auto found = cache.find(count); found != cache.end()) return found->second;
    if (bytes > kMostCachedBytes) {
      cache.clear();
      bytes = 0;
    }
    bytes += 2.0 * count * count * sizeof(T);
    return cache[count] = std::make_shared<const Grid>(count);
  }
};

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
