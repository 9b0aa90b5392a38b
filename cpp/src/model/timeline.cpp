#include "model/timeline.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "support/text.hpp"

namespace driftfit::sfs {
namespace {

// What happens at a time, in the order in which ties are met going into the past.
enum class Change : std::uint8_t {
  kSample,
  kFlowStarts,
  kEpochStarts,
  kPulse,
  kDemeStarts,
  kFlowEnds
};

struct Mark {
  double value;
  Change change;
  int index;
  const Quantity* time;
};

std::vector<Mark> list_marks(const Demography& demography, const std::vector<Sample>& samples,
                             std::span<const double> parameters) {
  std::vector<Mark> marks;
  const auto add = [&](const Quantity& time, Change change, int index) {
    marks.push_back({time.at(parameters), change, index, &time});
  };
  for (int i = 0; const Sample& sample : samples) {
    const Quantity& end_time = demography.demes[sample.deme].epochs.back().end_time;
    add(sample.time ? *sample.time : end_time, Change::kSample, i++);
  }
  for (int i = 0; const Deme& deme : demography.demes) {
    for (std::size_t e = 0; e + 1 < deme.epochs.size(); ++e)
      add(deme.epochs[e].end_time, Change::kEpochStarts, i);
    add(deme.start_time, Change::kDemeStarts, i++);
  }
  for (int i = 0; const Pulse& pulse : demography.pulses) add(pulse.time, Change::kPulse, i++);
  for (int i = 0; i < std::ssize(demography.migrations); ++i) {
    if (demography.migrations[i].rate == Quantity(0)) continue;
    const auto [recent, ancient] =
        migration_period(demography, demography.migrations[i], parameters);
    add(*recent, Change::kFlowEnds, i);
    add(*ancient, Change::kFlowStarts, i);
  }
  std::ranges::sort(marks, [](const Mark& a, const Mark& b) {
    return std::tuple(a.value, a.change, -a.index) < std::tuple(b.value, b.change, -b.index);
  });
  return marks;
}

Quantity scaled(Quantity quantity, double factor) {
  quantity.constant *= factor;
  for (auto& term : quantity.terms) term.second *= factor;
  return quantity;
}

// Walks into the past, and keeps track of where the lineages are.
class Sweep {
 public:
  Sweep(Timeline& timeline, const Demography& demography, std::span<const double> parameters)
      : timeline_(timeline), demography_(demography), parameters_(parameters) {
    for (const Deme& deme : demography.demes) states_.push_back({.epoch = deme.epochs.size() - 1});
  }

  void pass(const Mark& mark, const std::vector<Sample>& samples) {
    if (now_ != nullptr && *now_ != *mark.time) advance(mark.time);
    now_ = mark.time;
    const int i = mark.index;
    switch (mark.change) {
      case Change::kSample:
        return sample(i, samples[i]);
      case Change::kFlowStarts:
        std::erase(flowing_, i);
        return;
      case Change::kEpochStarts:
        --states_[i].epoch;
        return;
      case Change::kPulse: {
        const Pulse& pulse = demography_.pulses[i];
        return draw_from(pulse.dest, pulse.sources, pulse.proportions);
      }
      case Change::kDemeStarts:
        return start(i);
      case Change::kFlowEnds:
        return flowing_.push_back(i);
    }
  }

 private:
  struct DemeState {
    std::size_t epoch;
    int branch = kNoBranch;
    int migration = -1;  // the event that is still collecting this deme's periods
  };

  [[nodiscard]] Era era(int index) const {
    const Deme& deme = demography_.demes[index];
    const std::size_t epoch = states_[index].epoch;
    return {&deme.epochs[epoch], epoch == 0 ? &deme.start_time : &deme.epochs[epoch - 1].end_time};
  }

  Event& add_event(Event::Kind kind, std::vector<int> demes, std::vector<int> in,
                   std::size_t outputs) {
    auto& events = timeline_.events;
    const int index = static_cast<int>(events.size());
    Event event{.kind = kind,
                .time = now_->at(parameters_),
                .demes = std::move(demes),
                .in = std::move(in)};
    for (const int branch : event.in) {
      if (branch == kNoBranch) continue;
      int child = timeline_.branches[branch].event;
      while (child != index && events[child].parent >= 0) child = events[child].parent;
      if (child == index) continue;
      events[child].parent = index;
      event.children.push_back(child);
      std::ranges::copy_if(events[child].axes, std::back_inserter(event.axes),
                           [&](int axis) { return std::ranges::count(event.in, axis) == 0; });
    }
    for (std::size_t i = 0; i < outputs; ++i) {
      event.out.push_back(static_cast<int>(timeline_.branches.size()));
      event.axes.push_back(event.out.back());
      states_[event.demes[i]].branch = event.out.back();
      Branch& branch = timeline_.branches.emplace_back(Branch{index});
      // It drifts, if for no time, since errors are measured by perturbing the drift.
      if (kind != Event::Kind::kMigration)
        branch.stretches.push_back({era(event.demes[i]), now_, now_});
    }
    return events.emplace_back(std::move(event));
  }

  void end_migration(int deme) {
    if (states_[deme].migration < 0) return;
    for (const int member : timeline_.events[states_[deme].migration].demes)
      states_[member].migration = -1;
  }

  void merge(int branch, int from, int into) {
    end_migration(into);
    if (states_[into].branch == kNoBranch) {
      states_[into].branch = branch;
    } else {
      add_event(Event::Kind::kMerge, {into, from}, {states_[into].branch, branch}, 1);
    }
  }

  void sample(int index, const Sample& sample) {
    const int deme = sample.deme, present = states_[deme].branch;
    Event& event = add_event(Event::Kind::kSample, {deme}, {}, 1);
    event.sample = index;
    event.inbreeding = sample.inbreeding;
    merge(std::exchange(states_[deme].branch, present), deme, deme);
  }

  // x = rest * z + the sum of p_j y_j, one source at a time. In between, z is rescaled by a
  // constant, so that each step stays linear in the proportions, even where they sum to 1.
  void draw_from(int dest, std::span<const int> sources, std::span<const Quantity> proportions) {
    constexpr double kLeastScale = 1e-3;
    if (states_[dest].branch == kNoBranch) return;
    Quantity rest = 1;
    double scale = 1;
    for (std::size_t j = 0; j < sources.size(); ++j) {
      const Quantity taken = scaled(proportions[j], -1);
      rest.constant += taken.constant;
      rest.terms.insert(rest.terms.end(), taken.terms.begin(), taken.terms.end());
      const double next_scale = std::max(rest.at(parameters_), kLeastScale);
      end_migration(dest);
      end_migration(sources[j]);
      Event& event = add_event(Event::Kind::kPulse, {sources[j], dest},
                               {states_[sources[j]].branch, states_[dest].branch}, 2);
      event.move = scaled(proportions[j], 1 / scale);
      event.stay = scaled(j + 1 == sources.size() ? rest : next_scale, 1 / scale);
      scale = next_scale;
    }
  }

  void start(int index) {
    const Deme& deme = demography_.demes[index];
    if (deme.ancestors.empty() || states_[index].branch == kNoBranch) return;
    draw_from(index, std::span(deme.ancestors).first(deme.ancestors.size() - 1), deme.proportions);
    end_migration(index);
    merge(std::exchange(states_[index].branch, kNoBranch), index, deme.ancestors.back());
  }

  // Labels the demes between which lineages can now move with the last of them; others get -1.
  [[nodiscard]] std::vector<int> linked_groups() const {
    std::vector<int> group(states_.size(), -1);
    for (bool changed = true; changed;) {
      changed = false;
      for (const int i : flowing_) {
        const int source = demography_.migrations[i].source, dest = demography_.migrations[i].dest;
        if (group[dest] < 0 && states_[dest].branch == kNoBranch) continue;
        const int label = std::max({group[source], group[dest], source, dest});
        changed |= group[source] != label || group[dest] != label;
        group[source] = group[dest] = label;
      }
    }
    return group;
  }

  void migrate(const std::vector<int>& demes, const Quantity* until) {
    const int open = states_[demes[0]].migration;
    if (open < 0 || timeline_.events[open].demes != demes) {
      std::vector<int> in;
      for (const int deme : demes) {
        end_migration(deme);
        in.push_back(states_[deme].branch);
      }
      for (const int deme : demes)
        states_[deme].migration = static_cast<int>(timeline_.events.size());
      add_event(Event::Kind::kMigration, demes, in, demes.size());
    }
    Period period{{}, {}, now_, until};
    for (const int deme : demes) period.eras.push_back(era(deme));
    const auto position = [&](int deme) {
      return static_cast<int>(std::ranges::find(demes, deme) - demes.begin());
    };
    for (const int i : flowing_) {
      const Migration& migration = demography_.migrations[i];
      if (position(migration.dest) == std::ssize(demes)) continue;
      period.flows.push_back(
          {position(migration.source), position(migration.dest), &migration.rate});
    }
    auto& periods = timeline_.events[states_[demes[0]].migration].periods;
    if (!periods.empty() && periods.back().eras == period.eras &&
        periods.back().flows == period.flows) {
      periods.back().ancient = until;
    } else {
      periods.push_back(std::move(period));
    }
  }

  void advance(const Quantity* until) {
    const std::vector<int> group = linked_groups();
    for (int deme = 0; deme < std::ssize(states_); ++deme) {
      if (group[deme] == deme) {
        std::vector<int> members;
        for (int i = 0; i <= deme; ++i) {
          if (group[i] == deme) members.push_back(i);
        }
        migrate(members, until);
      } else if (group[deme] < 0 && states_[deme].branch != kNoBranch) {
        end_migration(deme);
        auto& stretches = timeline_.branches[states_[deme].branch].stretches;
        if (!stretches.empty() && stretches.back().era == era(deme)) {
          stretches.back().ancient = until;
        } else {
          stretches.push_back({era(deme), now_, until});
        }
      }
    }
  }

  Timeline& timeline_;
  const Demography& demography_;
  std::span<const double> parameters_;
  std::vector<DemeState> states_;
  std::vector<int> flowing_;  // the migrations in force
  const Quantity* now_ = nullptr;
};

}  // namespace

Timeline::Timeline(const Demography& demography, const std::vector<Sample>& samples,
                   std::span<const double> parameters) {
  Sweep sweep(*this, demography, parameters);
  for (const Mark& mark : list_marks(demography, samples, parameters)) sweep.pass(mark, samples);
}

std::pair<const Quantity*, const Quantity*> migration_period(const Demography& demography,
                                                             const Migration& migration,
                                                             std::span<const double> parameters) {
  const Deme &a = demography.demes[migration.source], &b = demography.demes[migration.dest];
  const auto value = [&](const Quantity* time) { return time->at(parameters); };
  const Quantity* const end =
      std::ranges::max({&a.epochs.back().end_time, &b.epochs.back().end_time}, {}, value);
  const Quantity* const start = std::ranges::min({&a.start_time, &b.start_time}, {}, value);
  return {migration.end_time ? &*migration.end_time : end,
          migration.start_time ? &*migration.start_time : start};
}

std::string describe(const Event& event, const Demography& demography) {
  const auto name = [&](std::size_t i) { return demography.demes[event.demes[i]].name; };
  switch (event.kind) {
    case Event::Kind::kSample:
      return "sample of " + name(0);
    case Event::Kind::kMerge:
      return event.demes[0] == event.demes[1] ? "sample joins " + name(0)
                                              : text("split of ", name(1), " from ", name(0));
    case Event::Kind::kPulse:
      return text("admixture from ", name(0), " into ", name(1));
    default:
      break;
  }
  std::string names = "migration among " + name(0);
  for (std::size_t i = 1; i < event.demes.size(); ++i) names += ", " + name(i);
  return names;
}

}  // namespace driftfit::sfs
