#include <boost/test/unit_test.hpp>

#include "basis/definitions.hpp"
#include "observe/emission.hpp"

using namespace driftfit::sfs;

BOOST_AUTO_TEST_SUITE(emission)

BOOST_AUTO_TEST_CASE(sampling_rows_sum_to_the_binomial) {
  for (const int n : {1, 2, 7, 40}) {
    for (int d = 0; d <= any_derived(n); ++d) {
      std::vector<double> row(n + 1);
      sampling_table(std::vector{n}, std::vector{d}, n + 1, row.data());
      for (const double x : {0.0, 0.13, 0.5, 1.0}) {
        double wanted = d == some_derived(n) ? 1 - std::pow(1 - x, n) : 1;
        if (d <= n) {
          wanted = choose(n, d) * std::pow(x, d) * std::pow(1 - x, n - d);
        }
        BOOST_CHECK_SMALL(series(row, x) - wanted, 1e-14);
      }
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
