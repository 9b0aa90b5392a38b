#include <algorithm>
#include <array>
#include <boost/test/unit_test.hpp>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "driftfit/errors.hpp"
#include "driftfit/selection/likelihood.hpp"
#include "driftfit/selection/scan.hpp"

namespace {

using namespace driftfit::selection;
using boost::test_tools::tolerance;

const Replicate kRising{{90, 30, 4}, {50, 30, 9}, {0, 30, 19}};

Scanner rising_scanner() {
  ScanDesign design;
  design.times = {{90, 50, 0}};
  design.typical_sizes = {30, 30, 30};
  design.ne = 400;
  design.s_max = 0.4;
  return Scanner(design);
}

Parameters with_s(double s) { return {400, {s}, 0.5, {}, {}}; }

}  // namespace

BOOST_AUTO_TEST_SUITE(time_series)

BOOST_AUTO_TEST_CASE(neutral_heterozygosity_decays_exponentially) {
  const Likelihood likelihood({{{300, 0, 0}, {0, 2, 1}}});
  const double expected = std::log(2 * 0.2 * 0.8) - 300.0 / (2 * 400);
  BOOST_TEST(likelihood.value({400, {0}, 0.5, {}, 0.2}) == expected, tolerance(1e-5));
}

BOOST_AUTO_TEST_CASE(an_allele_fixes_with_kimuras_probability) {
  const Likelihood likelihood({{{40'000, 0, 0}, {0, 1, 1}}});
  const double expected = std::log(std::expm1(-4 * 0.1) / std::expm1(-4.0));
  BOOST_TEST(likelihood.value({400, {0.005}, 0.5, {}, 0.1}) == expected, tolerance(1e-4));
}

BOOST_AUTO_TEST_CASE(the_gradient_matches_differences) {
  Options options;
  options.tolerance = 1e-7;
  const Likelihood likelihood({kRising}, options);
  const auto at = [](const std::array<double, 4>& x) {
    return Parameters{x[0], {x[1]}, x[2], x[3], {}};
  };
  const std::array centre{400.0, 0.02, 0.3, 170.0};
  const Parameters gradient = likelihood.value_and_gradient(at(centre)).gradient;
  const std::array slopes{gradient.ne, gradient.s[0], gradient.h, gradient.age.value_or(NAN)};
  for (std::size_t i = 0; i < centre.size(); ++i) {
    auto above = centre, below = centre;
    above[i] *= 1 + 1e-4;
    below[i] *= 1 - 1e-4;
    const double rise = likelihood.value(at(above)) - likelihood.value(at(below));
    BOOST_TEST(slopes[i] == rise / (above[i] - below[i]), tolerance(1e-4));
  }
}

BOOST_AUTO_TEST_CASE(an_interval_ends_where_the_drop_at_that_s_is_reached) {
  const std::vector<std::int32_t> sizes{30, 30, 30}, derived{4, 9, 19};
  const std::vector knots{0.0, 0.1}, drops{1.0, 3.0};
  const Scanner scanner = rising_scanner();
  const Likelihood likelihood({kRising});
  const LocusEstimate found = scanner.scan({sizes, derived}, {knots, drops}).front();
  BOOST_TEST(found.loglik == likelihood.value(with_s(found.s)), tolerance(1e-3));
  for (const double end : {found.s_low, found.s_high}) {
    const double drop = 1 + 20 * std::clamp(end, 0.0, 0.1);
    BOOST_TEST(found.loglik - likelihood.value(with_s(end)) == drop, tolerance(0.01));
    BOOST_TEST(scanner.likelihood_ratios({sizes, derived}, end).front() == 2 * drop,
               tolerance(0.02));
  }
}

BOOST_AUTO_TEST_CASE(a_scan_refuses_impossible_counts_and_can_be_interrupted) {
  const std::vector<std::int32_t> sizes{30, 30, 30}, too_many{4, 31, 19};
  const Scanner scanner = rising_scanner();
  BOOST_CHECK_THROW((void)scanner.neutral_logliks({sizes, too_many}), driftfit::InputError);
  const driftfit::Execution interrupted{1, [] { throw std::range_error("stop"); }};
  BOOST_CHECK_THROW((void)scanner.neutral_logliks({sizes, sizes}, interrupted), std::range_error);
}

BOOST_AUTO_TEST_SUITE_END()
