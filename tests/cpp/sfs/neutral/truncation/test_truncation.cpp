#include <boost/test/unit_test.hpp>

#include "basis/modes.hpp"
#include "model/random_model.hpp"
#include "observe/true_cells.hpp"
#include "sfs/neutral/truncation/truncation.hpp"

namespace {

using namespace driftfit;
using namespace driftfit::sfs;

struct Truncated {
  Rows positions;
  TrueCells cells;
  Timeline timeline;

  Truncated(const Demography& demography, const std::vector<Sample>& samples, const Rows& sizes)
      : cells({sizes, Rows(sizes.size(), 1)}, std::vector<Emission>(sizes.size()), positions),
        timeline(demography, samples, {}) {}

  [[nodiscard]] Truncation at(double limit, int draw = 0) const {
    return {timeline, cells.index(), {}, limit, draw};
  }
};

// B splits from A at 500, and its size changes at 200.
const Demography kSplit{.demes = {{"A", {{0, 1000, 1000}}},
                                  {"B", {{200, 400, 400}, {0, 2000, 2000}}, 500, {0}, {1.0}}}};
const std::vector<Sample> kSamples{{0}, {1}};

// Minus the logarithm of a mode's weight in a sample of n, after drift, against that of mode 2.
double attenuation(int n, int k, double clock) {
  const double falling = std::lgamma(n + 1) - std::lgamma(n - k + 1);
  const double rising = std::lgamma(n + k) - std::lgamma(n);
  return (rising - falling) / 2 + (k < 2 ? 0 : (decay(k) - decay(2)) * clock);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(truncation)

BOOST_AUTO_TEST_CASE(a_split_keeps_the_modes_whose_weights_pass_the_cutoff) {
  constexpr int kInA = 30, kInB = 200;
  constexpr double kLimit = 20, kFirstEpoch = 200.0 / 2000, kBoth = kFirstEpoch + 300.0 / 400;
  const auto kept = [&](int n, double clock) {
    int modes = 0;
    while (modes <= n && attenuation(n, modes, clock) <= kLimit) ++modes;
    return modes;
  };
  int merged = 0;
  for (int a = 0; a <= kInA; ++a) {
    for (int b = 0; b <= kInB; ++b) {
      if (attenuation(kInA, a, 0.5) + attenuation(kInB, b, kBoth) <= kLimit)
        merged = std::max(merged, a + b + 1);
    }
  }
  const Truncation truncation = Truncated(kSplit, kSamples, {kInA, kInB}).at(kLimit);
  const std::vector<std::vector<int>> wanted{
      {kept(kInB, 0), kept(kInB, kFirstEpoch), kept(kInB, kBoth)},
      {kept(kInA, 0), kept(kInA, 0.5)},
      {merged, 0}};
  BOOST_CHECK(truncation.modes == wanted);
  BOOST_CHECK_CLOSE_FRACTION(truncation.clocks[0], kBoth, 1e-14);
  BOOST_CHECK_EQUAL(truncation.ancient(kNoBranch), 1);
}

BOOST_AUTO_TEST_CASE(lineages_that_a_pulse_parts_do_not_count_twice_where_they_meet) {
  Demography model = kSplit;
  model.pulses = {{{0}, 1, 100, {0.5}}};
  const std::vector<Sample> samples{{1}};
  const Truncation truncation = Truncated(model, samples, {6}).at(100);
  for (const auto& branch : truncation.modes) BOOST_CHECK_EQUAL(branch.front(), 7);
}

BOOST_AUTO_TEST_CASE(modes_fall_along_a_branch_and_rise_with_the_limit) {
  for (int seed = 0; seed < 12; ++seed) {
    BOOST_TEST_INFO_SCOPE("seed " << seed);
    const RandomModel model(seed, seed % 3 == 0);
    const Truncated truncated(model.demography, model.samples, Rows(model.samples.size(), 20));
    const Truncation loose = truncated.at(10), tight = truncated.at(20);
    BOOST_CHECK(loose.modes != tight.modes);
    for (int branch = 0; branch < std::ssize(tight.modes); ++branch) {
      const std::vector<int>& modes = tight.modes[branch];
      BOOST_CHECK_EQUAL(modes.size(), truncated.timeline.branches[branch].stretches.size() + 1);
      BOOST_CHECK(std::ranges::is_sorted(modes, std::greater<>()));
      BOOST_CHECK(std::ranges::equal(loose.modes[branch], modes, std::less_equal<>()));
      BOOST_CHECK_LE(modes.front(), 20 * std::ssize(model.samples) + 1);
    }
  }
}

BOOST_AUTO_TEST_CASE(noise_moves_every_mode_but_mode_0_and_follows_its_draw) {
  const Truncated truncated(kSplit, kSamples, {30, 200});
  const Truncation exact = truncated.at(20), noisy = truncated.at(20, 1);
  BOOST_CHECK(exact.noise.empty());
  BOOST_CHECK(noisy.modes == exact.modes);
  BOOST_CHECK(noisy.noise == truncated.at(20, 1).noise);
  BOOST_CHECK(noisy.noise != truncated.at(20, 2).noise);
  for (std::size_t branch = 0; branch < noisy.modes.size(); ++branch) {
    for (int part = 0; const std::vector<double>& factors : noisy.noise[branch]) {
      const int sources = noisy.modes[branch][part++];
      BOOST_REQUIRE_EQUAL(std::ssize(factors), sources + noisy.modes[branch][part]);
      for (int i = 0; i < std::ssize(factors); ++i)
        BOOST_CHECK_EQUAL(factors[i] == 1, i == 0 || i == sources);
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
