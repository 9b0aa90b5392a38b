// How much each mode can matter, which decides the modes that are kept.
//
// The chance of a sample's counts is a polynomial in a deme's frequency. A mode's weight bounds
// that polynomial's coefficient, up to a slowly varying factor, and its attenuation is minus the
// logarithm of the weight. A mode is dropped when its attenuation passes the limit, -ln(cutoff).
//
// A sample of n. The polynomial's Bernstein coefficients are chances, and so lie in [0, 1]. Its
// k-th Legendre coefficient is their inner product with a Hahn polynomial. By that polynomial's
// norm, the coefficient is at most sqrt(2k + 1) weight_k, where
//
//     weight_k^2 = n (n - 1) ... (n - k + 1) / (n (n + 1) ... (n + k - 1)),  about exp(-k^2 / n).
//
// Drift. With clock the integral of 1 / N, attenuation_k grows by k(k - 1)/4 times the clock.
//
// A merger multiplies two polynomials, and modes i and j feed no mode above i + j. So
// attenuation_k is the least of attenuation_i + attenuation_j over i + j = k.
//
// A pulse puts share * y + a constant in place of x. A polynomial's j-th Legendre coefficient is
// its j-th derivative at some point, over j! C(2j, j). That derivative of P_k(2x - 1) is largest at
// the ends, where its size is j! C(k + j, 2j) C(2j, j). So mode k feeds mode j of y by at most
// share^j C(k + j, 2j); and as |P_k| <= 1, by at most 1, up to the same slowly varying factor.
#pragma once

#include <vector>

namespace driftfit::sfs {

class Envelope {
 public:
  /// A constant: no lineages. Modes whose attenuation passes `limit` are dropped, here and from all
  /// that is derived from this envelope.
  explicit Envelope(double limit) : attenuation_{0}, limit_(limit) {}

  /// Modes 0 and 1 always stay.
  Envelope(std::vector<double> attenuation, double limit);

  static Envelope of_sample(int size, double limit);

  [[nodiscard]] int modes() const { return static_cast<int>(attenuation_.size()); }
  [[nodiscard]] double limit() const { return limit_; }

  /// Minus the logarithm of each mode's weight. It never falls as the mode rises.
  [[nodiscard]] const std::vector<double>& attenuation() const { return attenuation_; }

  /// After drift, with `clock` the integral of 1 / N. Mode 2 stays, as all that is left of a
  /// polymorphic sample after a long time. With `relative`, weights are measured against its own.
  [[nodiscard]] Envelope damped(double clock, bool relative) const;

  /// For the lineages that move with probability `share`. With `differentiable`, it covers the
  /// derivative in that share too, which has one factor of it less.
  [[nodiscard]] Envelope thinned(double share, bool differentiable) const;

  /// For the product of two polynomials.
  [[nodiscard]] Envelope times(const Envelope& other) const;

  /// The tighter of two bounds on one polynomial.
  [[nodiscard]] Envelope within(const Envelope& other) const;

 private:
  std::vector<double> attenuation_;
  double limit_;
};

}  // namespace driftfit::sfs
