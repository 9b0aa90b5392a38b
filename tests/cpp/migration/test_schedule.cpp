#include <boost/test/unit_test.hpp>

#include "basis/modes.hpp"
#include "migration/islands.hpp"
#include "migration/solver/system.hpp"

namespace {

using namespace driftfit::sfs;

constexpr double kFaint = 1e-30;  // a rate that leaves the modes to drift alone

// How far the (7, 8) Pade approximant of exp(-z) is from it.
double pade_error(long double z) {
  const auto polynomial = [](int degree, long double x) {
    long double sum = 0, term = 1;
    for (int j = 0; j <= degree; ++j) {
      sum += term;
      term *= x * (degree - j) / ((15 - j) * (j + 1));
    }
    return sum;
  };
  return static_cast<double>(std::abs(polynomial(7, -z) / polynomial(8, z) - std::exp(-z)));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(schedule)

// Mode 2 of both demes, at full weight, has the whole limit for its slack.
BOOST_AUTO_TEST_CASE(the_first_step_reaches_as_far_as_the_slack_allows) {
  constexpr double kClock = 100;
  for (int slack = 4; slack <= 36; slack += 2) {
    BOOST_TEST_INFO_SCOPE("slack " << slack);
    const Islands islands(2, Envelope({0, 0, 0}, slack), kClock * Islands::kSize, kFaint);
    const double z = 2 * decay(2) * kClock * islands.schedule.steps[0].to;
    BOOST_CHECK_LE(pade_error(z), 3 * std::exp(-slack));
    if (slack > 12) BOOST_CHECK_GT(pade_error(z), std::exp(-slack));
  }
}

// A step's error in a mode reaches the sample with the weight that the mode has at the step's
// recent end.
BOOST_AUTO_TEST_CASE(each_step_keeps_the_weighted_error_of_each_mode_near_the_cutoff) {
  for (const double limit : {14.0, 21.0, 28.0, 34.0}) {
    BOOST_TEST_INFO_SCOPE("limit " << limit);
    const Envelope start = Envelope::of_sample(30, limit);
    constexpr double kClock = 2;
    const Islands islands(2, start, kClock * Islands::kSize, kFaint);
    double worst = 0;
    for (const TimeStep& step : islands.schedule.steps) {
      for (int j = 0; j < start.modes(); ++j) {
        for (int k = 0; k <= j; ++k) {
          const double rate = (decay(j) + decay(k)) * kClock;
          const double slack =
              limit - start.attenuation()[j] - start.attenuation()[k] - rate * step.from;
          worst = std::max(worst, std::exp(slack) * pade_error(rate * (step.to - step.from)));
        }
      }
    }
    BOOST_CHECK_LE(worst, 3);
    BOOST_CHECK_GT(worst, 0.01);  // the steps are not needlessly short
  }
}

// With an envelope that is flat, nothing but the time that follows can excuse a long step.
BOOST_AUTO_TEST_CASE(steps_grow_as_fast_as_the_cutoff_allows_at_any_rate_of_decay) {
  for (const double limit : {14.0, 21.0, 28.0, 34.0}) {
    BOOST_TEST_INFO_SCOPE("limit " << limit);
    const Islands islands(2, Envelope(std::vector<double>(40), limit), Islands::kSize, kFaint);
    const auto& steps = islands.schedule.steps;
    BOOST_REQUIRE_GT(steps.size(), 4);
    double ratio = 1e9, worst = 0;  // the last two steps share what is left
    for (std::size_t i = 1; i + 2 < steps.size(); ++i)
      ratio = std::min(ratio, (steps[i].to - steps[i].from) / steps[i].from);
    for (int i = 0; i < 100; ++i) {
      const double z = 0.5 * std::pow(1.05, i);
      worst = std::max(worst, std::exp(limit - z / ratio) * pade_error(z));
    }
    BOOST_CHECK_LE(worst, 1);
    BOOST_CHECK_GT(worst, 0.005);
  }
}

BOOST_AUTO_TEST_CASE(steps_tile_each_period_and_the_table_holds_their_rates) {
  using driftfit::migration::Radau;
  // B grows a hundredfold over the first 300 of its 400 generations.
  const Demography model{
      .demes = {{"A", {{0, 1000, 1000}}}, {"B", {{100, 50, 5000}, {0, 700, 700}}, 400, {0}, {1.0}}},
      .migrations = {{0, 1, 2e-3}}};
  const std::vector<Sample> samples{{1}};
  const Event event = Timeline(model, samples, {}).events[1];
  const Envelope start = Envelope::of_sample(6, 20);
  Lineages lineages{{Envelope(20), start}, start, {0, 6}};
  const Schedule schedule = make_schedule(event, {}, lineages);
  const std::vector<Number> table = rate_table(event, schedule, {});
  BOOST_REQUIRE_EQUAL(std::ssize(table), schedule.rate_count);

  double time = 0;
  for (auto number = table.begin(); const TimeStep& step : schedule.steps) {
    const double recent = step.period == 0 ? 0 : 100, span = step.period == 0 ? 100 : 300;
    const double length = span * (step.to - step.from);
    const auto size = [&](double t) {
      return step.period == 0 ? 700 : 5000 * std::pow(0.01, (t - 100) / 300);
    };
    BOOST_CHECK_SMALL(recent + span * step.from - time, 1e-10);
    BOOST_CHECK_LE(size(time) / size(time + length), 2 + 1e-10);
    time += length;
    std::vector wanted{length, length * 2e-3};
    wanted.insert(wanted.end(), driftfit::migration::kStages, length / 1000);
    for (const double stage : Radau::tables().times.at)
      wanted.push_back(length / size(time - stage * length));
    for (const double value : wanted) BOOST_CHECK_CLOSE_FRACTION(number++->value, value, 1e-12);
  }
  BOOST_CHECK_CLOSE_FRACTION(time, 400, 1e-12);
  BOOST_CHECK_CLOSE_FRACTION(schedule.stiffness, 400 * 2e-3, 1e-12);
  BOOST_CHECK_GT(lineages.envelopes[0].modes(), 2);  // lineages have reached A
}

BOOST_AUTO_TEST_CASE(without_migration_the_envelopes_follow_drift) {
  const Envelope start = Envelope::of_sample(30, 20), wanted = start.damped(0.5, false);
  const Islands islands(2, start, 0.5 * Islands::kSize, kFaint);
  const Envelope& found = islands.lineages.envelopes[0];
  BOOST_REQUIRE_EQUAL(found.modes(), wanted.modes());
  for (int k = 0; k < found.modes(); ++k)
    BOOST_CHECK_SMALL(found.attenuation()[k] - wanted.attenuation()[k], 1e-10);
}

// The mean number of ancestors of n lineages is a sum over the modes.
BOOST_AUTO_TEST_CASE(coalesce_bounds_the_mean_number_of_lineages) {
  for (const int n : {2, 10, 100}) {
    for (const double clock : {0.01, 0.3, 5.0}) {
      double mean = 0, ratio = 1;
      for (int k = 1; k <= n; ++k) {
        ratio *= (n - k + 1.0) / (n + k - 1);
        mean += (2 * k - 1) * ratio * std::exp(-decay(k) * clock);
      }
      BOOST_CHECK_GE(coalesce(n, clock), mean);
      BOOST_CHECK_LE(coalesce(n, clock), 1.2 * mean);
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
