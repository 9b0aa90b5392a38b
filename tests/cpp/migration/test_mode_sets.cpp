#include <boost/test/unit_test.hpp>
#include <map>

#include "basis/modes.hpp"
#include "migration/islands.hpp"
#include "migration/mode_sets.hpp"

namespace {

using namespace driftfit;
using namespace driftfit::sfs;
using Mode = std::array<int, 3>;

int degree_of(const Mode& k) { return k[0] + k[1] + k[2]; }

Mode shifted(Mode k, int deme, int change) {
  k.at(deme) += change;
  return k;
}

struct Listed {
  std::vector<Mode> modes;
  std::map<Mode, int> positions;

  explicit Listed(const ModeSet& set) {
    for (int i = 0; i < set.size(); ++i) {
      modes.push_back({set.modes[3 * i], set.modes[3 * i + 1], set.modes[3 * i + 2]});
      positions[modes.back()] = i;
    }
  }

  [[nodiscard]] int find(const Mode& k) const {
    return positions.contains(k) ? positions.at(k) : static_cast<int>(modes.size());
  }
};

// Three demes, of which drift removes modes from step to step.
struct Sets {
  Islands islands{3, Envelope::of_sample(5, 8), 3000, 1e-4};
  MigrationLayout layout{{{2, 1}, {3, 2}, {4, 6}}, {{6, 36}, {6, 6}, {6, 1}}};
  ModeSets sets{islands.event, islands.schedule, layout};
};

void check_boundary(const Boundary& boundary, const Listed& listed,
                    const std::vector<MigrationLayout::Axis>& axes) {
  std::map<Index, Index> wanted, found;
  for (const auto& [k, position] : listed.positions) {
    if (k[0] < axes[0].extent && k[1] < axes[1].extent && k[2] < axes[2].extent)
      wanted[position] = k[0] * axes[0].stride + k[1] * axes[1].stride + k[2] * axes[2].stride;
  }
  for (const auto [mode, offset] : boundary.elements) found[mode] = offset;
  BOOST_CHECK(found == wanted);
  for (int deme = 0; deme < 3; ++deme) {
    std::map<int, int> wanted_pairs, pairs;
    for (const auto& [k, position] : listed.positions) {
      if (k.at(deme) == 1) wanted_pairs[position] = listed.find(shifted(k, deme, -1));
    }
    for (int i = boundary.pair_starts[deme]; i < boundary.pair_starts[deme + 1]; ++i)
      pairs[boundary.pairs[i].one] = boundary.pairs[i].zero;
    BOOST_CHECK(pairs == wanted_pairs);
  }
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(mode_sets, Sets)

BOOST_AUTO_TEST_CASE(a_set_holds_the_modes_within_the_limit_by_degree_and_colour) {
  BOOST_REQUIRE_LT(sets.steps.front().size(), sets.steps.back().size());
  for (auto step = islands.schedule.steps.rbegin(); const ModeSet& set : sets.steps) {
    const Listed listed(set);
    const auto& envelopes = step->envelopes;
    int count = 0;
    for (int i = 0; i < envelopes[0].modes() * envelopes[1].modes() * envelopes[2].modes(); ++i) {
      Mode k{};
      double attenuation = 0;
      for (int deme = 0, rest = i; deme < 3; rest /= envelopes[deme++].modes()) {
        k.at(deme) = rest % envelopes[deme].modes();
        attenuation += envelopes[deme].attenuation()[k.at(deme)];
      }
      if (attenuation > step->degree.limit() || degree_of(k) >= step->degree.modes()) continue;
      ++count;
      const int position = listed.find(k), wave = 3 * degree_of(k) + (k[0] + 2 * k[1]) % 3;
      BOOST_REQUIRE(set.colour_starts[wave] <= position && position < set.colour_starts[wave + 1]);
      attenuation = std::max(attenuation, step->degree.attenuation()[degree_of(k)]);
      BOOST_CHECK_CLOSE_FRACTION(set.weights[position], std::exp(-attenuation), 1e-6);
    }
    BOOST_CHECK_EQUAL(set.size(), count);
    ++step;
  }
}

BOOST_AUTO_TEST_CASE(links_lead_to_the_modes_that_they_name) {
  for (std::size_t step = 0; step < sets.steps.size(); ++step) {
    const ModeSet& set = sets.steps[step];
    const Listed listed(set), before(sets.steps[step == 0 ? 0 : step - 1]);
    BOOST_CHECK_EQUAL(set.rates, (sets.steps.size() - 1 - step) * migration::rate_count(3, 3));
    for (const auto& [k, position] : listed.positions) {
      if (step > 0) BOOST_CHECK_EQUAL(set.previous[position], before.find(k));
      for (int deme = 0; deme < 3; ++deme)
        BOOST_CHECK_EQUAL(set.two_below[3 * position + deme], listed.find(shifted(k, deme, -2)));
      for (int flow = 0; const auto [source, dest] : set.flows) {
        const auto find = [&](int in_dest, int in_source) {
          return listed.find(shifted(shifted(k, dest, in_dest), source, in_source));
        };
        int raised = set.size();
        for (int drop = k.at(dest); drop >= 3; --drop) {
          if (drop % 2 == 1 && find(-drop, 1) < set.size()) raised = find(-drop, 1);
        }
        const auto& links = set.links[3 * position + flow++];
        BOOST_CHECK(links.moved == find(-1, 1) && links.lowered == find(-1, -1) &&
                    links.raised == raised);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(influx_is_the_sum_of_the_slopes_at_zero) {
  const auto value = [](int k) { return k == 0 ? 1 : k == 1 ? -1 : 0; };
  const auto slope = [](int k) { return k == 1 ? 2 : influx(k); };
  const ModeSet& set = sets.steps.back();
  for (const auto& [k, position] : Listed(set).positions) {
    BOOST_CHECK_EQUAL(set.influx[position], slope(k[0]) * value(k[1]) * value(k[2]) +
                                                value(k[0]) * slope(k[1]) * value(k[2]) +
                                                value(k[0]) * value(k[1]) * slope(k[2]));
  }
}

BOOST_AUTO_TEST_CASE(boundaries_place_the_modes_that_the_tensors_hold) {
  check_boundary(sets.entry, Listed(sets.steps.front()), layout.ancient);
  check_boundary(sets.exit, Listed(sets.steps.back()), layout.recent);
}

BOOST_AUTO_TEST_SUITE_END()
