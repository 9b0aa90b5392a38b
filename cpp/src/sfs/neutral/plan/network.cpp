#include "sfs/neutral/plan/network.hpp"

#include <algorithm>

#include "migration/solver/system.hpp"

namespace driftfit::sfs {
namespace {

using Kind = Factor::Kind;

// Rough costs in multiply-adds, for the planner and the limits. They bear on no result's accuracy.
constexpr double kWorkPerTableElement = 100;
constexpr double kWorkPerLink = 100;  // of a mode to a deme's or a flow's neighbours

// The labels of the branches that hold lineages and end.
std::vector<int> ancient_ends(const std::vector<int>& branches, const Truncation& truncation) {
  std::vector<int> labels = branches;
  std::erase_if(labels,
                [&](int branch) { return branch == kNoBranch || truncation.ancient(branch) == 0; });
  return labels;
}

void add_mixing(Network& network, const Event& event, int index, const Truncation& truncation) {
  const int nodes = network.recent(event.out[0]);
  const double count = network.extents[nodes];
  if (event.in[0] != kNoBranch) {
    network.factors.push_back({Kind::kSource, index, {nodes}, {event.in[0]}});
  }
  Factor dest{Kind::kDest, index, {nodes}, {event.in[1]}};
  if (event.kind == Event::Kind::kPulse) {
    dest.above.push_back(event.out[1]);
    dest.set_up = Cost{kWorkPerTableElement, 2} * count * truncation.ancient(event.in[1]) *
                  truncation.recent(event.out[1]);
  }
  network.factors.push_back(dest);
  network.factors.push_back({.kind = Kind::kProjection,
                             .event = index,
                             .above = ancient_ends({event.out[0]}, truncation),
                             .below = {nodes},
                             .set_up = Cost{kWorkPerTableElement, 2} * count * count});
}

void add_migration(Network& network, const Timeline& timeline, int index,
                   const Truncation& truncation) {
  const Event& event = timeline.events[index];
  Factor migration{Kind::kMigration, index, {}, ancient_ends(event.in, truncation)};
  std::vector<Factor> drifts;
  for (const int branch : event.out) {
    const bool drifting = !timeline.branches[branch].stretches.empty();
    migration.above.push_back(drifting ? network.recent(branch) : branch);
    if (drifting) drifts.push_back({Kind::kDrift, index, {branch}, {network.recent(branch)}});
  }
  const Schedule& schedule = truncation.schedules.at(index);
  const auto demes = static_cast<double>(event.demes.size());
  const auto flows = static_cast<double>(event.periods[0].flows.size());
  double box = 1;  // of the table in which the sets of modes are built
  for (std::size_t deme = 0; deme < event.demes.size(); ++deme) {
    int modes = 0;
    for (const TimeStep& step : schedule.steps)
      modes = std::max(modes, step.envelopes[deme].modes());
    box *= modes + 1;
  }
  migration.set_up = {schedule.modes * kWorkPerLink * (demes + flows) + box,
                      schedule.modes * (demes + 1.5 * flows) / 2 +
                          schedule.most_modes * demes * migration::kStages + box / 2};
  migration.solve = {schedule.work, schedule.modes * migration::kStages / 2};
  network.factors.push_back(migration);
  network.factors.insert(network.factors.end(), drifts.begin(), drifts.end());
}

}  // namespace

Network::Network(const Timeline& timeline, const Truncation& truncation)
    : extents(2 * timeline.branches.size()) {
  for (int branch = 0; branch < branch_count(); ++branch) {
    extents[branch] = truncation.ancient(branch);
    extents[recent(branch)] = truncation.recent(branch);
  }
  factors.reserve(3 * timeline.events.size());
  for (int index = 0; index < std::ssize(timeline.events); ++index) {
    const Event& event = timeline.events[index];
    if (event.kind == Event::Kind::kSample) {
      factors.push_back(
          {Kind::kSample, index, ancient_ends(event.out, truncation), {}, event.sample});
    } else if (event.kind == Event::Kind::kMigration) {
      add_migration(*this, timeline, index, truncation);
    } else {
      add_mixing(*this, event, index, truncation);
    }
  }
}

double Network::width(const std::vector<int>& labels) const {
  double product = 1;
  for (const int label : labels) product *= extents[label];
  return product;
}

}  // namespace driftfit::sfs
