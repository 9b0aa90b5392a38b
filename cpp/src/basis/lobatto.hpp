// Polynomials as their values at Gauss-Lobatto nodes, where a product is taken node by node.
//
// A rule of n + 1 nodes has the ends and the roots of P_n'. It integrates P_j P_k exactly unless
// j = k = n, where it gives 1/n for 1/(2n + 1). That yields Legendre coefficients, and the
// coefficient of b_k is the sum of those of P_k, P_{k+2}, ... Modes 0 and 1 are read off the ends.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <numbers>
#include <vector>

#include "basis/legendre.hpp"
#include "basis/modes.hpp"

namespace driftfit::sfs {

/// Gauss-Lobatto nodes on [0, 1], from 0 upwards, and weights that sum to 1.
template <class T>
struct Lobatto {
  std::vector<T> nodes, weights;

  explicit Lobatto(int count) : nodes(count), weights(count) {
    const int n = count - 1;
    Legendre<T> polynomials(n);
    for (int q = 0; 2 * q <= n; ++q) {
      T y = -std::cos(std::numbers::pi * q / n), legendre = 0;
      for (bool settled = false, done = false; !done;) {  // Newton's method
        const std::vector<T>& values = polynomials.at(y);
        legendre = values[n];
        const T step = (y * legendre - values[n - 1]) / (legendre * count);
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
struct NodalBasis {
  std::vector<T> nodes, weights;
  std::vector<T> values;      ///< [k][q]: b_k at node q
  std::vector<T> projection;  ///< [k][q]: the weight of node q in the coefficient of b_k

  explicit NodalBasis(int count) : values(count * count), projection(count * count) {
    using W = Careful<T>;
    const Lobatto<W> rule(count);
    nodes.assign(rule.nodes.begin(), rule.nodes.end());
    weights.assign(rule.weights.begin(), rule.weights.end());
    Legendre<W> polynomials(count - 1);
    for (int q = 0; q < count; ++q) {
      const std::vector<W>& legendre = polynomials.at(2 * rule.nodes[q] - 1);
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

  static std::shared_ptr<const NodalBasis> of(int count) {
    constexpr double kMostCachedBytes = 1e8;
    static std::mutex mutex;
    static std::map<int, std::shared_ptr<const NodalBasis>> cache;
    static double bytes = 0;
    const std::scoped_lock lock(mutex);
    if (const auto found = cache.find(count); found != cache.end()) return found->second;
    if (bytes > kMostCachedBytes) {
      cache.clear();
      bytes = 0;
    }
    bytes += 2.0 * count * count * sizeof(T);
    return cache[count] = std::make_shared<const NodalBasis>(count);
  }
};

}  // namespace driftfit::sfs
