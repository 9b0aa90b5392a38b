#include <Eigen/LU>
#include <cmath>
#include <memory>

#include "basis/legendre.hpp"
#include "migration/solver/system.hpp"

namespace driftfit::migration {
namespace {

using Exact = long double;

// The roots of P_s - P_{s-1}, mapped to (0, 1].
std::array<Exact, kStages> radau_times() {
  std::array<Exact, kStages> times{};
  Legendre<Exact> polynomials(kStages);
  const auto positive = [&](Exact y) {
    const std::vector<Exact>& legendre = polynomials.at(y);
    return legendre[kStages] > legendre[kStages - 1];
  };
  for (int i = 0; i + 1 < kStages; ++i) {
    const Exact angle = std::acos(Exact{-1}) / kStages;
    Exact low = -std::cos(angle * (i + Exact{0.25})), high = -std::cos(angle * (i + Exact{1.25}));
    for (int halving = 0; halving < 70; ++halving) {
      const Exact middle = (low + high) / 2;
      (positive(middle) == positive(low) ? low : high) = middle;
    }
    times.at(i) = (1 + low) / 2;
  }
  times.back() = 1;
  return times;
}

}  // namespace

const Radau& Radau::tables() {
  static const auto radau = [] {
    // B differentiates the polynomial through the stages that is zero at the start.
    const auto times = radau_times();
    std::array<Exact, kStages> barycentric = times;
    for (int i = 0; i < kStages; ++i) {
      for (int j = 0; j < kStages; ++j) barycentric.at(i) *= i == j ? 1 : times.at(i) - times.at(j);
    }
    using Matrix = Eigen::Matrix<double, kStages, kStages>;
    Matrix slope;
    auto owner = std::make_unique<Radau>();  // too large for a stack
    Radau& made = *owner;
    for (int i = 0; i < kStages; ++i) {
      Exact diagonal = 1 / times.at(i);
      for (int j = 0; j < kStages; ++j) {
        if (i == j) continue;
        slope(i, j) = static_cast<double>(barycentric.at(i) / barycentric.at(j) /
                                          (times.at(i) - times.at(j)));
        diagonal += 1 / (times.at(i) - times.at(j));
      }
      slope(i, i) = static_cast<double>(diagonal);
      made.times.at[i] = static_cast<double>(times.at(i));
      made.start.at[i] = static_cast<double>(slope.row(i).cast<Exact>().sum());
    }
    for (int bin = 0; bin < kBinsPerOctave * kOctaves; ++bin) {
      const double within = 1 + static_cast<double>(bin % kBinsPerOctave) / kBinsPerOctave;
      const double shift = kLeastShift * (std::ldexp(within, bin / kBinsPerOctave) - 1);
      const Matrix inverse = (slope + shift * Matrix::Identity()).inverse();
      Matrix::Map(made.resolvents[bin * 2 * kStages].at) = inverse;
      Matrix::Map(made.resolvents[bin * 2 * kStages + kStages].at) = inverse.transpose();
    }
    return owner;
  }();
  return *radau;
}

}  // namespace driftfit::migration
