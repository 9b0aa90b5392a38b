#include <boost/test/unit_test.hpp>

#include "basis/definitions.hpp"
#include "basis/lobatto.hpp"

using namespace driftfit::sfs;

BOOST_AUTO_TEST_SUITE(lobatto)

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

BOOST_AUTO_TEST_SUITE_END()
