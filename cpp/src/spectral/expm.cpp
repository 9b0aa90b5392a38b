#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "backend/kernels.hpp"
#include "driftfit/errors.hpp"
#include "driftfit/spectral.hpp"
#include "spectral/eigensystem.hpp"
#include "support/text.hpp"

namespace driftfit::spectral {
namespace {

constexpr double kDigitsKept = 12;
constexpr double kRowSumTolerance = 1e-11;
constexpr double kInstabilityTolerance = 1e-5;
constexpr double kMaxEntries = 5e8;

void check_times(const Generator& generator, std::span<const double> times) {
  for (const double time : times) {
    require<InputError>(time >= 0 && std::isfinite(time), "the time is ", time,
                        ", but must be finite and not negative");
  }
  require<LimitError>(
      double(times.size()) * double(generator.states() * generator.states()) <= kMaxEntries,
      "the matrices would take over 4 GB; ask for fewer times at once");
}

/// The cheapest rung with at least this many digits.
Precision rung_for(double needed) {
  using enum Precision;
  for (const Precision rung : {kDouble, kDoubleDouble, kDigits128, kDigits512}) {
    if (digits(rung) >= needed) return rung;
  }
  throw LimitError(text("the spectral exponential needs ", std::ceil(needed),
                        " digits here, and 512 are the most; use Pade"));
}

/// Nothing in eq. 22 forces rows to sum to one, so this sees errors in the eigenvalues too.
bool is_stochastic(const std::vector<double>& matrices, std::size_t states) {
  for (auto row = matrices.begin(); row != matrices.end(); row += states) {
    if (!(std::abs(std::accumulate(row, row + states, 0.0) - 1) < kRowSumTolerance) ||
        *std::min_element(row, row + states) < -kRowSumTolerance) {
      return false;
    }
  }
  return true;
}

/// Left alone, the rounding in each row's sum would double with every squaring.
void make_stochastic(std::vector<double>& matrix, std::size_t states) {
  constexpr double kNegligible = 1e-150;  // its square is still a normal number
  for (auto row = matrix.begin(); row != matrix.end(); row += states) {
    std::replace_if(row, row + states, [](double p) { return p < kNegligible; }, 0.0);
    const double sum = std::accumulate(row, row + states, 0.0);
    std::for_each(row, row + states, [sum](double& p) { p /= sum; });
  }
}

std::vector<double> pade_expm(Generator scaled, double time, const Execution& execution) {
  const auto states = static_cast<std::ptrdiff_t>(scaled.states());
  double fastest = 0;
  for (std::ptrdiff_t i = 0; i < states; ++i) {
    fastest = std::max(fastest, scaled.birth[i] + scaled.death[i]);
  }
  const int squarings = std::max(0.0, std::ceil(std::log2(fastest) + std::log2(time)));
  for (double& rate : scaled.birth) rate *= std::ldexp(time, -squarings);
  for (double& rate : scaled.death) rate *= std::ldexp(time, -squarings);

  std::vector<double> matrix(states * states), other(states * states);
  for (std::ptrdiff_t i = 0; i < states; ++i) other[i * states + i] = 1;
  const auto& kernels = backend::kernels();
  kernels.selection.pade_apply({states, 1, scaled.birth.data(), scaled.death.data()}, other.data(),
                               states);
  for (std::ptrdiff_t i = 0; i < states; ++i) {
    for (std::ptrdiff_t j = 0; j < states; ++j) matrix[i * states + j] = other[j * states + i];
  }
  make_stochastic(matrix, states);
  for (int i = 0; i < squarings; ++i) {
    execution.check_interrupt();
    const backend::Strided<const double> factor{matrix.data(), states};
    kernels.multiply({states, states, states, factor, factor, {other.data(), states}});
    std::swap(matrix, other);
    make_stochastic(matrix, states);
  }
  return matrix;
}

bool suits_double(const Generator& generator) {
  for (std::size_t i = 1; i + 1 < generator.states(); ++i) {
    if (generator.birth[i] == 0 || generator.death[i] == 0) return false;
  }
  return kDigitsKept + symmetrise(generator).digits_lost() <= digits(Precision::kDouble);
}

}  // namespace

Decomposition::Decomposition(Generator generator, int digits, Execution execution)
    : generator_(std::move(generator)), adaptive_(digits == 0), execution_(std::move(execution)) {
  check_device(execution_.device);
  const double needed = adaptive_ ? kDigitsKept + symmetrise(generator_).digits_lost() : digits;
  system_ = decompose(generator_, rung_for(needed), execution_);
  if (adaptive_ && system_->precision() == Precision::kDouble &&
      instability() > kInstabilityTolerance) {
    system_ = decompose(generator_, Precision::kDoubleDouble, execution_);
  }
}

std::vector<double> Decomposition::expm(std::span<const double> times) {
  check_times(generator_, times);
  std::vector<double> matrices = system_->expm(times, execution_);
  if (!adaptive_) return matrices;
  while (!is_stochastic(matrices, generator_.states())) {
    system_ = decompose(generator_, rung_for(digits() + 1), execution_);
    matrices = system_->expm(times, execution_);
  }
  for (double& entry : matrices) entry = std::clamp(entry, 0.0, 1.0);
  return matrices;
}

std::vector<double> Decomposition::eigenvalues() const { return system_->eigenvalues(); }
std::vector<double> Decomposition::eigenvectors() const { return system_->eigenvectors(); }
double Decomposition::instability() const { return system_->instability(execution_); }
int Decomposition::digits() const { return driftfit::digits(system_->precision()); }

std::vector<double> expm(const Generator& generator, std::span<const double> times, Method method,
                         const Execution& execution) {
  check_device(execution.device);
  generator.check();
  check_times(generator, times);
  if (method == Method::kSpectral) return Decomposition(generator, 0, execution).expm(times);
  if (method == Method::kMultiprecision) {
    // Double-double's spare digits go to the rates' own range, which the prediction leaves out.
    const int needed = digits(Precision::kDouble) + 8 + symmetrise(generator).digits_lost();
    return Decomposition(generator, needed, execution).expm(times);
  }
  std::vector<double> matrices;
  if (method == Method::kAuto && suits_double(generator)) {
    matrices = Decomposition(generator, digits(Precision::kDouble), execution).expm(times);
    if (is_stochastic(matrices, generator.states())) {
      for (double& entry : matrices) entry = std::clamp(entry, 0.0, 1.0);
      return matrices;
    }
    matrices.clear();
  }
  for (const double time : times) {
    const std::vector<double> matrix = pade_expm(generator, time, execution);
    matrices.insert(matrices.end(), matrix.begin(), matrix.end());
  }
  return matrices;
}

}  // namespace driftfit::spectral
