// R(A) u = Re sum_j residue_j (pole_j - A)^-1 u over four of the eight poles; the others are their
// conjugates. The four tridiagonal solves run side by side, one in each SIMD lane.
#include <algorithm>
#include <vector>

#include "backend/cpu/selection.hpp"

#pragma GCC diagnostic ignored "-Wpsabi"  // no vector crosses this file's boundary

namespace driftfit::backend::cpu {
namespace {

using Index = std::ptrdiff_t;
using Lanes = double __attribute__((vector_size(4 * sizeof(double))));

struct Complex {
  Lanes re, im;
};

Complex operator*(const Complex& a, const Complex& b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
Complex operator*(double a, const Complex& b) { return {a * b.re, a * b.im}; }
Complex operator-(const Complex& a, const Complex& b) { return {a.re - b.re, a.im - b.im}; }

/// a + b c, ordered so that c waits for only two fused operations.
Complex add_product(const Complex& a, const Complex& b, const Complex& c) {
  return {(a.re + b.re * c.re) - b.im * c.im, (a.im + b.im * c.re) + b.re * c.im};
}

double real_dot(const Complex& a, const Complex& b) {
  const Lanes terms = a.re * b.re - a.im * b.im;
  return (terms[0] + terms[1]) + (terms[2] + terms[3]);
}

constexpr Complex kPoles{
    {10.1694460066575151, 9.40637121369074007, 7.738688146830548, 4.68549463282119682},
    {1.64920179682222769, 4.96921728762329377, 8.37087930623798296, 12.0105785998137903}};
constexpr Complex kResidues{
    {-5225.24169373642132, 7697.08883087487325, -2669.72947492003453, 189.882337781582603},
    {27098.1202948778394, -11380.6308676086261, 1404.86202099602756, 50.9533249635355455}};

/// Scratch space that a thread keeps between calls. `Use` tells the buffers apart.
template <int Use, class T>
T* scratch(Index size) {
  thread_local std::vector<T> buffer;
  if (buffer.size() < static_cast<std::size_t>(size)) buffer.resize(size);
  return buffer.data();
}

/// The LU factors of pole - A.
class Resolvent {
 public:
  explicit Resolvent(const PadeSteps& pade)
      : pade_(pade), inverse_pivot_(scratch<0, Complex>(pade.states)) {
    // Each pivot is birth + excess. Carrying the excess avoids subtracting large rates.
    Complex share{};
    for (Index i = 0; i < pade.states; ++i) {
      const Complex excess{kPoles.re + pade.death[i] * share.re,
                           kPoles.im + pade.death[i] * share.im};
      const Complex conjugate{excess.re + pade.birth[i], -excess.im};
      const Lanes scale = 1.0 / (conjugate.re * conjugate.re + conjugate.im * conjugate.im);
      const Complex product = excess * conjugate;
      inverse_pivot_[i] = {conjugate.re * scale, conjugate.im * scale};
      share = {product.re * scale, product.im * scale};
    }
  }

  /// out = R(A) in, which may be the same array. The solutions are left in x.
  void step(const double* in, double* out, Complex* x) const {
    Complex last{};
    for (Index i = 0; i < pade_.states; ++i) {
      const Complex& inverse = inverse_pivot_[i];
      x[i] = last = add_product(in[i] * inverse, pade_.death[i] * inverse, last);
    }
    last = Complex{};
    for (Index i = pade_.states - 1; i >= 0; --i) {
      x[i] = last = add_product(x[i], pade_.birth[i] * inverse_pivot_[i], last);
      out[i] = real_dot(kResidues, last);
    }
  }

  /// row = row R(A). The solutions are left in y.
  void step_transposed(double* row, Complex* y) const {
    Complex last{}, factor{};
    for (Index i = 0; i < pade_.states; ++i) {
      y[i] = last = add_product({Lanes{} + row[i], Lanes{}}, factor, last);
      factor = pade_.birth[i] * inverse_pivot_[i];
    }
    last = Complex{};
    double death = 0;
    for (Index i = pade_.states - 1; i >= 0; --i) {
      const Complex& inverse = inverse_pivot_[i];
      y[i] = last = add_product(y[i] * inverse, death * inverse, last);
      row[i] = real_dot(kResidues, last);
      death = pade_.death[i];
    }
  }

 private:
  PadeSteps pade_;
  Complex* inverse_pivot_;
};

}  // namespace

void pade_apply(const PadeSteps& pade, double* vectors, Index count) {
  [[maybe_unused]] const FlushSubnormals flush;
  const Resolvent resolvent(pade);
  auto* x = scratch<1, Complex>(pade.states);
  for (double* u = vectors; u != vectors + count * pade.states; u += pade.states) {
    for (int step = 0; step < pade.steps; ++step) resolvent.step(u, u, x);
  }
}

// The derivative of (pole - A)^-1 is (pole - A)^-1 dA (pole - A)^-1, so each step pairs the
// solution from the left with the one from the right.
void pade_adjoint(const PadeSteps& pade, double* left, const double* right, double* d_birth,
                  double* d_death) {
  [[maybe_unused]] const FlushSubnormals flush;
  const Index states = pade.states;
  const Resolvent resolvent(pade);
  auto* solutions = scratch<1, Complex>(states * pade.steps);
  auto* y = scratch<2, Complex>(states);
  auto* u = scratch<3, double>(states);
  for (int step = 0; step < pade.steps; ++step) {
    resolvent.step(step == 0 ? right : u, u, solutions + step * states);
  }
  std::fill_n(d_birth, states, 0.0);
  std::fill_n(d_death, states, 0.0);
  for (int step = pade.steps - 1; step >= 0; --step) {
    const Complex* x = solutions + step * states;
    resolvent.step_transposed(left, y);
    Complex below = kResidues * y[0];
    for (Index i = 0; i + 1 < states; ++i) {
      const Complex rise = x[i + 1] - x[i], above = kResidues * y[i + 1];
      d_birth[i] += real_dot(below, rise);
      d_death[i + 1] -= real_dot(above, rise);
      below = above;
    }
  }
}

}  // namespace driftfit::backend::cpu
