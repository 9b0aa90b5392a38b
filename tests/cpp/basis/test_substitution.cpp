#include <boost/test/unit_test.hpp>

#include "basis/definitions.hpp"
#include "basis/substitution.hpp"

using namespace driftfit::sfs;

BOOST_AUTO_TEST_SUITE(substitution)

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

BOOST_AUTO_TEST_SUITE_END()
