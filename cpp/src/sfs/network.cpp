#include "sfs/network.hpp"

#include <algorithm>

#include "backend/migration/job.hpp"

namespace driftfit::sfs {
namespace {

using Kind = Factor::Kind;

constexpr double kWorkPerTableElement = 100;
constexpr double kWorkPerLink = 100;  // of a mode to a deme's or a flow's neighbours

// The labels of the branches that hold lineages and end.
std::vector<int> ancient_ends(const std::vector<int>& branches, const Pruning& pruning) {
  std::vector<int> labels = branches;
  std::erase_if(labels,
                [&](int branch) { return branch == kNoBranch || pruning.ancient(branch) == 0; });
  return labels;
}

void add_mixing(Network& network, const Event& event, int index, const Pruning& pruning) {
  const int nodes = network.recent(event.out[0]);
  const double count = network.extents[nodes];
  if (event.in[0] != kNoBranch) {
    network.factors.push_back({Kind::kSource, index, {nodes}, {event.in[0]}});
  }
  Factor dest{Kind::kDest, index, {nodes}, {event.in[1]}};
  if (event.kind == Event::Kind::kPulse) {
    dest.above.push_back(event.out[1]);
    dest.set_up = Cost{kWorkPerTableElement, 2} * count * pruning.ancient(event.in[1]) *
                  pruning.recent(event.out[1]);
  }
  network.factors.push_back(dest);
  network.factors.push_back({.kind = Kind::kProjection,
                             .event = index,
                             .above = ancient_ends({event.out[0]}, pruning),
                             .below = {nodes},
                             .set_up = Cost{kWorkPerTableElement, 2} * count * count});
}

void add_migration(Network& network, const Timeline& timeline, int index, const Pruning& pruning) {
  const Event& event = timeline.events[index];
  Factor migration{Kind::kMigration, index, {}, ancient_ends(event.in, pruning)};
  std::vector<Factor> drifts;
  for (const int branch : event.out) {
    const bool drifting = !timeline.branches[branch].stretches.empty();
    migration.above.push_back(drifting ? network.recent(branch) : branch);
    if (drifting) drifts.push_back({Kind::kDrift, index, {branch}, {network.recent(branch)}});
  }
  const Schedule& schedule = pruning.schedules.at(index);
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
                          schedule.most_modes * demes * backend::kStages + box / 2};
  migration.solve = {schedule.work, schedule.modes * backend::kStages / 2};
  network.factors.push_back(migration);
  network.factors.insert(network.factors.end(), drifts.begin(), drifts.end());
}

}  // namespace

Network::Network(const Timeline& timeline, const Pruning& pruning)
    : extents(2 * timeline.branches.size()) {
  for (int branch = 0; branch < branch_count(); ++branch) {
    extents[branch] = pruning.ancient(branch);
    extents[recent(branch)] = pruning.recent(branch);
  }
  factors.reserve(3 * timeline.events.size());
  for (int index = 0; index < std::ssize(timeline.events); ++index) {
    const Event& event = timeline.events[index];
    if (event.kind == Event::Kind::kSample) {
      factors.push_back({Kind::kSample, index, ancient_ends(event.out, pruning), {}, event.sample});
    } else if (event.kind == Event::Kind::kMigrate) {
      add_migration(*this, timeline, index, pruning);
    } else {
      add_mixing(*this, event, index, pruning);
    }
  }
}

double Network::width(const std::vector<int>& labels) const {
  double product = 1;
  for (const int label : labels) product *= extents[label];
  return product;
}

}  // namespace driftfit::sfs
