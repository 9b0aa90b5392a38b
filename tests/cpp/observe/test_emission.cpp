#include <boost/test/unit_test.hpp>

#include "basis/definitions.hpp"
#include "driftfit/errors.hpp"
#include "observe/emission.hpp"

namespace {

using namespace driftfit;
using namespace driftfit::sfs;
using Weak = Outcome::Weak;

const CallChances kShallow{.calls = {{{0.96, 0.03, 0.01}, {0.2, 0.6, 0.2}, {0.01, 0.03, 0.96}}},
                           .weak = {{{0.96, 0.03, 0.01}, {0.2, 0.4, 0.1}, {0.01, 0.02, 0.3}}}};

// Sums over the true genotypes and calls of three individuals.
double by_enumeration(const Outcome& outcome, double x, double inbreeding) {
  const double unlike = (1 - inbreeding) * x * (1 - x);
  const std::array<double, 3> truths{1 - x - unlike, 2 * unlike, x - unlike};
  double total = 0;
  for (int every = 0; every < 9 * 9 * 9; ++every) {
    double chance = 1;
    int copies = 0;
    for (int rest = every, individual = 0; individual < 3; ++individual, rest /= 9) {
      const int truth = rest % 3, call = rest / 3 % 3;
      copies += call;
      chance *= truths.at(truth) * (outcome.weak == Weak::kNeither ? kShallow.calls[truth][call]
                                    : outcome.weak == Weak::kDerived
                                        ? kShallow.weak[truth][call]
                                        : kShallow.weak[2 - truth][2 - call]);
    }
    if (copies == outcome.derived) total += chance;
  }
  return total;
}

template <class S>
std::vector<S> row_of(const Emission& emission, const Outcome& outcome, const S& inbreeding) {
  return emission.table<double>(std::vector{outcome.size}, std::vector{outcome.code()},
                                outcome.size + 1, inbreeding);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(emission)

BOOST_AUTO_TEST_CASE(perfect_calls_are_binomial) {
  for (const int n : {1, 2, 7, 40}) {
    for (int d = 0; d <= n + 1; ++d) {
      const std::vector<double> row = row_of(Emission(), {n, d}, 0.0);
      for (const double x : {0.0, 0.13, 0.5, 1.0}) {
        const double wanted = d > n ? 1 : choose(n, d) * std::pow(x, d) * std::pow(1 - x, n - d);
        BOOST_CHECK_SMALL(series(row, x) - wanted, 1e-14);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(uncertain_calls_of_inbred_individuals_match_an_enumeration) {
  const Emission emission({{kShallow}});
  for (const Weak weak : {Weak::kNeither, Weak::kDerived, Weak::kAncestral}) {
    for (int d = 0; d <= 6; ++d) {
      for (const bool centred : {false, true}) {
        const Outcome outcome{6, d, weak, centred};
        const std::vector<double> row = row_of(emission, outcome, 0.3);
        const double absent = centred ? by_enumeration(outcome, 0, 0.3) : 0;
        for (const double x : {0.0, 0.13, 0.5, 1.0})
          BOOST_CHECK_SMALL(series(row, x) - by_enumeration(outcome, x, 0.3) + absent, 1e-14);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(the_slope_is_the_derivative_in_the_inbreeding) {
  const Emission emission({{kShallow}});
  for (int d = 0; d <= 7; ++d) {
    const auto row = row_of(emission, {7, d}, Dual<double>(0.4, 1));
    const auto low = row_of(emission, {7, d}, 0.4 - 1e-5),
               high = row_of(emission, {7, d}, 0.4 + 1e-5);
    for (std::size_t k = 0; k < row.size(); ++k)
      BOOST_CHECK_SMALL(row[k].slope - (high[k] - low[k]) / 2e-5, 1e-9);
  }
}

BOOST_AUTO_TEST_CASE(chances_that_do_not_sum_to_one_are_refused) {
  CallChances wrong = kShallow;
  wrong.calls[1][1] = 0.5;
  BOOST_CHECK_THROW(Emission({{wrong}}), InputError);
}

BOOST_AUTO_TEST_SUITE_END()
