#include <boost/math/special_functions/binomial.hpp>
#include <boost/math/special_functions/legendre.hpp>
#include <boost/test/unit_test.hpp>
#include <cmath>
#include <vector>

#include "basis/lobatto.hpp"
#include "basis/substitution.hpp"
#include "migration/solver/system.hpp"
#include "observe/emission.hpp"

namespace {

using namespace driftfit::sfs;

double mode(int k, double x) {
  using boost::math::legendre_p;
  return k < 2 ? std::pow(x, k) : legendre_p(k, 2 * x - 1) - legendre_p(k - 2, 2 * x - 1);
}

double series(const std::vector<double>& coefficients, double x) {
  double total = 0;
  for (int k = 0; const double coefficient : coefficients) total += coefficient * mode(k++, x);
  return total;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(sfs_basis)

BOOST_AUTO_TEST_CASE(sampling_rows_sum_to_the_binomial) {
  for (const int n : {1, 2, 7, 40}) {
    for (int d = 0; d <= any_derived(n); ++d) {
      std::vector<double> row(n + 1);
      sampling_table(std::vector{n}, std::vector{d}, n + 1, row.data());
      for (const double x : {0.0, 0.13, 0.5, 1.0}) {
        double wanted = d == some_derived(n) ? 1 - std::pow(1 - x, n) : 1;
        if (d <= n) {
          wanted = boost::math::binomial_coefficient<double>(n, d) * std::pow(x, d) *
                   std::pow(1 - x, n - d);
        }
        BOOST_CHECK_SMALL(series(row, x) - wanted, 1e-14);
      }
    }
  }
}

// New mutations rest on this: node 0 and mode 0 must mean "no allele" without any rounding.
BOOST_AUTO_TEST_CASE(projection_inverts_the_node_values_and_is_exact_at_zero) {
  for (const int count : {2, 3, 12, 61}) {
    const NodalBasis<double> grid(count);
    for (int j = 0; j < count; ++j) {
      BOOST_CHECK_EQUAL(grid.values[j * count], j == 0 ? 1 : 0);
      BOOST_CHECK_EQUAL(grid.projection[j], j == 0 ? 1 : 0);
      for (int k = 0; k < count; ++k) {
        double total = 0;
        for (int q = 0; q < count; ++q) {
          total += grid.projection[k * count + q] * mode(j, grid.nodes[q]);
        }
        BOOST_CHECK_SMALL(total - (j == k ? 1 : 0), 1e-12);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(substitution_expands_each_mode_of_a_mixture) {
  constexpr int kModes = 9;
  const std::vector<double> nodes{0, 0.4, 1};
  std::vector<double> table(nodes.size() * kModes * kModes);
  substitution_table<double>(0.7, 0.3, nodes, kModes, kModes,
                             [&](std::size_t i, const Number& c) { table[i] = c.value; });
  for (int k = 0; k < kModes; ++k) {
    for (std::size_t q = 0; q < nodes.size(); ++q) {
      std::vector<double> row(kModes);
      for (int j = 0; j < kModes; ++j) row[j] = table[(k * kModes + j) * nodes.size() + q];
      BOOST_CHECK_SMALL(series(row, 0.2) - mode(k, 0.7 * 0.2 + 0.3 * nodes[q]), 1e-13);
    }
  }
}

// Only with the right nodes is one step as accurate as order 15, and stable however long.
BOOST_AUTO_TEST_CASE(radau_nodes_are_the_roots_that_define_the_method) {
  using boost::math::legendre_p;
  using driftfit::migration::kStages;
  double previous = 0;
  for (const double time : driftfit::migration::Radau::tables().times.at) {
    const double y = 2 * time - 1;
    BOOST_CHECK_SMALL(legendre_p(kStages, y) - legendre_p(kStages - 1, y), 1e-14);
    BOOST_CHECK_GT(time, previous);
    previous = time;
  }
}

BOOST_AUTO_TEST_SUITE_END()
