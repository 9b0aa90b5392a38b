#include <boost/test/unit_test.hpp>

#include "basis/definitions.hpp"
#include "basis/envelope.hpp"
#include "basis/lobatto.hpp"

namespace {

using namespace driftfit::sfs;
using Numbers = std::vector<double>;

double weight(const Envelope& envelope, int k) {
  return std::exp(k < envelope.modes() ? -envelope.attenuation()[k] : -envelope.limit());
}

// The coefficient of P_k(2x - 1) in a polynomial of degree up to 30, over sqrt(2k + 1).
template <class Polynomial>
double coefficient(const Polynomial& polynomial, int k) {
  static const Lobatto<double> rule(32);
  double integral = 0;
  for (int q = 0; const double x : rule.nodes)
    integral += rule.weights[q++] * polynomial(x) * legendre(k, 2 * x - 1);
  return std::sqrt(2 * k + 1) * integral;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(envelope)

BOOST_AUTO_TEST_CASE(weights_never_rise_and_end_at_the_limit) {
  BOOST_CHECK(Envelope({0, 3, 2, 10, 11}, 10).attenuation() == (Numbers{0, 2, 2, 10}));
  BOOST_CHECK(Envelope({0, 50, 60}, 10).attenuation() == (Numbers{0, 10}));
  BOOST_CHECK_EQUAL(Envelope(10).modes(), 1);
}

// The worst set of counts for a mode has all those whose coefficients share a sign.
BOOST_AUTO_TEST_CASE(a_sample_bounds_the_chance_of_any_set_of_counts) {
  for (const int n : {1, 4, 30}) {
    const Envelope envelope = Envelope::of_sample(n, 12);
    for (int k = 1; k <= n; ++k) {
      double worst = 0;
      for (int d = 0; d <= n; ++d) {
        const auto chance = [&](double x) {
          return choose(n, d) * std::pow(x, d) * std::pow(1 - x, n - d);
        };
        worst += std::max(coefficient(chance, k), 0.0);
      }
      BOOST_CHECK_LE(worst, weight(envelope, k));
      if (k < envelope.modes()) BOOST_CHECK_GT(worst, weight(envelope, k) / 10);
    }
  }
}

BOOST_AUTO_TEST_CASE(drift_damps_each_mode_at_its_rate_and_spares_mode_2) {
  const Envelope flat(Numbers(8), 10);
  BOOST_CHECK(flat.damped(2, false).attenuation() == (Numbers{0, 0, 1, 3, 6, 10}));
  BOOST_CHECK(flat.damped(2, true).attenuation() == (Numbers{0, 0, 0, 2, 5, 9}));
  BOOST_CHECK(flat.damped(1e6, false).attenuation() == (Numbers{0, 0, 10}));
}

BOOST_AUTO_TEST_CASE(thinning_bounds_what_each_mode_feeds_through_a_pulse) {
  const Envelope before = Envelope::of_sample(20, 25).damped(0.1, false);
  for (const double share : {1e-3, 0.1, 0.6, 1.0}) {
    const Envelope after = before.thinned(share, false);
    for (int j = 1; j < before.modes(); ++j) {
      double most = 0;
      for (int k = j; k < before.modes(); ++k) {
        for (const double other : {0.0, 0.3, 1.0}) {
          const auto mixed = [&](double y) {
            return legendre(k, 2 * (share * y + (1 - share) * other) - 1);
          };
          most = std::max(most, weight(before, k) * std::abs(coefficient(mixed, j)));
        }
      }
      BOOST_CHECK_LE(most, weight(after, j));
      if (j < after.modes()) BOOST_CHECK_GT(most, weight(after, j) / 100);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_free_share_of_zero_keeps_the_mode_that_its_derivative_needs) {
  const Envelope before({0, 1, 2}, 20);
  BOOST_CHECK(before.thinned(0, true).attenuation() == (Numbers{0, 1}));
  BOOST_CHECK(before.thinned(0, false).attenuation() == (Numbers{0, 20}));
}

BOOST_AUTO_TEST_CASE(a_product_takes_the_heaviest_pair_and_two_bounds_the_tighter) {
  const Envelope a({0, 1, 5}, 10), b({0, 2, 3, 8}, 10);
  BOOST_CHECK(a.times(b).attenuation() == (Numbers{0, 1, 3, 4, 8}));
  BOOST_CHECK(a.times(Envelope(10)).attenuation() == a.attenuation());
  BOOST_CHECK(a.within(b).attenuation() == (Numbers{0, 2, 5}));
}

BOOST_AUTO_TEST_SUITE_END()
