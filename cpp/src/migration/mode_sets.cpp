#include "migration/mode_sets.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace driftfit::sfs {
namespace {

// Builds one set after another in a box that holds them all, with one spare mode on each axis.
class SetBuilder {
 public:
  SetBuilder(const Schedule& schedule, int demes) : demes_(demes), strides_(demes) {
    Index size = 1;
    for (int deme = demes - 1; deme >= 0; --deme) {
      strides_[deme] = size;
      int modes = 0;
      for (const TimeStep& step : schedule.steps)
        modes = std::max(modes, step.envelopes[deme].modes());
      size *= modes + 1;
    }
    position_.assign(size, -1);
  }

  ModeSet build(const TimeStep& step, const std::vector<Flow>& flows) {
    ModeSet set{};
    for (const Flow& flow : flows) set.flows.push_back({flow.source, flow.dest});
    const std::vector<Index> old = std::exchange(offsets_, list_modes(step, set));
    set.previous.resize(set.size());
    for (int mode = 0; mode < set.size(); ++mode)
      set.previous[mode] = find(offsets_[mode], static_cast<int>(old.size()));
    for (const Index offset : old) position_[offset] = -1;
    for (int mode = 0; mode < set.size(); ++mode) position_[offsets_[mode]] = mode;
    link(set);
    return set;
  }

  // For the set that was built last.
  [[nodiscard]] Boundary boundary(const ModeSet& set,
                                  const std::vector<MigrationLayout::Axis>& axes) const {
    Boundary boundary;
    for (int mode = 0; mode < set.size(); ++mode) {
      Index offset = 0;
      bool inside = true;
      for (int deme = 0; deme < demes_; ++deme) {
        const int k = set.modes[mode * demes_ + deme];
        inside &= k < axes[deme].extent;
        offset += k * axes[deme].stride;
      }
      if (inside) boundary.elements.push_back({mode, offset});
    }
    for (int deme = 0; deme < demes_; ++deme) {
      for (int mode = 0; mode < set.size(); ++mode) {
        if (set.modes[mode * demes_ + deme] == 1)
          boundary.pairs.push_back({mode, position_[offsets_[mode] - strides_[deme]]});
      }
      boundary.pair_starts.push_back(static_cast<std::int32_t>(boundary.pairs.size()));
    }
    return boundary;
  }

 private:
  // The modes that differ only on the last axis.
  struct Line {
    Index offset;
    int degree, colour, length;
    double weight;
  };

  [[nodiscard]] int find(Index offset, int missing) const {
    return position_[offset] < 0 ? missing : position_[offset];
  }

  // Orders the modes by degree, then by colour. Returns their offsets in the box.
  std::vector<Index> list_modes(const TimeStep& step, ModeSet& set) const {
    const auto weights_of = [](const Envelope& envelope) {
      std::vector<double> weights = envelope.attenuation();
      for (double& weight : weights) weight = std::exp(-weight);
      return weights;
    };
    std::vector<std::vector<double>> weights(demes_);
    std::ranges::transform(step.envelopes, weights.begin(), weights_of);
    const std::vector<double> by_degree = weights_of(step.degree);
    const double least = std::exp(-step.degree.limit());

    std::vector<Line> lines;
    std::vector<std::uint16_t> prefix(demes_), prefixes;
    const auto walk = [&](const auto& self, int deme, Line line) -> void {
      const auto& own = weights[deme];
      const int most = std::min(static_cast<int>(own.size()), step.degree.modes() - line.degree);
      for (; line.length < most && line.weight * own[line.length] >= least; ++line.length) {
        if (deme + 1 == demes_) continue;
        const int k = prefix[deme] = line.length;
        self(self, deme + 1,
             {line.offset + k * strides_[deme], line.degree + k, line.colour + k * (deme + 1), 0,
              line.weight * own[k]});
      }
      if (deme + 1 < demes_) return;
      line.colour %= demes_;
      lines.push_back(line);
      prefixes.insert(prefixes.end(), prefix.begin(), prefix.end());
    };
    walk(walk, 0, {0, 0, 0, 0, 1});

    Rows next(step.degree.modes() * demes_ + 1);
    for (const Line& line : lines) {
      for (int k = 0; k < line.length; ++k) ++next[(line.degree + k) * demes_ + line.colour + 1];
    }
    std::partial_sum(next.begin(), next.end(), next.begin());
    auto past_last_degree = next.begin();
    while (*past_last_degree < next.back()) past_last_degree += demes_;
    set.colour_starts.assign(next.begin(), past_last_degree + 1);
    std::vector<Index> offsets(set.size());
    set.modes.resize(offsets.size() * demes_);
    set.weights.resize(offsets.size());
    set.influx.resize(offsets.size());
    for (const std::uint16_t* modes = prefixes.data(); const Line& line : lines) {
      const auto curved = std::count_if(modes, modes + demes_, [](int k) { return k > 1; });
      const int highest = *std::max_element(modes, modes + demes_);
      for (int k = 0; k < line.length; ++k) {
        const int degree = line.degree + k, mode = next[degree * demes_ + line.colour]++;
        offsets[mode] = line.offset + k;
        for (int deme = 0; deme + 1 < demes_; ++deme) set.modes[mode * demes_ + deme] = modes[deme];
        set.modes[mode * demes_ + demes_ - 1] = k;
        set.weights[mode] =
            static_cast<float>(std::min(line.weight * weights.back()[k], by_degree[degree]));
        const auto all_curved = curved + (k > 1 ? 1 : 0);
        const int slope = all_curved == 0   ? degree
                          : all_curved == 1 ? 2 * std::max(highest, k) - 1
                                            : 0;
        set.influx[mode] = static_cast<float>(degree % 2 == 0 ? -2 * slope : 2 * slope);
      }
      modes += demes_;
    }
    return offsets;
  }

  void link(ModeSet& set) const {
    const int none = set.size();
    set.two_below.resize(set.modes.size());
    set.links.resize(offsets_.size() * set.flows.size());
    auto links = set.links.begin();
    for (int mode = 0; mode < none; ++mode) {
      const std::uint16_t* const modes = &set.modes[mode * demes_];
      const Index offset = offsets_[mode];
      for (int deme = 0; deme < demes_; ++deme) {
        set.two_below[mode * demes_ + deme] =
            modes[deme] < 2 ? none : position_[offset - 2 * strides_[deme]];
      }
      for (const auto [source, dest] : set.flows) {
        migration::Step::Links found{none, none, none};
        if (modes[dest] > 0) {
          const Index left = offset - strides_[dest];
          found.moved = find(left + strides_[source], none);
          if (modes[source] > 0) found.lowered = position_[left - strides_[source]];
          for (int drop = 2; drop < modes[dest] && found.raised == none; drop += 2) {
            found.raised = find(left + strides_[source] - drop * strides_[dest], none);
          }
        }
        *links++ = found;
      }
    }
  }

  int demes_;
  std::vector<Index> strides_, offsets_;
  Rows position_;  // in the current set, or -1
};

}  // namespace

ModeSets::ModeSets(const Event& event, const Schedule& schedule, const MigrationLayout& layout) {
  SetBuilder builder(schedule, static_cast<int>(event.demes.size()));
  Index rates = schedule.rate_count;
  for (auto step = schedule.steps.rbegin(); step != schedule.steps.rend(); ++step) {
    const std::vector<Flow>& flows = event.periods[step->period].flows;
    rates -= migration::rate_count(std::ssize(event.demes), std::ssize(flows));
    steps.push_back(builder.build(*step, flows));
    steps.back().rates = rates;
    if (steps.size() == 1) entry = builder.boundary(steps.back(), layout.ancient);
  }
  exit = builder.boundary(steps.back(), layout.recent);
}

}  // namespace driftfit::sfs
