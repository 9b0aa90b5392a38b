#include <boost/test/unit_test.hpp>
#include <map>
#include <set>

#include "model/random_model.hpp"
#include "model/timeline.hpp"

namespace {

using namespace driftfit::sfs;

// B and C split from A at 500 and 900. B changes its size at 200.
Demography three_demes() {
  return {.demes = {{"A", {{0, 1000, 1000}}},
                    {"B", {{200, 400, 400}, {0, 400, 800}}, 500, {0}, {1.0}},
                    {"C", {{0, 300, 300}}, 900, {0}, {1.0}}}};
}

std::string story(const Demography& demography, const std::vector<Sample>& samples,
                  const std::vector<double>& parameters = {}) {
  std::string told;
  for (const Event& event : Timeline(demography, samples, parameters).events)
    told += std::to_string(std::lround(event.time)) + " " + describe(event, demography) + "; ";
  return told;
}

// Moves `time` over a stretch or a period, which must start there and lie within its epoch.
void follow(double& time, const Quantity* recent, const Quantity* ancient, const Era& era) {
  BOOST_CHECK_EQUAL(recent->constant, time);
  BOOST_CHECK_LE(era.epoch->end_time.constant, recent->constant);
  BOOST_CHECK_LE(recent->constant, ancient->constant);
  BOOST_CHECK_LE(ancient->constant, era.start_time->constant);
  time = ancient->constant;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(timeline)

BOOST_AUTO_TEST_CASE(demes_that_no_lineage_can_enter_are_left_out) {
  Demography model = three_demes();
  model.pulses = {{{1}, 2, 100, {0.1}}};
  model.migrations = {{0, 2, 1e-3}, {2, 1, 0}};
  BOOST_CHECK_EQUAL(story(model, {{0}, {1}}),
                    "0 sample of B; 0 sample of A; 500 split of B from A; ");
}

BOOST_AUTO_TEST_CASE(ties_go_samples_then_pulses_from_the_last_then_starts) {
  Demography model = three_demes();
  model.pulses = {{{0}, 2, 500, {0.1}}, {{2}, 1, 500, {0.2}}};
  BOOST_CHECK_EQUAL(story(model, {{1}, {2, 500}}),
                    "0 sample of B; 500 sample of C; 500 admixture from C into B; "
                    "500 admixture from A into C; 500 split of B from A; 900 split of C from A; ");
}

BOOST_AUTO_TEST_CASE(the_order_follows_the_parameters) {
  Demography model = three_demes();
  model.demes[1].start_time = Quantity::parameter(0);
  const std::string sampled = "0 sample of C; 0 sample of B; ";
  BOOST_CHECK_EQUAL(story(model, {{1}, {2}}, {800}), sampled + "900 split of C from A; ");
  BOOST_CHECK_EQUAL(story(model, {{1}, {2}}, {950}), sampled + "950 split of B from A; ");
}

BOOST_AUTO_TEST_CASE(a_pulse_of_two_sources_gives_each_its_proportion) {
  for (const auto& [first, second] : {std::pair(0.2, 0.3), {0.25, 0.75}, {1.0, 0.0}}) {
    Demography model = three_demes();
    model.pulses = {{{0, 2}, 1, 100, {first, second}}};
    const std::vector<Sample> samples{{1}};
    const Timeline timeline(model, samples, {});
    const Event &from_a = timeline.events[1], &from_c = timeline.events[2];
    BOOST_CHECK_EQUAL(from_c.in[1], from_a.out[1]);
    BOOST_CHECK_EQUAL(from_a.move.constant, first);
    BOOST_CHECK_SMALL(from_a.stay.constant * from_c.move.constant - second, 1e-15);
    BOOST_CHECK_SMALL(from_a.stay.constant * from_c.stay.constant - (1 - first - second), 1e-15);
  }
}

BOOST_AUTO_TEST_CASE(a_migration_has_a_period_for_each_change_of_epoch_or_flows) {
  Demography model = three_demes();
  model.migrations = {{0, 1, 1e-3}, {1, 0, 2e-3, 300, 100}};
  const std::vector<Sample> samples{{1}};
  const Timeline timeline(model, samples, {});
  const Event& event = timeline.events[1];
  BOOST_CHECK(event.demes == (std::vector{0, 1}));
  BOOST_CHECK(event.in == (std::vector{kNoBranch, 0}));
  std::vector<std::pair<double, int>> ends_and_flows;
  for (const Period& period : event.periods) {
    ends_and_flows.emplace_back(period.ancient->constant, period.flows.size());
    BOOST_CHECK(period.flows[0] == (Flow{0, 1, &model.migrations[0].rate}));
  }
  BOOST_CHECK(ends_and_flows == (decltype(ends_and_flows){{100, 1}, {200, 2}, {300, 2}, {500, 1}}));
}

BOOST_AUTO_TEST_CASE(branches_join_the_events_of_random_models_without_gap_or_overlap) {
  for (int seed = 0; seed < 40; ++seed) {
    BOOST_TEST_INFO_SCOPE("seed " << seed);
    const RandomModel model(seed, seed % 2 == 1);
    const Timeline timeline(model.demography, model.samples, {});
    std::map<int, double> open;  // the branches that no event has taken, and when they end
    for (int index = 0; const Event& event : timeline.events) {
      std::set<int> axes(event.out.begin(), event.out.end());
      for (const int child : event.children) {
        BOOST_CHECK_LT(child, index);
        BOOST_CHECK_EQUAL(timeline.events[child].parent, index);
        axes.insert(timeline.events[child].axes.begin(), timeline.events[child].axes.end());
      }
      for (const int branch : event.in) {
        if (branch == kNoBranch) continue;
        BOOST_CHECK_EQUAL(open.at(branch), event.time);
        BOOST_CHECK_EQUAL(open.erase(branch) + axes.erase(branch), 2);
      }
      BOOST_CHECK(std::ranges::is_permutation(axes, event.axes));
      for (std::size_t i = 0; i < event.out.size(); ++i) {
        double& time = open[event.out[i]] = event.time;
        for (const Period& period : event.periods)
          follow(time, period.recent, period.ancient, period.eras[i]);
        for (const auto& [era, recent, ancient] : timeline.branches[event.out[i]].stretches)
          follow(time, recent, ancient, era);
      }
      ++index;
    }
    BOOST_REQUIRE_EQUAL(open.size(), 1);
    BOOST_CHECK(std::isinf(open.at(timeline.events.back().out[0])));
  }
}

BOOST_AUTO_TEST_SUITE_END()
