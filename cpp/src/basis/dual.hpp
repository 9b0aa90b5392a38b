// Dual numbers: a value with its derivative in one parameter.
#pragma once

#include <cmath>
#include <concepts>
#include <limits>

namespace driftfit::sfs {

template <class T>
struct Dual {
  T value{};
  T slope{};

  Dual() = default;
  Dual(const T& value, const T& slope) : value(value), slope(slope) {}
  template <std::convertible_to<T> U>
  Dual(const U& constant) : value(constant), slope(0) {}

  friend Dual operator-(const Dual& a) { return {-a.value, -a.slope}; }
  friend Dual operator+(const Dual& a, const Dual& b) {
    return {a.value + b.value, a.slope + b.slope};
  }
  friend Dual operator-(const Dual& a, const Dual& b) {
    return {a.value - b.value, a.slope - b.slope};
  }
  friend Dual operator*(const Dual& a, const Dual& b) {
    return {a.value * b.value, a.slope * b.value + a.value * b.slope};
  }
  friend Dual operator/(const Dual& a, const Dual& b) {
    const T ratio = a.value / b.value;
    return {ratio, (a.slope - ratio * b.slope) / b.value};
  }
  [[nodiscard]] Dual times(const T& constant) const { return {value * constant, slope * constant}; }
  Dual& operator+=(const Dual& other) { return *this = *this + other; }
  Dual& operator*=(const Dual& other) { return *this = *this * other; }
};

/// Times, sizes and proportions need only double: rounding them gives the exact spectrum of a
/// model that differs in the last digit.
using Number = Dual<double>;

template <class T>
Dual<T> widen(const Number& number) {
  return {T(number.value), T(number.slope)};
}

template <class T>
Dual<T> exponential(const Dual<T>& x) {
  using std::exp;
  const T value = exp(x.value);
  return {value, value * x.slope};
}

inline Number logarithm(const Number& x) { return {std::log(x.value), x.slope / x.value}; }

/// (exp(x) - 1) / x, also near 0.
template <class T>
Dual<T> exprel(const Dual<T>& x) {
  using std::abs;
  if (abs(x.value) > 0.25) return (exponential(x) - 1) / x;
  T value = 1, slope = 0, term = 1;
  for (int k = 2; abs(term) > std::numeric_limits<T>::epsilon(); ++k) {
    term *= T(1) / k;
    slope += term * (k - 1);
    term *= x.value;
    value += term;
  }
  return {value, slope * x.slope};
}

}  // namespace driftfit::sfs
