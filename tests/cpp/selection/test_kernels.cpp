// Each instruction set's kernels, against dense algebra.
#include <boost/test/unit_test.hpp>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "backend/kernels.hpp"
#include "selection/band.hpp"

namespace {

using driftfit::Index;
using namespace driftfit::backend;
using boost::test_tools::tolerance;
using Vector = std::vector<double>;

constexpr Index kStates = 28;

Vector random_vector(std::size_t size, unsigned seed) {
  std::mt19937 random(seed);
  Vector values(size);
  for (double& value : values) value = 0.1 + 0.9 * random() / std::mt19937::max();
  return values;
}

struct Rates {
  Rates() { birth.back() = death.front() = 0; }

  [[nodiscard]] PadeSteps steps(int count) const {
    return {kStates, count, birth.data(), death.data()};
  }

  /// exp(A) u by its Taylor series.
  [[nodiscard]] Vector exponential(Vector u) const {
    Vector term = u;
    for (int k = 1; k < 40; ++k) {
      const Vector last = term;
      for (Index i = 0; i < kStates; ++i) {
        const double up = last[std::min(i + 1, kStates - 1)],
                     down = last[std::max<Index>(i - 1, 0)];
        term[i] = (birth[i] * (up - last[i]) + death[i] * (down - last[i])) / k;
        u[i] += term[i];
      }
    }
    return u;
  }

  Vector birth = random_vector(kStates, 1), death = random_vector(kStates, 2);
};

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(selection_kernels, Rates)

BOOST_AUTO_TEST_CASE(pade_steps_are_exponentials) {
  const Vector start = random_vector(kStates, 3), expected = exponential(exponential(start));
  for (const Kernels* each : available_kernels()) {
    Vector u = start;
    each->selection.pade_apply(steps(2), u.data(), 1);
    BOOST_TEST(u == expected, tolerance(1e-9) << boost::test_tools::per_element());
  }
}

BOOST_AUTO_TEST_CASE(the_adjoint_matches_differences) {
  const Vector left = random_vector(kStates, 3), right = random_vector(kStates, 4);
  const auto value = [&] { return dot(left, exponential(exponential(right))); };
  const auto difference = [&](double& rate) {
    rate += 1e-4;
    const double above = value();
    rate -= 2e-4;
    const double below = value();
    rate += 1e-4;
    return (above - below) / 2e-4;
  };
  for (const Kernels* each : available_kernels()) {
    Vector moved = left, d_birth(kStates), d_death(kStates);
    each->selection.pade_adjoint(steps(2), moved.data(), right.data(), d_birth.data(),
                                 d_death.data());
    BOOST_TEST(dot(moved, right) == value(), tolerance(1e-9));
    for (Index i = 1; i + 1 < kStates; ++i) {
      BOOST_TEST(std::abs(d_birth[i] - difference(birth[i])) < 1e-7);
      BOOST_TEST(std::abs(d_death[i] - difference(death[i])) < 1e-7);
    }
  }
}

BOOST_AUTO_TEST_CASE(chains_stop_at_their_own_step_and_do_not_underflow) {
  constexpr Index kSteps = 20, kLoci = 37, kOutcomes = 5;
  constexpr double kTiny = 1e-30;
  driftfit::selection::Band generator(kStates, 1);
  for (Index i = 0; i < kStates; ++i) {
    generator.at(i, i) = -birth[i] - death[i];
    if (i > 0) generator.at(i, i - 1) = death[i];
    if (i + 1 < kStates) generator.at(i, i + 1) = birth[i];
  }
  const driftfit::selection::Panels panels(generator.exponential(1e-14), 1e-14);
  const std::vector transitions(kSteps - 1, panels.view());
  const Vector weights = random_vector(kStates, 3);
  Vector emissions = random_vector(kOutcomes * kStates, 4);
  for (double& emission : emissions) emission *= kTiny;

  std::vector<std::int32_t> rows(kLoci * kSteps), last_step(kLoci);
  Vector expected;
  for (Index locus = 0; locus < kLoci; ++locus) {
    last_step[locus] = locus * 7 % kSteps;
    Vector u(kStates, 1.0);
    for (Index step = 0; step <= last_step[locus]; ++step) {
      const Index row = rows[locus * kSteps + step] = (locus + step * step) % kOutcomes;
      if (step > 0) u = exponential(u);
      for (Index i = 0; i < kStates; ++i) u[i] *= emissions[row * kStates + i] / kTiny;
    }
    expected.push_back(std::log(dot(weights, u)) + (last_step[locus] + 1) * std::log(kTiny));
  }
  for (const Kernels* each : available_kernels()) {
    Vector logliks(kLoci);
    each->selection.chain_logliks({kStates, kSteps, kLoci, transitions.data(), emissions.data(),
                                   rows.data(), last_step.data(), weights.data(), logliks.data()});
    BOOST_TEST(logliks == expected, tolerance(1e-11) << boost::test_tools::per_element());
  }
}

BOOST_AUTO_TEST_SUITE_END()
