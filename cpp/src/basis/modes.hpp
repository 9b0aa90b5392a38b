// The eigenbasis of drift. With x the allele's frequency and P_k the Legendre polynomials,
//
//     b_0 = 1,   b_1 = x,   b_k = P_k(2x - 1) - P_{k-2}(2x - 1).
//
// For k > 1, b_k is a multiple of x(1 - x) P'_{k-1}(2x - 1), and so by Legendre's equation
// x(1 - x) b_k'' = -k(k - 1) b_k. Drift in a deme of N diploids has the generator
// x(1 - x)/4N d^2/dx^2, so mode k decays at the rate k(k - 1)/4N, whatever the sample size.
//
// All modes but mode 0 vanish at x = 0. So index 0 on an axis means "the allele is absent there".
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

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

}  // namespace driftfit::sfs
