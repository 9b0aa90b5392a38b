#include <vector>

#include "backend/cpu/degree_solver.hpp"
#include "backend/cpu/primitives.hpp"

namespace driftfit::backend::cpu {
namespace {

// The terms of the equation in backend/migration.hpp, for one step's set of modes.
class Terms {
 public:
  // Per unit of rate: the factors of a flow's links, and of the mode two below.
  struct Factors {
    double moved, lowered, below;
  };

  explicit Terms(const MigrationStep& step)
      : demes(step.set->demes),
        flows(std::ssize(step.set->flows)),
        size(step.set->size()),
        set_(*step.set),
        rates_(step.rates),
        sums_(step.scratch) {
    for (int k = 0; k < std::ssize(set_.degree_starts); ++k) {
      const double mode = k;
      by_mode_.push_back({mode, mode * (mode - 1) / 4, 2 * mode - 1, (mode + 1) / (2 * mode + 1),
                          (mode - 2) / (2 * mode - 3)});
    }
    std::fill_n(sums_ + size * demes, demes, Stages{});
  }

  const Index demes, flows, size;

  [[nodiscard]] Stages* spare_scratch() const { return sums_ + (size + 1) * demes; }
  [[nodiscard]] double rate(Index flow) const { return rates_[1 + flow]; }
  [[nodiscard]] const ModeSet::Links& links(Index mode, Index flow) const {
    return set_.links[mode * flows + flow];
  }
  [[nodiscard]] Stages& sum(Index mode, Index deme) const { return sums_[mode * demes + deme]; }
  [[nodiscard]] Stages& sum_below(Index mode, Index deme) const {
    return sum(set_.two_below[mode * demes + deme], deme);
  }
  [[nodiscard]] double decay(Index mode, Index deme) const { return of(mode, deme).decay; }
  [[nodiscard]] double lineages(Index mode, Index flow) const {
    return of(mode, set_.flows[flow].dest).lineages;
  }

  [[nodiscard]] Factors factors(Index mode, Index flow) const {
    const double slope = of(mode, set_.flows[flow].dest).slope;
    const ByMode& source = of(mode, set_.flows[flow].source);
    return {slope * source.up, slope * source.down, -slope};
  }

  [[nodiscard]] Lanes drift(Index mode) const {
    Lanes total{};
    for (Index deme = 0; deme < demes; ++deme)
      total += decay(mode, deme) * Lanes::of(rates_ + 1 + flows + deme * kStages);
    return total;
  }

  // What a flow brings from lower degrees, once their sums are up to date.
  [[nodiscard]] Lanes from_below(Index mode, Index flow, const Factors& factor) const {
    const int dest = set_.flows[flow].dest;
    return factor.moved * Lanes::of(sum(links(mode, flow).raised, dest)) +
           factor.lowered * Lanes::of(sum(links(mode, flow).lowered, dest)) +
           factor.below * Lanes::of(sum_below(mode, dest));
  }

  [[nodiscard]] Lanes whole_flow(Index mode, Index flow, const Stages* stages) const {
    const Factors factor = factors(mode, flow);
    return from_below(mode, flow, factor) +
           factor.moved * Lanes::of(stages[links(mode, flow).moved]) -
           lineages(mode, flow) * Lanes::of(stages[mode]);
  }

  void update_sums(Index mode, const Stages* stages) const {
    for (Index deme = 0; deme < demes; ++deme) {
      (Lanes::of(stages[mode]) + Lanes::of(sum_below(mode, deme))).to(sum(mode, deme));
    }
  }

 private:
  struct ByMode {
    double lineages, decay, slope, up, down;  // 2u b_k = up b_{k+1} + down b_{k-1}
  };

  [[nodiscard]] const ByMode& of(Index mode, Index deme) const {
    return by_mode_[set_.modes[mode * demes + deme]];
  }

  const ModeSet& set_;
  const double* rates_;
  Stages* sums_;  // psi, as [mode][deme]
  std::vector<ByMode> by_mode_;
};

bool solve(const MigrationStep& step, const double* start, const Stages* forcing, Stages* stages) {
  const ModeSet& set = *step.set;
  const Terms terms(step);
  const double mutations = step.mutations ? step.rates[0] : 0;
  const Lanes start_weights = Lanes::of(step.radau->start);
  stages[terms.size] = {};
  double magnitude = 0;
  for (std::size_t degree = 0; degree + 1 < set.degree_starts.size(); ++degree) {
    const Index first = set.degree_starts[degree], count = set.degree_starts[degree + 1] - first;
    DegreeSolver solver(step, terms.spare_scratch(), count, &set.weights[first], false);
    for (Index i = 0, mode = first; i < count; ++i, ++mode) {
      Lanes known = start[mode] * start_weights + Lanes::all(mutations * set.influx[mode]);
      if (forcing != nullptr) known += Lanes::of(forcing[mode]);
      double leaving = 0;
      for (Index flow = 0; flow < terms.flows; ++flow) {
        const auto factor = terms.factors(mode, flow);
        known += terms.rate(flow) * terms.from_below(mode, flow, factor);
        leaving += terms.rate(flow) * terms.lineages(mode, flow);
        const Index moved = terms.links(mode, flow).moved;
        const bool linked = moved < terms.size;
        solver.neighbours[i * terms.flows + flow] = {terms.rate(flow) * factor.moved * linked,
                                                     (moved - first) * linked};
      }
      known.to(solver.known[i]);
      solver.set_decay(i, terms.drift(mode), leaving);
      Lanes::all(start[mode]).to(stages[mode]);
    }
    if (!solver.solve(stages + first, step.tolerance, magnitude)) return false;
    for (Index mode = first; mode < first + count; ++mode) terms.update_sums(mode, stages);
  }
  return true;
}

// Runs from the highest degree down, with the adjoints of the sums in their place.
bool solve_transposed(const MigrationStep& step, double* adjoint, Stages* stages) {
  const ModeSet& set = *step.set;
  const Terms terms(step);
  std::fill_n(&terms.sum(0, 0), terms.size * terms.demes, Stages{});
  const Lanes start_weights = Lanes::of(step.radau->start);
  const Lanes last_stage = Lanes::of(Stages{{0, 0, 0, 0, 0, 0, 0, 1}});
  double magnitude = 0;
  for (Index mode = 0; mode < terms.size; ++mode)
    magnitude = std::max(magnitude, std::abs(adjoint[mode]) / kStages);
  for (std::size_t degree = set.degree_starts.size() - 1; degree-- > 0;) {
    const Index first = set.degree_starts[degree], count = set.degree_starts[degree + 1] - first;
    DegreeSolver solver(step, terms.spare_scratch(), count, nullptr, true);
    std::fill_n(solver.neighbours, count * terms.flows, DegreeSolver::Neighbour{});
    for (Index i = 0, mode = first; i < count; ++i, ++mode) {
      Lanes known = adjoint[mode] * last_stage;
      for (Index deme = 0; deme < terms.demes; ++deme) {
        known += Lanes::of(terms.sum(mode, deme));
        Lanes::of(terms.sum(mode, deme)).add_to(terms.sum_below(mode, deme));
      }
      double leaving = 0;
      for (Index flow = 0; flow < terms.flows; ++flow) {
        leaving += terms.rate(flow) * terms.lineages(mode, flow);
        const Index moved = terms.links(mode, flow).moved;
        const Index slot = moved < terms.size ? moved - first : count;  // the spare row
        solver.neighbours[slot * terms.flows + flow] = {
            terms.rate(flow) * terms.factors(mode, flow).moved, i};
      }
      known.to(solver.known[i]);
      solver.set_decay(i, terms.drift(mode), leaving);
      stages[mode] = {};
    }
    if (!solver.solve(stages + first, step.tolerance, magnitude)) return false;
    for (Index mode = first; mode < first + count; ++mode) {
      const Lanes own = Lanes::of(stages[mode]);
      adjoint[mode] = (own * start_weights).total();
      for (Index flow = 0; flow < terms.flows; ++flow) {
        if (terms.lineages(mode, flow) == 0) continue;
        const auto factor = terms.factors(mode, flow);
        const int dest = set.flows[flow].dest;
        const Lanes carried = terms.rate(flow) * own;
        (factor.moved * carried).add_to(terms.sum(terms.links(mode, flow).raised, dest));
        (factor.lowered * carried).add_to(terms.sum(terms.links(mode, flow).lowered, dest));
        (factor.below * carried).add_to(terms.sum_below(mode, dest));
      }
    }
  }
  return true;
}

void apply(const MigrationStep& step, const Stages* stages, Stages* forcing) {
  const Terms terms(step);
  const double mutations = step.mutations ? step.rates[0] : 0;
  const bool flowing = std::any_of(step.rates + 1, step.rates + 1 + terms.flows,
                                   [](double rate) { return rate != 0; });
  for (Index mode = 0; mode < terms.size; ++mode) {
    Lanes total = Lanes::all(mutations * step.set->influx[mode]) -
                  terms.drift(mode) * Lanes::of(stages[mode]);
    if (flowing) {
      for (Index flow = 0; flow < terms.flows; ++flow) {
        if (terms.rate(flow) != 0) total += terms.rate(flow) * terms.whole_flow(mode, flow, stages);
      }
      terms.update_sums(mode, stages);
    }
    total.to(forcing[mode]);
  }
}

void add_rate_gradient(const MigrationStep& step, const Stages* stages,
                       const Stages* adjoint_stages, double* gradient) {
  const Terms terms(step);
  Stages* const by_flow = terms.spare_scratch();
  std::vector<Stages> by_deme(terms.demes);
  std::fill_n(by_flow, terms.flows, Stages{});
  Lanes by_length{};
  for (Index mode = 0; mode < terms.size; ++mode) {
    const Lanes adjoint = Lanes::of(adjoint_stages[mode]), both = adjoint * Lanes::of(stages[mode]);
    by_length += static_cast<double>(step.set->influx[mode]) * adjoint;
    for (Index flow = 0; flow < terms.flows; ++flow)
      (adjoint * terms.whole_flow(mode, flow, stages)).add_to(by_flow[flow]);
    for (Index deme = 0; deme < terms.demes; ++deme)
      (terms.decay(mode, deme) * both).add_to(by_deme[deme]);
    terms.update_sums(mode, stages);
  }
  if (step.mutations) gradient[0] += by_length.total();
  for (Index flow = 0; flow < terms.flows; ++flow)
    gradient[1 + flow] += Lanes::of(by_flow[flow]).total();
  for (Index i = 0; i < terms.demes * kStages; ++i)
    gradient[1 + terms.flows + i] -= by_deme[i / kStages].at[i % kStages];
}

}  // namespace

const MigrationKernels kMigration{solve, solve_transposed, apply, add_rate_gradient};

}  // namespace driftfit::backend::cpu
