// With q = d o l o' d^-1 for the states that are not absorbing, eq. 22 says that
//   exp(Q t)(i, j) = sum_k (d o)(i, k) exp(l_k t) (o' d^-1)(k, j),
// and that an absorbing end, entered from state j at rate r, holds r times the integral of that.
#include "spectral/eigensystem.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "backend/offload.hpp"
#include "driftfit/errors.hpp"
#include "support/wide.hpp"

namespace driftfit::spectral {
namespace {

using std::abs;
using std::exp;
using std::sqrt;

/// Implicit QL. Leaves the eigenvalues in `diagonal`, and returns the eigenvectors as rows.
/// off[i] joins i and i + 1; its last element is spare.
template <class T>
std::vector<T> diagonalise(std::vector<T>& diagonal, std::vector<T> off, const T& epsilon,
                           const Execution& execution) {
  constexpr int kMaxSweeps = 200;
  const std::size_t n = diagonal.size();
  std::vector<T> vectors(n * n, T(0));
  for (std::size_t i = 0; i < n; ++i) vectors[i * n + i] = 1;

  for (std::size_t low = 0; low < n; ++low) {
    for (int sweep = 0;; ++sweep) {
      std::size_t high = low;
      while (high + 1 < n &&
             abs(off[high]) > epsilon * (abs(diagonal[high]) + abs(diagonal[high + 1]))) {
        ++high;
      }
      if (high == low) break;
      if (sweep == kMaxSweeps) throw LimitError("the eigenvalues did not converge; use Pade");
      execution.check_interrupt();

      const T gap = (diagonal[low + 1] - diagonal[low]) / (2 * off[low]);
      const T root = sqrt(gap * gap + 1);
      T lead = diagonal[high] - diagonal[low] + off[low] / (gap < 0 ? gap - root : gap + root);
      T sine = 1, cosine = 1, shift = 0;
      for (std::size_t i = high; i-- > low;) {
        const T bulge = sine * off[i], kept = cosine * off[i];
        const T radius = sqrt(bulge * bulge + lead * lead);
        off[i + 1] = radius;
        sine = radius == 0 ? T(0) : bulge / radius;
        cosine = radius == 0 ? T(1) : lead / radius;
        const T below = diagonal[i + 1] - shift;
        const T mixed = (diagonal[i] - below) * sine + 2 * cosine * kept;
        shift = sine * mixed;
        diagonal[i + 1] = below + shift;
        lead = cosine * mixed - kept;
        T* upper = &vectors[i * n];
        T* lower = upper + n;
        for (std::size_t j = 0; j < n; ++j) {
          const T old = lower[j];
          lower[j] = sine * upper[j] + cosine * old;
          upper[j] = cosine * upper[j] - sine * old;
        }
      }
      diagonal[low] -= shift;
      off[low] = lead;
      off[high] = 0;
    }
  }
  return vectors;
}

/// The integral of exp(rate u) for u from 0 to time.
template <class T>
T integral_of_exp(const T& rate, const T& time, const T& epsilon) {
  const T exponent = rate * time;
  if (abs(exponent) > 0.5) return (exp(exponent) - 1) / rate;
  T sum = 1, term = 1;
  for (int k = 2; abs(term) > epsilon; ++k) sum += (term *= exponent / k);
  return sum * time;
}

template <class T>
class EigensystemIn final : public Eigensystem {
 public:
  EigensystemIn(const Generator& generator, Precision precision, const Execution& execution)
      : precision_(precision), states_(generator.states()) {
    const Symmetrised shape = symmetrise(generator);
    const auto& [birth, death] = generator;
    first_ = shape.first;
    modes_ = shape.diagonal.size();
    if (modes_ == 0) return;
    if (first_ == 1) exits_.push_back({0, 1, death[1]});
    if (first_ + modes_ < states_) exits_.push_back({states_ - 1, states_ - 2, birth[states_ - 2]});

    // The symmetric matrix is formed again, since rounding it to double would spoil a wider scalar.
    std::vector<T> diagonal(modes_), off(modes_, T(0)), scale(modes_, T(1));
    for (std::size_t i = 0, state = first_; i < modes_; ++i, ++state) {
      diagonal[i] = -(T(birth[state]) + T(death[state]));
      if (i == 0) continue;
      off[i - 1] = sqrt(T(birth[state - 1]) * T(death[state]));
      scale[i] = scale[i - 1] * off[i - 1] / T(birth[state - 1]);
    }
    const std::vector<T> vectors = diagonalise(diagonal, std::move(off), epsilon_, execution);

    std::vector<std::size_t> order(modes_);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, std::greater<>(), [&](std::size_t k) { return diagonal[k]; });
    left_.assign(states_ * modes_, T(0));
    right_.assign(modes_ * states_, T(0));
    for (std::size_t k = 0; k < modes_; ++k) {
      values_.push_back(std::min(diagonal[order[k]], T(0)));
      for (std::size_t i = 0; i < modes_; ++i) {
        left_[(first_ + i) * modes_ + k] = vectors[order[k] * modes_ + i] * scale[i];
        right_[k * states_ + first_ + i] = vectors[order[k] * modes_ + i] / scale[i];
      }
    }
  }

  [[nodiscard]] std::vector<double> expm(std::span<const double> times,
                                         const Execution& execution) const override {
    std::vector<T> factors;
    for (const double time : times) {
      for (const T& value : values_) {
        const T exponent = value * time;
        factors.push_back(exponent < kNegligibleExponent * digits(precision_) ? T(0)
                                                                              : exp(exponent));
      }
    }
    std::vector<double> result = products(factors, times.size(), execution);
    for (std::size_t t = 0; t < times.size(); ++t) {
      double* matrix = &result[t * states_ * states_];
      for (const Exit& exit : exits_) fill_absorbed(exit, times[t], matrix);
      if (first_ == 1) matrix[0] = 1;
      if (first_ + modes_ < states_) matrix[states_ * states_ - 1] = 1;
    }
    return result;
  }

  [[nodiscard]] std::vector<double> eigenvalues() const override { return rounded(values_); }
  [[nodiscard]] std::vector<double> eigenvectors() const override { return rounded(left_); }
  [[nodiscard]] Precision precision() const override { return precision_; }

  [[nodiscard]] double instability(const Execution& execution) const override {
    const std::vector<double> identity = products(std::vector<T>(modes_, T(1)), 1, execution);
    double excess = 0;
    for (std::size_t i = 0; i < identity.size(); ++i) {
      excess += std::abs(identity[i]) - (i % (states_ + 1) == 0 ? identity[i] : 0);
    }
    return std::isnan(excess) ? std::numeric_limits<double>::infinity() : excess;
  }

 private:
  /// Times the digits: the exponent below which a mode is lost in the others' rounding.
  static constexpr double kNegligibleExponent = -3;

  struct Exit {
    std::size_t end, from;
    double rate;
  };

  static std::vector<double> rounded(const std::vector<T>& values) {
    return {values.begin(), values.end()};
  }

  [[nodiscard]] std::vector<double> products(const std::vector<T>& factors, std::size_t times,
                                             const Execution& execution) const {
    std::vector<double> out(times * states_ * states_);
    if (modes_ == 0) return out;
    if constexpr (std::is_same_v<T, double>) {
      backend::spectral_products(
          execution.device, {std::ptrdiff_t(states_), std::ptrdiff_t(modes_), std::ptrdiff_t(times),
                             left_.data(), right_.data(), factors.data(), out.data()});
    } else {
      for (std::size_t row = 0; row < times * states_; ++row) {
        execution.check_interrupt();
        const T* factor = &factors[row / states_ * modes_];
        std::vector<T> sums(states_, T(0));
        for (std::size_t k = 0; k < modes_ && factor[k] != 0; ++k) {
          const T weight = left_[row % states_ * modes_ + k] * factor[k];
          for (std::size_t j = 0; j < states_; ++j) sums[j] += weight * right_[k * states_ + j];
        }
        std::ranges::copy(rounded(sums), out.begin() + row * states_);
      }
    }
    return out;
  }

  void fill_absorbed(const Exit& exit, double time, double* matrix) const {
    std::vector<T> flux(modes_);
    for (std::size_t k = 0; k < modes_; ++k) {
      flux[k] = right_[k * states_ + exit.from] * exit.rate *
                integral_of_exp(values_[k], T(time), epsilon_);
    }
    for (std::size_t i = 0; i < states_; ++i) {
      matrix[i * states_ + exit.end] = static_cast<double>(
          std::inner_product(flux.begin(), flux.end(), left_.begin() + i * modes_, T(0)));
    }
  }

  Precision precision_;
  T epsilon_ = std::numeric_limits<T>::epsilon();
  std::size_t states_, first_ = 0, modes_ = 0;
  std::vector<Exit> exits_;
  std::vector<T> values_;
  std::vector<T> left_;   // d o: states x modes, zero at an absorbing end
  std::vector<T> right_;  // o' d^-1: modes x states, likewise
};

}  // namespace

std::shared_ptr<const Eigensystem> decompose(const Generator& generator, Precision precision,
                                             const Execution& execution) {
  const auto build = [&]<class T>(std::type_identity<T>) -> std::shared_ptr<const Eigensystem> {
    return std::make_shared<EigensystemIn<T>>(generator, precision, execution);
  };
  if (precision == Precision::kDouble) return build(std::type_identity<double>{});
  return with_wide_scalar(precision, build);
}

}  // namespace driftfit::spectral
