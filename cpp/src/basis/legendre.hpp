#pragma once

#include <vector>

namespace driftfit {

/// The Legendre polynomials up to one degree, by Bonnet's recurrence.
template <class T>
class Legendre {
 public:
  explicit Legendre(int degree) : ratios_(degree), values_(degree + 1, T(1)) {
    for (int k = 1; k < degree; ++k) ratios_[k] = T(k) / (k + 1);
  }

  /// Element k is P_k(y), until the next call.
  const std::vector<T>& at(const T& y) {
    values_[1] = y;
    for (std::size_t k = 1; k < ratios_.size(); ++k) {
      const T product = y * values_[k];
      values_[k + 1] = product + ratios_[k] * (product - values_[k - 1]);
    }
    return values_;
  }

 private:
  std::vector<T> ratios_, values_;
};

}  // namespace driftfit
