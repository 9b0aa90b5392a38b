// One time step of the equations in system.hpp, and its derivatives.
//
// The solvers are written for a Team, which is one thread on a CPU and many on a GPU. It has:
//
//   Lanes                           the type for a mode's stages
//   each(waves, body)               body(i) for each number of each wave in turn
//   sum<T, N>(waves, body)          the same with body(i, std::array<T, N>&), and the N totals
//   largest(count, term)            the largest term(i), or 0
//   accumulate(waves, slots, body)  the same with body(i, Stages*), and the slots' totals
//   in_turns(count, turns, body)    body(i, now), which does its work of turn t only if now(t)
//   between_steps()                 may throw, to interrupt
//
// Only a body may write memory, and no code outside one may read what a body has written.
#pragma once

#include "migration/solver/degree_solver.hpp"

namespace driftfit::migration {

/// Arrays of stages have step.size + 1 elements. A solve returns false if it does not converge.
template <class Team>
class StepSolver {
 public:
  using Lanes = typename Team::Lanes;

  /// `mutations` says whether the source term applies.
  DRIFTFIT_PORTABLE StepSolver(const Team& team, const System& system, int step,
                               const double* rates, bool mutations, const Scratch& scratch)
      : team_(team),
        system_(system),
        step_(system.steps[step]),
        numbers_(system.numbers),
        rates_(rates + step_.rates),
        mutations_(mutations),
        sums_(scratch.sums),
        scratch_(scratch.degree),
        demes_(step_.demes),
        flows_(step_.flow_count),
        size_(step_.size) {
    team.each({demes_}, [&](Index deme) { sum(size_, deme) = {}; });
  }

  /// Solves for `stages` from the moments at the start, plus a `forcing` if that is not null.
  DRIFTFIT_PORTABLE bool solve(const double* start, const Stages* forcing, Stages* stages) const {
    const double mutations = mutations_ ? rates_[0] : 0;
    team_.each({1}, [&](Index) { stages[size_] = {}; });
    double magnitude = 0;
    for (int degree = 0; degree < step_.degrees; ++degree) {
      const Index first = step_.first_of(degree), count = step_.first_of(degree + 1) - first;
      const Solver solver(team_, *system_.radau, step_, degree, scratch_, false);
      const auto rates = team_.template sum<double, 2>({count}, [&](Index i, auto& totals) {
        const Index mode = first + i;
        Lanes known = start[mode] * Lanes::of(system_.radau->start) +
                      Lanes::all(mutations * step_.influx[mode]);
        if (forcing != nullptr) known += Lanes::of(forcing[mode]);
        double leaving = 0;
        for (Index flow = 0; flow < flows_; ++flow) {
          const Factors factor = factors(mode, flow);
          known += rate(flow) * from_below(mode, flow, factor);
          leaving += rate(flow) * lineages(mode, flow);
          const Index moved = links(mode, flow).moved;
          const bool linked = moved < size_;
          solver.neighbours[i * flows_ + flow] = {rate(flow) * factor.moved * linked,
                                                  i + (moved - mode) * linked};
        }
        known.to(solver.known[i]);
        solver.set_decay(i, drift(mode), leaving, totals);
        Lanes::all(start[mode]).to(stages[mode]);
      });
      if (!solver.solve(stages + first, rates, system_.tolerance, magnitude)) return false;
      team_.each({count}, [&](Index i) { update_sums(first + i, stages); });
    }
    return true;
  }

  /// The transpose: turns the adjoint of the end into those of the stages and, in place, the start.
  /// It runs from the highest degree down, with the adjoints of the sums in their place.
  DRIFTFIT_PORTABLE bool solve_transposed(double* adjoint, Stages* stages) const {
    team_.each({size_ * demes_}, [&](Index i) { Lanes{}.to(sums_[i]); });
    double magnitude =
        team_.largest(size_, [&](Index i) { return std::abs(adjoint[i]); }) / kStages;
    for (int degree = step_.degrees; degree-- > 0;) {
      const Index first = step_.first_of(degree), count = step_.first_of(degree + 1) - first;
      const Solver solver(team_, *system_.radau, step_, degree, scratch_, true);
      team_.each({count}, [&](Index i) {
        for (Index flow = 0; flow < flows_; ++flow) solver.neighbours[i * flows_ + flow] = {0, i};
      });
      const auto rates = team_.template sum<double, 2>({count}, [&](Index i, auto& totals) {
        const Index mode = first + i;
        Lanes known = adjoint[mode] * Lanes::of(Stages{{0, 0, 0, 0, 0, 0, 0, 1}});
        for (Index deme = 0; deme < demes_; ++deme) {
          known += Lanes::of(sum(mode, deme));
          add_unless_missing(Lanes::of(sum(mode, deme)), two_below(mode, deme), deme);
        }
        double leaving = 0;
        for (Index flow = 0; flow < flows_; ++flow) {
          leaving += rate(flow) * lineages(mode, flow);
          const Index moved = links(mode, flow).moved;
          if (Team::kConcurrent && moved == size_) continue;
          const Index slot = moved < size_ ? moved - first : count;  // the spare row
          solver.neighbours[slot * flows_ + flow] = {rate(flow) * factors(mode, flow).moved, i};
        }
        known.to(solver.known[i]);
        solver.set_decay(i, drift(mode), leaving, totals);
        Lanes{}.to(stages[mode]);
      });
      if (!solver.solve(stages + first, rates, system_.tolerance, magnitude)) return false;
      team_.in_turns(count, 1 + 3 * (demes_ - 1),
                     [&](Index i, const auto& now) { pass_down(first + i, stages, adjoint, now); });
    }
    return true;
  }

  /// forcing = hL stages + h source, which is linear in the rates.
  DRIFTFIT_PORTABLE void apply(const Stages* stages, Stages* forcing) const {
    const double mutations = mutations_ ? rates_[0] : 0;
    bool flowing = false;
    for (Index flow = 0; flow < flows_; ++flow) flowing |= rate(flow) != 0;
    team_.each(flowing ? step_.by_degree() : Waves{size_}, [&](Index mode) {
      Lanes total =
          Lanes::all(mutations * step_.influx[mode]) - drift(mode) * Lanes::of(stages[mode]);
      if (flowing) {
        for (Index flow = 0; flow < flows_; ++flow) {
          if (rate(flow) != 0) total += rate(flow) * whole_flow(mode, flow, stages);
        }
        update_sums(mode, stages);
      }
      total.to(forcing[mode]);
    });
  }

  /// Adds the gradient in the step's rates of adjoint_stages . forcing.
  DRIFTFIT_PORTABLE void add_rate_gradient(const Stages* stages, const Stages* adjoint_stages,
                                           double* gradient) const {
    const auto add_terms = [&](Index mode, Stages* slots) {
      const Lanes adjoint = Lanes::of(adjoint_stages[mode]);
      const Lanes both = adjoint * Lanes::of(stages[mode]);
      (static_cast<double>(step_.influx[mode]) * adjoint).add_to(slots[0]);
      for (Index flow = 0; flow < flows_; ++flow) {
        (adjoint * whole_flow(mode, flow, stages)).add_to(slots[1 + flow]);
      }
      for (Index deme = 0; deme < demes_; ++deme) {
        (of(mode, deme).decay * both).add_to(slots[1 + flows_ + deme]);
      }
      update_sums(mode, stages);
    };
    const Stages* const totals =
        team_.accumulate(step_.by_degree(), 1 + flows_ + demes_, add_terms);
    team_.each({rate_count(demes_, flows_)}, [&](Index i) {
      const Index stage = i - 1 - flows_;
      if (stage >= 0) {
        gradient[i] -= totals[1 + flows_ + stage / kStages].at[stage % kStages];
      } else if (i > 0 || mutations_) {
        gradient[i] += Lanes::of(totals[i]).total();
      }
    });
  }

 private:
  using Solver = DegreeSolver<Team>;

  // Per unit of rate: the factors of a flow's links, and of the mode two below.
  struct Factors {
    double moved, lowered, below;
  };

  [[nodiscard]] DRIFTFIT_INLINE double rate(Index flow) const { return rates_[1 + flow]; }
  [[nodiscard]] DRIFTFIT_INLINE const Step::Links& links(Index mode, Index flow) const {
    return step_.links[mode * flows_ + flow];
  }
  [[nodiscard]] DRIFTFIT_INLINE Index two_below(Index mode, Index deme) const {
    return step_.two_below[mode * demes_ + deme];
  }
  [[nodiscard]] DRIFTFIT_INLINE Stages& sum(Index mode, Index deme) const {
    return sums_[mode * demes_ + deme];
  }
  [[nodiscard]] DRIFTFIT_INLINE const ModeNumbers& of(Index mode, Index deme) const {
    return numbers_[step_.modes[mode * demes_ + deme]];
  }
  [[nodiscard]] DRIFTFIT_INLINE double lineages(Index mode, Index flow) const {
    return of(mode, step_.flows[flow].dest).lineages;
  }

  [[nodiscard]] DRIFTFIT_INLINE Factors factors(Index mode, Index flow) const {
    const double slope = of(mode, step_.flows[flow].dest).slope;
    const ModeNumbers& source = of(mode, step_.flows[flow].source);
    return {slope * source.up, slope * source.down, -slope};
  }

  [[nodiscard]] DRIFTFIT_INLINE Lanes drift(Index mode) const {
    Lanes total{};
    for (Index deme = 0; deme < demes_; ++deme) {
      total += of(mode, deme).decay * Lanes::of(rates_ + 1 + flows_ + deme * kStages);
    }
    return total;
  }

  // What a flow brings from lower degrees, once their sums are up to date.
  [[nodiscard]] DRIFTFIT_INLINE Lanes from_below(Index mode, Index flow,
                                                 const Factors& factor) const {
    const int dest = step_.flows[flow].dest;
    return factor.moved * Lanes::of(sum(links(mode, flow).raised, dest)) +
           factor.lowered * Lanes::of(sum(links(mode, flow).lowered, dest)) +
           factor.below * Lanes::of(sum(two_below(mode, dest), dest));
  }

  [[nodiscard]] DRIFTFIT_INLINE Lanes whole_flow(Index mode, Index flow,
                                                 const Stages* stages) const {
    const Factors factor = factors(mode, flow);
    return from_below(mode, flow, factor) +
           factor.moved * Lanes::of(stages[links(mode, flow).moved]) -
           lineages(mode, flow) * Lanes::of(stages[mode]);
  }

  DRIFTFIT_INLINE void update_sums(Index mode, const Stages* stages) const {
    for (Index deme = 0; deme < demes_; ++deme) {
      (Lanes::of(stages[mode]) + Lanes::of(sum(two_below(mode, deme), deme))).to(sum(mode, deme));
    }
  }

  // One thread adds to the spare row instead, which is cheaper than a branch.
  DRIFTFIT_INLINE void add_unless_missing(const Lanes& term, Index mode, Index deme) const {
    if (!Team::kConcurrent || mode < size_) term.add_to(sum(mode, deme));
  }

  // The transpose of `from_below`. In one degree, no two modes share one link of one flow. So a
  // turn takes one kind of link, and one source for each deme.
  template <class Now>
  DRIFTFIT_INLINE void pass_down(Index mode, const Stages* stages, double* adjoint,
                                 const Now& now) const {
    const Lanes own = Lanes::of(stages[mode]);
    if (now(0)) adjoint[mode] = (own * Lanes::of(system_.radau->start)).total();
    for (Index flow = 0; flow < flows_; ++flow) {
      const auto [source, dest] = step_.flows[flow];
      const int turn = 1 + 3 * (source < dest ? source : source - 1);
      if (!(now(turn) || now(turn + 1) || now(turn + 2)) || lineages(mode, flow) == 0) continue;
      const Factors factor = factors(mode, flow);
      const Step::Links link = links(mode, flow);
      const Lanes carried = rate(flow) * own;
      if (now(turn)) add_unless_missing(factor.moved * carried, link.raised, dest);
      if (now(turn + 1)) add_unless_missing(factor.lowered * carried, link.lowered, dest);
      if (now(turn + 2)) add_unless_missing(factor.below * carried, two_below(mode, dest), dest);
    }
  }

  const Team& team_;
  const System& system_;
  const Step step_;
  const ModeNumbers* numbers_;
  const double* rates_;
  bool mutations_;
  Stages* sums_;  // psi, as [mode][deme]
  Stages* scratch_;
  Index demes_, flows_, size_;
};

}  // namespace driftfit::migration
