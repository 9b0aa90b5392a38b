#include "selection/grid.hpp"

#include <cmath>
#include <numbers>
#include <utility>

#include "driftfit/errors.hpp"
#include "support/text.hpp"

namespace driftfit::selection {
namespace {

constexpr int kFewestStates = 10, kMostStates = 100'000;

std::vector<Perturbed> uniform_grid(int states, Perturbed one_copy) {
  const int intervals = states - 2;
  std::vector<Perturbed> z;
  for (int i = 0; i <= intervals; ++i) z.emplace_back(double(i) / intervals);
  const double position = one_copy.real() * intervals;
  if (const auto nearest = std::lround(position);
      nearest > 0 && std::abs(position - nearest) < 1e-6) {
    z[nearest] = one_copy;  // it is there already, so the added state halves the interval below
    z.insert(z.begin() + nearest, (nearest - 0.5) / intervals);
  } else {
    z.insert(z.begin() + std::ptrdiff_t(position) + 1, one_copy);
  }
  return z;
}

/// Eq. 24, with the coefficients that make it reach 1 and join the even part smoothly.
std::vector<Perturbed> quadratic_grid(int states, Perturbed one_copy) {
  const int even = 2 * std::max(1, (states + 10) / 20), cubic = states - even - 1;
  const Perturbed d = 2.0 * one_copy, c = d * (double(cubic) / even);
  const Perturbed b = 3.0 * (1.0 - c - d), a = -2.0 * b / 3.0;
  std::vector<Perturbed> z;
  for (int j = 0; j <= even; ++j) z.push_back(d * (double(j) / even));
  for (int j = 1; j < cubic; ++j) {
    const double q = double(j) / cubic;
    z.push_back(((a * q + b) * q + c) * q + d);
  }
  z.emplace_back(1);
  return z;
}

/// Eq. 25.
std::vector<Perturbed> exponential_grid(int states, Perturbed one_copy) {
  const auto node = [states](int j, Perturbed xi) {
    const double u = -1 + 2.0 * j / (states - 1);
    const auto logistic = [](Perturbed v) { return 1.0 / (1.0 + std::exp(-v)); };
    return (logistic(xi * u) - logistic(-xi)) / (logistic(xi) - logistic(-xi));
  };
  const int anchor = states / 10;
  double low = 1e-4, high = 100;
  if (node(anchor, low).real() < one_copy.real()) return {};
  for (int i = 0; i < 70; ++i) {
    const double middle = (low + high) / 2;
    (node(anchor, middle).real() > one_copy.real() ? low : high) = middle;
  }
  const double slope = node(anchor, {low, kPerturbation}).imag() / kPerturbation;
  const Perturbed xi{low, one_copy.imag() / slope};
  std::vector<Perturbed> z(states);
  for (int j = 1; j < states; ++j) z[j] = node(j, xi);
  z[anchor] = one_copy;
  z.back() = 1;
  return z;
}

}  // namespace

std::vector<Perturbed> paper_grid(Grid grid, int states, Perturbed one_copy) {
  require<InputError>(states >= kFewestStates && states <= kMostStates, "states is ", states,
                      ", but must be from ", kFewestStates, " to ", kMostStates);
  const double ne = 0.5 / one_copy.real();
  require<ModelError>(ne >= 1 && std::isfinite(ne), "Ne is ", ne,
                      ", but must be finite and at least 1");
  const auto build = grid == Grid::kUniform     ? uniform_grid
                     : grid == Grid::kQuadratic ? quadratic_grid
                                                : exponential_grid;
  std::vector<Perturbed> z = build(states, one_copy);
  const auto falls = [](Perturbed a, Perturbed b) { return !(a.real() < b.real()); };
  require<ModelError>(!z.empty() && std::ranges::adjacent_find(z, falls) == z.end(),
                      "this grid cannot pass through 1/(2 Ne) for Ne = ", ne,
                      "; use the uniform grid, or leave the grid out");
  return z;
}

std::vector<double> make_grid(Grid grid, int states, double ne) {
  std::vector<double> frequencies;
  for (const Perturbed z : paper_grid(grid, states, 0.5 / ne)) frequencies.push_back(z.real());
  return frequencies;
}

spectral::Generator make_generator(std::span<const double> frequencies, double gamma, double h) {
  const std::vector<double> z(frequencies.begin(), frequencies.end());
  const auto falls = [](double a, double b) { return !(a < b); };
  require<InputError>(z.size() >= 3 && z.front() == 0 && z.back() == 1 &&
                          std::ranges::adjacent_find(z, falls) == z.end(),
                      "a grid needs three or more frequencies that rise from 0 to 1");
  spectral::Generator generator{std::vector<double>(z.size()), std::vector<double>(z.size())};
  const auto rates = state_rates(z);
  for (std::size_t i = 1; i + 1 < z.size(); ++i) {
    generator.birth[i] = rates[i].birth.at(1, gamma, h);
    generator.death[i] = rates[i].death.at(1, gamma, h);
    require<ModelError>(generator.birth[i] > 0 && generator.death[i] > 0, "with gamma = ", gamma,
                        " and h = ", h, " a rate at frequency ", z[i],
                        " is not positive; use more than ", z.size(),
                        " states, or leave the grid out");
  }
  return generator;
}

std::vector<double> sine_grid(int intervals) {
  std::vector<double> z(intervals + 1, 1.0);
  for (int i = 0; i < intervals; ++i) {
    const double sine = std::sin(std::numbers::pi * i / (2 * intervals));
    z[i] = sine * sine;
  }
  return z;
}

double earlier_sharpness(double sharpness, double duration, double inverse_2n, double speed) {
  const double rate = std::max(speed / 2, 1e-12),
               growth = std::expm1(std::min(rate * duration, 99.0));
  return sharpness * (1 + growth) / (1 + sharpness * inverse_2n * growth / rate);
}

double log_binomial_coefficient(int size, int derived) {
  // std::lgamma writes a global, so threads may not share it.
  const auto log_factorial = [](double n) {
    if (n < 20) return std::log(std::tgamma(n + 1));
    const double w = 1 / (n * n);
    return n * std::log(n) - n + std::log(2 * std::numbers::pi * n) / 2 +
           (1.0 / 12 - w * (1.0 / 360 - w * (1.0 / 1260 - w / 1680))) / n;
  };
  if (derived == 0 || derived == size) return 0;
  return log_factorial(size) - log_factorial(derived) - log_factorial(size - derived);
}

Frequencies::Frequencies(std::vector<double> values) : values_(std::move(values)) {
  constexpr double kLogZero = -1e4;  // finite, so that no copies times it is 0
  for (const double x : values_) {
    log_derived_.push_back(std::max(std::log(x), kLogZero));
    log_ancestral_.push_back(std::max(std::log1p(-x), kLogZero));
  }
}

void Frequencies::multiply_by_binomial(int size, int derived, double* out) const {
  constexpr double kUnderflow = -700;
  if (size == 0) return;
  if (size == 1) {
    for (const double x : values_) *out++ *= derived == 1 ? x : 1 - x;
    return;
  }
  const double coefficient = log_binomial_coefficient(size, derived);
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const double log =
        coefficient + derived * log_derived_[i] + (size - derived) * log_ancestral_[i];
    out[i] *= log < kUnderflow ? 0 : std::exp(log);
  }
}

}  // namespace driftfit::selection
