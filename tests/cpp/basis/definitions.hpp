// The basis, straight from its definition.
#pragma once

#include <cmath>
#include <utility>
#include <vector>

namespace driftfit::sfs {

inline double choose(int n, int k) {
  double ways = 1;
  for (int i = 0; i < k; ++i) ways = ways * (n - i) / (i + 1);
  return ways;
}

inline double legendre(int k, double y) {
  double current = 1, previous = 0;
  for (int j = 0; j < k; ++j)
    previous = std::exchange(current, ((2 * j + 1) * y * current - j * previous) / (j + 1));
  return current;
}

inline double mode(int k, double x) {
  return k < 2 ? std::pow(x, k) : legendre(k, 2 * x - 1) - legendre(k - 2, 2 * x - 1);
}

inline double series(const std::vector<double>& coefficients, double x) {
  double total = 0;
  for (int k = 0; const double coefficient : coefficients) total += coefficient * mode(k++, x);
  return total;
}

}  // namespace driftfit::sfs
