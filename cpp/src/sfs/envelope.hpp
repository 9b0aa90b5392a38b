// Bounds on how much each mode can matter, which decide the modes that are kept.
//
// With m lineages, the likelihood is a polynomial whose Bernstein coefficients lie in [0, 1]. That
// bounds its growth off the real line, and so its coefficients: about exp(-k^2 / 2m) for mode k.
// Drift then multiplies mode k by a known factor.
#pragma once

#include <vector>

namespace driftfit::sfs {

class Envelope {
 public:
  /// A constant: no lineages. Modes whose cost passes `limit` are dropped, here and from all that
  /// is derived from this envelope.
  explicit Envelope(double limit) : cost_{0}, limit_(limit) {}

  /// Modes 0 and 1 always stay.
  Envelope(std::vector<double> cost, double limit);

  static Envelope of_sample(int size, double limit);

  [[nodiscard]] int modes() const { return static_cast<int>(cost_.size()); }
  [[nodiscard]] double limit() const { return limit_; }

  /// Minus the logarithm of each mode's weight. It never falls as the mode rises.
  [[nodiscard]] const std::vector<double>& cost() const { return cost_; }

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
  std::vector<double> cost_;
  double limit_;
};

}  // namespace driftfit::sfs
