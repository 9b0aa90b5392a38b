#include <boost/test/unit_test.hpp>

#include "backend/kernels.hpp"
#include "devices.hpp"
#include "random_nest.hpp"

using namespace driftfit::backend;

BOOST_AUTO_TEST_CASE(each_instruction_set_contracts_by_the_definition) {
  Random random;
  for (int trial = 0; trial < 600; ++trial) {
    const RandomNest made(random, 4 + trial % 30);
    if (made.nest.work() > 1e5) continue;
    const bool accumulate = !made.nest.fills(made.sizes[kOut]);
    const Numbers left = random.numbers(made.sizes[kLeft]);
    const Numbers right = random.numbers(made.sizes[kRight]);
    const Numbers start = random.numbers(made.sizes[kOut]);
    Numbers expected = start;
    contract_plainly<double>({expected.data(), left.data(), right.data(), &made.nest, accumulate});
    for (const Kernels* kernels : available_kernels()) {
      Numbers found = start;
      kernels->contract({found.data(), left.data(), right.data(), &made.nest, accumulate});
      BOOST_TEST_REQUIRE(relative_difference(found, expected) < 1e-12,
                         kernels->name << ", trial " << trial);
    }
  }
}
