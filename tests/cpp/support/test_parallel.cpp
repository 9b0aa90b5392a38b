#include <boost/test/unit_test.hpp>
#include <stdexcept>
#include <vector>

#include "support/parallel.hpp"

BOOST_AUTO_TEST_SUITE(parallel)

BOOST_AUTO_TEST_CASE(runs_each_task_once_even_when_nested) {
  std::vector<int> runs(600);
  driftfit::parallel_for(30, 4, [&](std::size_t outer, int /*worker*/) {
    driftfit::parallel_for(20, 4,
                           [&](std::size_t inner, int /*worker*/) { ++runs[outer * 20 + inner]; });
  });
  BOOST_TEST(runs == std::vector<int>(600, 1));
}

BOOST_AUTO_TEST_CASE(passes_a_failure_to_the_caller) {
  const auto fail = [](std::size_t task, int /*worker*/) {
    if (task == 7) throw std::range_error("seven");
  };
  BOOST_CHECK_THROW(driftfit::parallel_for(100, 3, fail), std::range_error);
}

BOOST_AUTO_TEST_SUITE_END()
