#include <boost/test/unit_test.hpp>
#include <cmath>
#include <numeric>
#include <vector>

#include "driftfit/errors.hpp"
#include "driftfit/selection/process.hpp"
#include "driftfit/spectral.hpp"
#include "observe/binomial.hpp"

namespace {

using namespace driftfit::spectral;
using boost::test_tools::tolerance;

Generator moran(int n) {
  std::vector<double> rates(n + 1);
  for (int i = 0; i <= n; ++i) rates[i] = i * (n - i) / 2.0;
  return {rates, rates};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(spectral)

// A function f of the count stands for the polynomial sum_d f(d) C(n, d) x^d (1 - x)^(n - d).
BOOST_AUTO_TEST_CASE(finds_the_sfs_engines_basis_on_the_moran_generator) {
  constexpr int kSize = 14, kModes = kSize - 1;
  std::vector<std::int32_t> sizes(kSize + 1, kSize), derived(kSize + 1);
  std::iota(derived.begin(), derived.end(), 0);
  std::vector<double> table(derived.size() * derived.size());
  driftfit::sfs::binomial_table<double>(sizes, derived, kSize + 1, table.data());

  for (const int digits : {16, 31, 128, 512}) {
    const Decomposition system(moran(kSize), digits);
    const std::vector<double> values = system.eigenvalues(), vectors = system.eigenvectors();
    BOOST_TEST(system.digits() == digits);
    for (int mode = 0; mode < kModes; ++mode) {
      BOOST_TEST(values[mode] == -2 * driftfit::sfs::decay(mode + 2), tolerance(1e-12));
      std::vector<double> in_basis(kSize + 1);
      for (int d = 0; d <= kSize; ++d) {
        for (int k = 0; k <= kSize; ++k) {
          in_basis[k] += vectors[d * kModes + mode] * table[d * (kSize + 1) + k];
        }
      }
      for (int k = 0; k <= kSize; ++k) {
        if (k != mode + 2) BOOST_TEST(std::abs(in_basis[k] / in_basis[mode + 2]) < 1e-9);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(two_states_have_a_closed_form) {
  const std::vector times{0.3};
  for (const Method method : {Method::kSpectral, Method::kMultiprecision, Method::kPade}) {
    const std::vector<double> matrix = expm({{2, 0}, {0, 5}}, times, method);
    BOOST_TEST(matrix[1] == -2.0 / 7 * std::expm1(-7 * 0.3), tolerance(1e-11));
    BOOST_TEST(matrix[2] == -5.0 / 7 * std::expm1(-7 * 0.3), tolerance(1e-11));
  }
}

BOOST_AUTO_TEST_CASE(a_wide_scalar_mends_what_double_loses) {
  namespace selection = driftfit::selection;
  const Generator generator =
      selection::make_generator(selection::make_grid(selection::Grid::kUniform, 50, 900), 80, 0.5);
  const std::vector times{0.01};
  const std::vector<double> pade = expm(generator, times, Method::kPade);
  const auto error = [&](Decomposition system) {
    const std::vector<double> matrix = system.expm(times);
    return std::transform_reduce(
        matrix.begin(), matrix.end(), pade.begin(), 0.0,
        [](double a, double b) { return std::max(a, b); },
        [](double a, double b) { return std::abs(a - b); });
  };
  BOOST_TEST(error(Decomposition(generator, 16)) > 1e-3);
  BOOST_TEST(Decomposition(generator, 16).instability() > 1e-5);
  BOOST_TEST(error(Decomposition(generator)) < 1e-11);
}

BOOST_AUTO_TEST_CASE(refuses_a_rate_that_leads_nowhere) {
  const Generator generator{{1, 1}, {0, 1}};
  BOOST_CHECK_THROW(generator.check(), driftfit::InputError);
}

BOOST_AUTO_TEST_SUITE_END()
