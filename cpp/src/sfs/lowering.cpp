// Turns a plan into operations.
//
// Going up, a tensor holds for each row the coefficients of a polynomial in its branches' allele
// frequencies. Going down, it holds the moments of those frequencies. One is the other's transpose,
// and so are the operations. Mutations that arise on a branch find every other frequency at 0.
#include <algorithm>

#include "sfs/builder.hpp"

namespace driftfit::sfs {
namespace {

using backend::kLeft;
using backend::Terms;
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

// A branch's effect on its modes. With no stretches it has neither part; the root has no damping.
struct Drift {
  std::optional<Tensor> source, damping;
};

// The matrices of a merge or a pulse, with the drift of the branches that it starts.
struct Mixing {
  Tensor source_values;                  // [in[0]][node]
  Tensor substitution;                   // [in[1]][out[1]][node]
  std::optional<Tensor> projection;      // [out[0]][node]
  std::optional<Tensor> node_mutations;  // [node], of out[0]
  std::optional<Tensor> dest_mutations;  // [in[1]], of out[1]
};

struct Rising {
  Tensor tensor;
  SharedGrouping grouping;
};

class Lowering : Builder {
 public:
  Lowering(const Timeline& timeline, const Pruning& pruning, const CellIndex& index)
      : Builder(static_cast<Index>(index.size())),
        timeline_(timeline),
        pruning_(pruning),
        index_(index) {}

  Program run(const Plan& plan) {
    rising_.resize(timeline_.events.size());
    for (event = 0; event < std::ssize(rising_); ++event) {
      if (plan.goes_down(event)) continue;
      rising_[event] = current().kind == Event::Kind::kSample    ? sample_up()
                       : current().kind == Event::Kind::kMigrate ? migrate_up()
                                                                 : mix_up();
    }
    std::optional<Tensor> moments;
    for (const int next : plan.downward) {
      event = next;
      moments =
          current().kind == Event::Kind::kMigrate ? migrate_down(*moments) : mix_down(moments);
    }
    if (moments) read_off(*moments, plan.meeting);
    return std::move(program);
  }

 private:
  [[nodiscard]] const Event& current() const { return timeline_.events[event]; }

  Drift drift(int branch) {
    const auto& stretches = timeline_.branches[branch].stretches;
    Drift whole;
    for (int i = static_cast<int>(stretches.size()) - 1; i >= 0; --i) {
      const Stretch& stretch = stretches[i];
      const Index modes = pruning_.modes[branch][i], kept = pruning_.modes[branch][i + 1];
      const Tensor both =
          table({Kind::kDrift, 0, branch, i}, {{branch, modes + kept}},
                Parameters().add(*stretch.recent, *stretch.ancient).add_sizes(stretch.era).indices);
      const Tensor source = both.truncated(branch, modes),
                   damping{{both.at.buffer, modes}, {{branch, kept, 1}}};
      if (!whole.source) {
        whole = {source, kept > 0 ? std::optional(damping) : std::nullopt};
        continue;
      }
      const Tensor older = *std::exchange(whole.source, product(source.axes, source, one()));
      add(*whole.source, older, damping);
      if (whole.damping) whole.damping = product(whole.damping->axes, *whole.damping, damping);
    }
    return whole;
  }

  Tensor damped(const Tensor& tensor, int branch, const std::optional<Tensor>& damping) {
    return damping
               ? product(tensor.truncated(branch, pruning_.ancient(branch)).axes, tensor, *damping)
               : tensor;
  }

  Mixing mixing() {
    const Event& mix = current();
    const int source = mix.in[0], dest = mix.in[1], merged = mix.out[0],
              nodes = pruning_.recent(merged);
    const Tensor values = table({Kind::kNodeValues, nodes}, {{kMode, nodes}, {kNode, nodes}});
    const auto values_of = [&](int branch) {
      return values.truncated(kMode, pruning_.ancient(branch)).renamed(kMode, branch);
    };
    Mixing result{values_of(source), values_of(dest), {}, {}, {}};

    const Tensor projection = table({Kind::kProjection, nodes}, {{merged, nodes}, {kNode, nodes}});
    const Drift above = drift(merged);
    if (above.source) result.node_mutations = product({{kNode, nodes}}, *above.source, projection);
    if (pruning_.ancient(merged) > 0) result.projection = damped(projection, merged, above.damping);
    if (mix.kind == Event::Kind::kPulse) {
      const int staying = mix.out[1];
      const Axis dest_modes{dest, pruning_.ancient(dest)};
      const Tensor whole = table({Kind::kSubstitution, 0, event},
                                 {dest_modes, {staying, pruning_.recent(staying)}, {kNode, nodes}},
                                 Parameters().add(mix.stay, mix.move).indices);
      const Drift rest = drift(staying);
      if (rest.source)
        result.dest_mutations = product({dest_modes}, *rest.source, whole.without(kNode));
      result.substitution = damped(whole, staying, rest.damping);
    }
    return result;
  }

  // Turns weights on the nodes into moments of the two branches below.
  Tensor from_nodes(const Mixing& matrices, const Tensor& weights) {
    if (current().in[0] == kNoBranch) return apply(matrices.substitution, weights);
    return apply(matrices.source_values, apply(matrices.substitution, weights, kNode));
  }

  // The matrices of a merge that has them prepared for the modes of both branches at once.
  Mixing merged_matrices(Mixing matrices) {
    for (auto* matrix : {&matrices.projection, &matrices.node_mutations}) {
      if (*matrix) *matrix = from_nodes(matrices, **matrix);
    }
    return matrices;
  }

  [[nodiscard]] bool as_matrix(const Tensor& tensor, const std::vector<int>& branches) const {
    auto columns = static_cast<double>(tensor.size());
    for (const int branch : branches) columns /= pruning_.ancient(branch);
    return prefers_matrix(timeline_, pruning_, event, columns);
  }

  void add_mutations(const Tensor& moments, const std::optional<Tensor>& source) {
    if (source) add(moments.edge(*source), *source, one());
  }

  void collect_mutations(const Rising& rising, const std::optional<Tensor>& source) {
    const Grouping& grouping = *rising.grouping;
    if (!source || grouping.private_cells.empty()) return;
    const Terms terms{.end = std::ssize(grouping.private_cells),
                      .row = {grouping.private_cells.data(), grouping.private_rows.data()}};
    add(result(), rising.tensor.edge(*source), *source, &terms);
  }

  Tensor mix_down(const std::optional<Tensor>& above) {
    Mixing matrices = mixing();
    if (!above) return from_nodes(matrices, *matrices.node_mutations);
    const bool whole = as_matrix(*above, current().out);
    if (whole) matrices = merged_matrices(matrices);
    Tensor moments = apply(*matrices.projection, *above);
    add_mutations(moments, matrices.node_mutations);
    if (!whole) moments = from_nodes(matrices, moments);
    add_mutations(moments, matrices.dest_mutations);
    return moments;
  }

  Rising mix_up() {
    const Event& mix = current();
    Mixing matrices = mixing();
    Rising rising = rising_[mix.children.back()];
    collect_mutations(rising, matrices.dest_mutations);
    if (mix.children.size() == 2) {
      const Rising& source = rising_[mix.children[0]];
      rising = join({apply(matrices.source_values, source.tensor), source.grouping},
                    {apply(matrices.substitution, rising.tensor), rising.grouping});
    } else if (as_matrix(rising.tensor, mix.in)) {
      matrices = merged_matrices(matrices);
    } else {
      if (mix.in[0] != kNoBranch) rising.tensor = apply(matrices.source_values, rising.tensor);
      rising.tensor = apply(matrices.substitution, rising.tensor, kNode);
    }
    collect_mutations(rising, matrices.node_mutations);
    if (matrices.projection) rising.tensor = apply(*matrices.projection, rising.tensor);
    return rising;
  }

  Rising sample_up() {
    const int sample = current().sample, branch = current().out[0], modes = pruning_.recent(branch);
    const SharedGrouping& leaf = index_.leaf(sample);
    return drift_up(
        {table({Kind::kSampling, modes, sample}, {{kRow, leaf->rows()}, {branch, modes}}), leaf});
  }

  Rising drift_up(Rising rising) {
    for (const int branch : current().out) {
      const Drift along = drift(branch);
      collect_mutations(rising, along.source);
      rising.tensor = damped(rising.tensor, branch, along.damping);
    }
    return rising;
  }

  Terms joined_terms(const SharedGrouping& joined) {
    program.groupings.push_back(joined);
    return {.end = joined->rows(),
            .row = {nullptr, joined->left.data(), joined->right.data()},
            .runs = joined->runs,
            .shared = kLeft};
  }

  // The product of two tensors, for each pair of their rows that the data has.
  Rising join(Rising left, Rising right) {
    const auto run = [](const Rising& side) {
      const Axis& last = side.tensor.axes.back();
      return last.label == kNode ? 0 : last.extent;
    };
    if (run(left) > run(right)) std::swap(left, right);
    const SharedGrouping joined = index_.join(left.grouping, right.grouping);
    std::vector<Axis> axes = left.tensor.without(kNode).axes;
    axes[0].extent = joined->rows();
    axes.insert(axes.end(), right.tensor.axes.begin() + 1, right.tensor.axes.end());
    const Terms terms = joined_terms(joined);
    return {product(axes, left.tensor, right.tensor, &terms), joined};
  }

  // Carries moments through the event. Its demes' axes are labelled `out` above and `in` below.
  Tensor solve(const Tensor& above) {
    const Event& migration = current();
    Tensor columns = above;
    for (const int branch : migration.out) columns = columns.without(branch);
    std::vector<Axis> axes = columns.axes;
    for (const int branch : migration.in) {
      if (branch != kNoBranch) axes.push_back({branch, pruning_.ancient(branch)});
    }
    const Tensor below = allocate(axes);
    Tensor columns_below = below;
    Transport layout{event, {}, {}};
    const auto axis_of = [](const Axis* axis) {
      return axis == nullptr ? Transport::Axis{1, 0} : Transport::Axis{axis->extent, axis->step};
    };
    for (std::size_t i = 0; i < migration.in.size(); ++i) {
      layout.ancient.push_back(axis_of(above.find(migration.out[i])));
      layout.recent.push_back(axis_of(below.find(migration.in[i])));
      columns_below = columns_below.without(migration.in[i]);
    }
    Parameters parameters;
    for (const Period& period : migration.periods) {
      parameters.add(*period.recent, *period.ancient);
      for (const Era& era : period.eras) parameters.add_sizes(era);
      for (const Flow& flow : period.flows) parameters.add(*flow.rate);
    }
    const Tensor rates =
        table({Kind::kRates, 0, event}, {{kMode, pruning_.schedules.at(event).rate_count}},
              parameters.indices);
    transport(columns_below, columns, rates, std::move(layout));
    return below;
  }

  // The event's new mutations, and its matrix, from a solve of each mode above.
  std::pair<Tensor, Tensor> migration_matrix() {
    std::vector<Axis> modes;
    Index count = 1;
    for (const int branch : current().out) {
      modes.push_back({branch, pruning_.recent(branch)});
      count *= modes.back().extent;
    }
    std::vector<Axis> axes = modes;
    axes.insert(axes.begin(), {kColumn, count + 1});
    const Tensor solved = solve(table({Kind::kUnitColumns, static_cast<int>(count)}, axes));
    Tensor matrix = solved.without(kColumn);
    const Tensor mutations = matrix;
    Index step = solved.axes[0].step;
    matrix.at.offset = step;
    for (auto axis = modes.rbegin(); axis != modes.rend(); step *= axis->extent, ++axis) {
      matrix.axes.insert(matrix.axes.begin(), {axis->label, axis->extent, step});
    }
    return {mutations, matrix};
  }

  Tensor migrate_down(Tensor moments) {
    const bool whole = as_matrix(moments, current().out);
    for (const int branch : current().out) {
      const Drift along = drift(branch);
      if (!along.damping) continue;
      std::vector<Axis> axes = moments.axes;
      std::ranges::find(axes, branch, &Axis::label)->extent = pruning_.recent(branch);
      moments = product(axes, moments, *along.damping);
      add_mutations(moments, along.source);
    }
    if (!whole) return solve(moments);
    const auto [mutations, matrix] = migration_matrix();
    moments = apply(matrix, moments);
    add_mutations(moments, mutations);
    return moments;
  }

  Rising migrate_up() {
    const std::vector<int>& children = current().children;
    Rising rising = rising_[children[0]];
    for (std::size_t i = 1; i < children.size(); ++i) rising = join(rising, rising_[children[i]]);
    const auto [mutations, matrix] = migration_matrix();
    collect_mutations(rising, mutations);
    rising.tensor = apply(matrix, rising.tensor);
    return drift_up(rising);
  }

  // Contracts the moments with one rising tensor after another, once for each distinct prefix.
  void read_off(Tensor moments, const std::vector<int>& meeting) {
    std::vector<Axis> axes;
    for (const int below : meeting) {
      const std::vector<Axis>& own = rising_[below].tensor.axes;
      axes.insert(axes.end(), own.begin() + 1, own.end());
    }
    if (!std::ranges::equal(axes, moments.axes, {}, &Axis::label, &Axis::label))
      moments = product(axes, moments, one());
    SharedGrouping done;
    for (const int below : meeting) {
      event = below;
      const auto& [tensor, grouping] = rising_[below];
      const bool first = done == nullptr, last = below == meeting.back();
      done = first ? grouping : index_.join(done, grouping);
      axes.erase(axes.begin(), axes.begin() + std::ssize(tensor.axes) - 1);
      Terms terms = first ? Terms{.end = done->rows()} : joined_terms(done);
      if (last) {
        terms.row[backend::kOut] = done->cell_of_row.data();
        add(result(), moments, tensor, &terms);
      } else {
        std::vector<Axis> with_rows = axes;
        with_rows.insert(with_rows.begin(), {kRow, done->rows()});
        moments = product(with_rows, moments, tensor, first ? nullptr : &terms);
      }
    }
  }

  const Timeline& timeline_;
  const Pruning& pruning_;
  const CellIndex& index_;
  std::vector<Rising> rising_;  // what each event below the cut leaves
};

}  // namespace

Program lower(const Timeline& timeline, const Pruning& pruning, const CellIndex& index,
              const Plan& plan) {
  return Lowering(timeline, pruning, index).run(plan);
}

}  // namespace driftfit::sfs
