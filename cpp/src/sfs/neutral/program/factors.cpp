#include "sfs/neutral/program/factors.hpp"

#include <algorithm>
#include <utility>

#include "basis/modes.hpp"

namespace driftfit::sfs {
namespace {

using Kind = Table::Kind;

class Parameters {
 public:
  std::vector<int> indices;

  template <class... Quantities>
  Parameters& add(const Quantities&... quantities) {
    for (const Quantity* quantity : {&quantities...}) {
      for (const auto& [index, weight] : quantity->terms) {
        if (std::ranges::count(indices, index) == 0) indices.push_back(index);
      }
    }
    return *this;
  }

  Parameters& add_sizes(const Era& era) {
    const Epoch& epoch = *era.epoch;
    return era.constant() ? add(epoch.end_size)
                          : add(epoch.start_size, epoch.end_size, epoch.end_time, *era.start_time);
  }
};

// The element at index 0 of every axis: the chance that the allele is absent everywhere.
Tensor origin(const Tensor& tensor) { return {tensor.at, {}}; }

}  // namespace

FactorBuilder::FactorBuilder(const Timeline& timeline, const Truncation& truncation,
                             const Network& network, const CellIndex& index)
    : Builder(static_cast<Index>(index.size())),
      network_(network),
      index_(index),
      timeline_(timeline),
      truncation_(truncation) {}

std::vector<Axis> FactorBuilder::axes_of(const Labels& labels) const {
  std::vector<Axis> axes;
  axes.reserve(labels.size() + 1);
  for (const int label : labels) {
    axes.push_back({label, static_cast<Index>(network_.extents[label])});
  }
  return axes;
}

Tensor FactorBuilder::make(const Factor& factor, const Labels& tail) {
  event = factor.event;
  const Event& own = timeline_.events[event];
  const int branch = factor.kind == Factor::Kind::kDrift ? factor.above[0] : own.out[0];
  const int modes = truncation_.recent(branch);
  const Axis recent{network_.recent(branch), modes};
  switch (factor.kind) {
    case Factor::Kind::kSample: {
      const Axis rows{kRow, index_.leaf(factor.sample)->rows()};
      const Table sampling{Kind::kSampling, modes, event};
      return drifted(
          table(sampling, {rows, {branch, modes}}, Parameters().add(own.inbreeding).indices),
          branch, tail);
    }
    case Factor::Kind::kProjection:
      return drifted(table({Kind::kProjection, modes}, {{branch, modes}, recent}), branch, tail);
    case Factor::Kind::kDrift:
      return drifted(table({Kind::kIdentity, modes}, {{branch, modes}, recent}), branch, tail);
    case Factor::Kind::kMigration:
      return migration_matrix(factor, tail);
    default:
      break;
  }
  const Axis below = axes_of(factor.below)[0];
  if (factor.above.size() == 1) {
    const Tensor values = table({Kind::kNodeValues, modes}, {{below.label, modes}, recent});
    return arranged(values.truncated(below.label, below.extent), tail);
  }
  const Axis staying{own.out[1], truncation_.recent(own.out[1])};
  return drifted(table({Kind::kSubstitution, 0, event}, {below, staying, recent},
                       Parameters().add(own.stay, own.move).indices),
                 staying.label, tail);
}

FactorBuilder::Drift FactorBuilder::drift(int branch) {
  const auto& stretches = timeline_.branches[branch].stretches;
  Drift whole;
  for (int i = static_cast<int>(stretches.size()) - 1; i >= 0; --i) {
    const Stretch& stretch = stretches[i];
    const Index modes = truncation_.modes[branch][i], kept = truncation_.modes[branch][i + 1];
    const Tensor both =
        table({Kind::kDrift, 0, branch, i}, {{branch, modes + kept}},
              Parameters().add(*stretch.recent, *stretch.ancient).add_sizes(stretch.era).indices);
    const Tensor source = both.truncated(branch, modes);
    const Tensor damping{{both.at.buffer, modes}, {{branch, kept, 1}}};
    if (i + 1 == std::ssize(stretches)) {
      whole = {source, kept > 0 ? std::optional(damping) : std::nullopt};
      continue;
    }
    const Tensor older = std::exchange(whole.source, product(source.axes, source, one()));
    add(whole.source, older, damping);
    if (whole.damping) whole.damping = product(whole.damping->axes, *whole.damping, damping);
  }
  return whole;
}

// Takes a tensor from the modes at a branch's recent end to those at its ancient end.
Tensor FactorBuilder::drifted(const Tensor& tensor, int branch, const Labels& tail) {
  const auto [source, damping] = drift(branch);
  if (!damping) return product(tensor.without(branch).axes, tensor, source);
  const Tensor kept = tensor.truncated(branch, truncation_.ancient(branch));
  Tensor out = product(ending_in(kept.axes, tail), tensor, *damping);
  add(out.without(branch), tensor, source);
  return out;
}

// A solve leaves out the certainty of no allele, which it would round, and gives the new mutations
// of its first column at a rate of 1. That is right where the certainty is 1 / mutation_rate.
Tensor FactorBuilder::migrate(const Factor& factor, const Tensor& moments, const Labels& tail) {
  event = factor.event;
  const auto mass = [&](double sign) {
    return table({.kind = Kind::kOnes, .first = sign / mutation_rate<double>()}, {});
  };
  add(origin(moments), mass(-1), one());
  Tensor below = solve(factor, moments, factor.above, tail);
  add(origin(below), mass(1), one());
  return below;
}

Tensor FactorBuilder::migration_matrix(const Factor& factor, const Labels& tail) {
  const std::vector<Axis> columns = axes_of(factor.above);
  std::vector<Axis> axes = columns;
  Labels spare;
  for (const Axis& axis : columns) {
    spare.push_back(kFirstSpare - axis.label);
    axes.push_back({spare.back(), axis.extent});
  }
  const auto count = static_cast<int>(network_.width(factor.above));
  const Tensor units = table({.kind = Kind::kIdentity, .modes = count, .first = 0}, axes);
  const Tensor solved = solve(factor, units, spare, {});
  const Tensor scales = table({.kind = Kind::kOnes, .first = mutation_rate<double>()}, columns);
  Tensor matrix = product(ending_in(solved.axes, tail), solved, scales);
  add(origin(matrix), one(), one());
  return matrix;
}

// `labels` name the axes of `above` that belong to the event's demes.
Tensor FactorBuilder::solve(const Factor& factor, const Tensor& above, const Labels& labels,
                            const Labels& tail) {
  const Event& migration = timeline_.events[event];
  Tensor columns = above;
  for (const int label : labels) columns = columns.without(label);
  std::vector<Axis> axes = axes_of(factor.below);
  axes.insert(axes.begin(), columns.axes.begin(), columns.axes.end());
  Tensor below = allocate(ending_in(axes, tail)), columns_below = below;
  MigrationLayout layout;
  const auto axis_of = [](const Axis* axis) {
    return axis == nullptr ? MigrationLayout::Axis{1, 0}
                           : MigrationLayout::Axis{axis->extent, axis->stride};
  };
  for (std::size_t i = 0; i < labels.size(); ++i) {
    layout.ancient.push_back(axis_of(above.find(labels[i])));
    layout.recent.push_back(axis_of(below.find(migration.in[i])));
    columns_below = columns_below.without(migration.in[i]);
  }
  Parameters parameters;
  for (const Period& period : migration.periods) {
    parameters.add(*period.recent, *period.ancient);
    for (const Era& era : period.eras) parameters.add_sizes(era);
    for (const Flow& flow : period.flows) parameters.add(*flow.rate);
  }
  const Axis numbers{kFirstSpare, truncation_.schedules.at(event).rate_count};
  const Tensor rates = table({Kind::kRates, 0, event}, {numbers}, parameters.indices);
  add_migration(columns_below, columns, rates, std::move(layout));
  return below;
}

}  // namespace driftfit::sfs
