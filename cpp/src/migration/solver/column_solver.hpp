// Carries one column of a tensor through all the steps of a migration system, or its adjoint back.
#pragma once

#include "migration/solver/step_solver.hpp"

namespace driftfit::migration {

/// Both directions return false if a step does not converge.
template <class Team>
class ColumnSolver {
 public:
  DRIFTFIT_PORTABLE ColumnSolver(const Team& team, const System& system, Index column,
                                 Stages* scratch)
      : team_(team), system_(system), column_(column), scratch_(system, scratch) {}

  /// The value or the tangent.
  [[nodiscard]] DRIFTFIT_PORTABLE bool forward() const {
    const bool value = system_.reading == System::Reading::kValue;
    const bool forced = !value && system_.rate_slopes != nullptr;
    double* const moments = scratch_.moments;
    clear(moments, system_.steps[0].size);
    if (system_.from != nullptr) enter(system_.from + system_.columns[column_].ancient, moments);
    for (int i = 0; i < system_.step_count; ++i) {
      Stages* const stages = value && system_.kept != nullptr ? kept(i) : scratch_.stages;
      if (forced) step(i, system_.rate_slopes, true).apply(kept(i), scratch_.forcing);
      const Stages* const forcing = forced ? scratch_.forcing : nullptr;
      if (!step(i, system_.rates, value).solve(moments, forcing, stages)) return false;
      const bool last = i + 1 == system_.step_count;
      const Step& next = system_.steps[last ? i : i + 1];
      team_.each({next.size}, [&](Index mode) {
        moments[mode] = stages[last ? mode : next.previous[mode]].at[kStages - 1];
      });
      team_.between_steps();
    }
    leave(moments, system_.to + system_.columns[column_].recent);
    return true;
  }

  [[nodiscard]] DRIFTFIT_PORTABLE bool backward() const {
    double *adjoint = scratch_.moments, *earlier = scratch_.spare;
    clear(adjoint, system_.steps[system_.step_count - 1].size);
    leave_transposed(system_.from + system_.columns[column_].recent, adjoint);
    for (int i = system_.step_count; i-- > 0;) {
      const Step& current = system_.steps[i];
      if (!step(i, system_.rates, true).solve_transposed(adjoint, scratch_.stages)) return false;
      if (system_.rate_adjoints != nullptr) {
        double* const gradient =
            system_.rate_adjoints + column_ * system_.rate_count + current.rates;
        step(i, system_.rates, true).add_rate_gradient(kept(i), scratch_.stages, gradient);
      }
      team_.between_steps();
      if (i == 0) break;
      const Index size = system_.steps[i - 1].size;
      clear(earlier, size);
      team_.each({current.size}, [&](Index mode) {
        if (current.previous[mode] < size) earlier[current.previous[mode]] = adjoint[mode];
      });
      earlier = std::exchange(adjoint, earlier);
    }
    if (system_.to != nullptr)
      enter_transposed(adjoint, system_.to + system_.columns[column_].ancient);
    return true;
  }

 private:
  using Pair = Boundary::Pair;
  using Element = Boundary::Element;

  [[nodiscard]] DRIFTFIT_PORTABLE StepSolver<Team> step(int i, const double* rates,
                                                        bool mutations) const {
    return {team_, system_, i, rates, mutations && column_ == 0, scratch_};
  }

  [[nodiscard]] DRIFTFIT_PORTABLE Stages* kept(int step) const {
    return system_.kept + column_ * system_.kept_per_column + system_.steps[step].kept;
  }

  DRIFTFIT_PORTABLE void clear(double* numbers, Index count) const {
    team_.each({count}, [&](Index i) { numbers[i] = 0; });
  }

  template <class Body>
  DRIFTFIT_PORTABLE void each_element(const Boundary& boundary, const Body& body) const {
    team_.each({boundary.element_count}, [&](Index i) { body(boundary.elements[i]); });
  }

  // Changes on different axes commute, so a transpose takes them in the same order.
  template <class Body>
  DRIFTFIT_PORTABLE void each_pair(const Boundary& boundary, const Body& body) const {
    team_.each({boundary.pair_starts[system_.demes], system_.demes, boundary.pair_starts},
               [&](Index i) { body(boundary.pairs[i]); });
  }

  DRIFTFIT_PORTABLE void enter(const double* column, double* moments) const {
    each_element(system_.entry, [&](Element at) { moments[at.mode] = column[at.offset]; });
    each_pair(system_.entry,
              [&](Pair at) { moments[at.one] = 2 * moments[at.one] - moments[at.zero]; });
  }

  DRIFTFIT_PORTABLE void enter_transposed(double* adjoint, double* column) const {
    each_pair(system_.entry, [&](Pair at) {
      adjoint[at.zero] -= adjoint[at.one];
      adjoint[at.one] *= 2;
    });
    each_element(system_.entry, [&](Element at) { column[at.offset] += adjoint[at.mode]; });
  }

  DRIFTFIT_PORTABLE void leave(double* moments, double* column) const {
    each_pair(system_.exit,
              [&](Pair at) { moments[at.one] = (moments[at.one] + moments[at.zero]) / 2; });
    each_element(system_.exit, [&](Element at) { column[at.offset] += moments[at.mode]; });
  }

  DRIFTFIT_PORTABLE void leave_transposed(const double* column, double* adjoint) const {
    each_element(system_.exit, [&](Element at) { adjoint[at.mode] = column[at.offset]; });
    each_pair(system_.exit, [&](Pair at) { adjoint[at.zero] += adjoint[at.one] /= 2; });
  }

  const Team& team_;
  const System& system_;
  Index column_;
  Scratch scratch_;
};

}  // namespace driftfit::migration
