// Grids of frequencies, and what lives on them: rates, weights and sampling probabilities.
//
// The paper's grids move with Ne. The templates therefore also run on Perturbed numbers, whose
// imaginary part is kPerturbation times a derivative (the complex-step method, exact to rounding).
#pragma once

#include <algorithm>
#include <complex>
#include <vector>

#include "driftfit/selection/process.hpp"

namespace driftfit::selection {

using Perturbed = std::complex<double>;
inline constexpr double kPerturbation = 1e-60;

/// The paper's grid through the frequency `one_copy`.
std::vector<Perturbed> paper_grid(Grid grid, int states, Perturbed one_copy);

/// sin^2(i pi / 2 intervals): drift is equally fast between any two neighbours.
std::vector<double> sine_grid(int intervals);

/// Frequencies, with the logarithms that sampling probabilities need.
class Frequencies {
 public:
  explicit Frequencies(std::vector<double> values);

  [[nodiscard]] const std::vector<double>& values() const { return values_; }
  [[nodiscard]] std::size_t size() const { return values_.size(); }

  /// Multiplies out[i] by P(derived | size, frequency i).
  void multiply_by_binomial(int size, int derived, double* out) const;

 private:
  std::vector<double> values_, log_derived_, log_ancestral_;
};

double log_binomial_coefficient(int size, int derived);

/// How fast selection can move a log-odds, per generation, to within a factor of two.
inline double selection_speed(double s, double h) {
  return std::abs(s) * (1 + std::abs(1 - 2 * h));
}

/// P(later samples | x) has features no finer than a sample of `sharpness` chromosomes has. This
/// is the sharpness `duration` generations earlier: selection raises it and drift wears it down.
double earlier_sharpness(double sharpness, double duration, double inverse_2n, double speed);

/// A state's rates per generation are drift / (2 N) + s (selection + h dominance).
template <class T>
struct RateTerms {
  T drift, selection, dominance;

  [[nodiscard]] T at(double inverse_2n, double s, double h) const {
    return inverse_2n * drift + s * (selection + h * dominance);
  }
};

template <class T>
struct StateRates {
  RateTerms<T> birth, death;
};

/// Eqs. 10 and 11, split into their terms. The ends absorb.
template <class T>
std::vector<StateRates<T>> state_rates(const std::vector<T>& z) {
  std::vector<StateRates<T>> rates(z.size());
  for (std::size_t i = 1; i + 1 < z.size(); ++i) {
    const T below = z[i] - z[i - 1], above = z[i + 1] - z[i];
    const T spread = z[i] * (1.0 - z[i]) / (below + above);
    const T up = spread / above, down = spread / below, tilt = 1.0 - 2.0 * z[i];
    rates[i] = {{up, up * below * z[i], up * below * tilt},
                {down, -down * above * z[i], -down * above * tilt}};
  }
  return rates;
}

/// The trapezoid rule, which puts a uniform distribution on the grid.
template <class T>
std::vector<T> uniform_weights(const std::vector<T>& z) {
  std::vector<T> weights(z.size());
  for (std::size_t i = 0; i + 1 < z.size(); ++i) {
    weights[i] += (z[i + 1] - z[i]) / 2.0;
    weights[i + 1] += (z[i + 1] - z[i]) / 2.0;
  }
  return weights;
}

/// Weights that interpolate a function on the grid at x, by a polynomial through nearby states.
template <class T>
std::vector<T> point_weights(const std::vector<T>& z, T x, std::ptrdiff_t points = 10) {
  const auto states = static_cast<std::ptrdiff_t>(z.size());
  points = std::min(points, states);
  const auto above = std::find_if(z.begin(), z.end(),
                                  [&](const T& node) { return std::real(node) > std::real(x); });
  const auto first = std::clamp<std::ptrdiff_t>(above - z.begin() - points / 2, 0, states - points);
  std::vector<T> weights(z.size());
  for (auto i = first; i < first + points; ++i) {
    weights[i] = 1;
    for (auto j = first; j < first + points; ++j) {
      if (j != i) weights[i] *= (x - z[j]) / (z[i] - z[j]);
    }
  }
  return weights;
}

}  // namespace driftfit::selection
