#include <boost/test/unit_test.hpp>

#include "basis/definitions.hpp"
#include "migration/solver/system.hpp"

using namespace driftfit::sfs;

BOOST_AUTO_TEST_SUITE(radau)

// Only with the right nodes is one step as accurate as order 15, and stable however long.
BOOST_AUTO_TEST_CASE(radau_nodes_are_the_roots_that_define_the_method) {
  using driftfit::migration::kStages;
  double previous = 0;
  for (const double time : driftfit::migration::Radau::tables().times.at) {
    const double y = 2 * time - 1;
    BOOST_CHECK_SMALL(legendre(kStages, y) - legendre(kStages - 1, y), 1e-14);
    BOOST_CHECK_GT(time, previous);
    previous = time;
  }
}

BOOST_AUTO_TEST_SUITE_END()
