// Carries one column of a tensor through all the steps of a migration job, or its adjoint back.
#pragma once

#include "backend/migration/step_solver.hpp"

namespace driftfit::backend {

/// Both directions return false if a step does not converge.
template <class Team>
class ColumnSolver {
 public:
  DRIFTFIT_PORTABLE ColumnSolver(const Team& team, const MigrationJob& job, Index column,
                                 Stages* scratch)
      : team_(team), job_(job), column_(column), scratch_(job, scratch) {}

  /// The value or the tangent.
  [[nodiscard]] DRIFTFIT_PORTABLE bool forward() const {
    const bool value = job_.reading == MigrationJob::Reading::kValue;
    const bool forced = !value && job_.rate_slopes != nullptr;
    double* const moments = scratch_.moments;
    clear(moments, job_.steps[0].size);
    if (job_.from != nullptr) enter(job_.from + job_.columns[column_].ancient, moments);
    for (int i = 0; i < job_.step_count; ++i) {
      Stages* const stages = value && job_.kept != nullptr ? kept(i) : scratch_.stages;
      if (forced) step(i, job_.rate_slopes, true).apply(kept(i), scratch_.forcing);
      const Stages* const forcing = forced ? scratch_.forcing : nullptr;
      if (!step(i, job_.rates, value).solve(moments, forcing, stages)) return false;
      const bool last = i + 1 == job_.step_count;
      const MigrationStep& next = job_.steps[last ? i : i + 1];
      team_.each({next.size}, [&](Index mode) {
        moments[mode] = stages[last ? mode : next.previous[mode]].at[kStages - 1];
      });
      team_.between_steps();
    }
    leave(moments, job_.to + job_.columns[column_].recent);
    return true;
  }

  [[nodiscard]] DRIFTFIT_PORTABLE bool backward() const {
    double *adjoint = scratch_.moments, *earlier = scratch_.spare;
    clear(adjoint, job_.steps[job_.step_count - 1].size);
    leave_transposed(job_.from + job_.columns[column_].recent, adjoint);
    for (int i = job_.step_count; i-- > 0;) {
      const MigrationStep& current = job_.steps[i];
      if (!step(i, job_.rates, true).solve_transposed(adjoint, scratch_.stages)) return false;
      if (job_.rate_adjoints != nullptr) {
        double* const gradient = job_.rate_adjoints + column_ * job_.rate_count + current.rates;
        step(i, job_.rates, true).add_rate_gradient(kept(i), scratch_.stages, gradient);
      }
      team_.between_steps();
      if (i == 0) break;
      const Index size = job_.steps[i - 1].size;
      clear(earlier, size);
      team_.each({current.size}, [&](Index mode) {
        if (current.previous[mode] < size) earlier[current.previous[mode]] = adjoint[mode];
      });
      earlier = std::exchange(adjoint, earlier);
    }
    if (job_.to != nullptr) enter_transposed(adjoint, job_.to + job_.columns[column_].ancient);
    return true;
  }

 private:
  using Pair = Gateway::Pair;
  using Place = Gateway::Place;

  [[nodiscard]] DRIFTFIT_PORTABLE StepSolver<Team> step(int i, const double* rates,
                                                        bool mutations) const {
    return {team_, job_, i, rates, mutations && column_ == 0, scratch_};
  }

  [[nodiscard]] DRIFTFIT_PORTABLE Stages* kept(int step) const {
    return job_.kept + column_ * job_.kept_per_column + job_.steps[step].kept;
  }

  DRIFTFIT_PORTABLE void clear(double* numbers, Index count) const {
    team_.each({count}, [&](Index i) { numbers[i] = 0; });
  }

  template <class Body>
  DRIFTFIT_PORTABLE void each_place(const Gateway& gateway, const Body& body) const {
    team_.each({gateway.place_count}, [&](Index i) { body(gateway.places[i]); });
  }

  // Changes on different axes commute, so a transpose takes them in the same order.
  template <class Body>
  DRIFTFIT_PORTABLE void each_pair(const Gateway& gateway, const Body& body) const {
    team_.each({gateway.pair_starts[job_.demes], job_.demes, gateway.pair_starts},
               [&](Index i) { body(gateway.pairs[i]); });
  }

  DRIFTFIT_PORTABLE void enter(const double* column, double* moments) const {
    each_place(job_.entry, [&](Place at) { moments[at.mode] = column[at.offset]; });
    each_pair(job_.entry,
              [&](Pair at) { moments[at.one] = 2 * moments[at.one] - moments[at.zero]; });
  }

  DRIFTFIT_PORTABLE void enter_transposed(double* adjoint, double* column) const {
    each_pair(job_.entry, [&](Pair at) {
      adjoint[at.zero] -= adjoint[at.one];
      adjoint[at.one] *= 2;
    });
    each_place(job_.entry, [&](Place at) { column[at.offset] += adjoint[at.mode]; });
  }

  DRIFTFIT_PORTABLE void leave(double* moments, double* column) const {
    each_pair(job_.exit,
              [&](Pair at) { moments[at.one] = (moments[at.one] + moments[at.zero]) / 2; });
    each_place(job_.exit, [&](Place at) { column[at.offset] += moments[at.mode]; });
  }

  DRIFTFIT_PORTABLE void leave_transposed(const double* column, double* adjoint) const {
    each_place(job_.exit, [&](Place at) { adjoint[at.mode] = column[at.offset]; });
    each_pair(job_.exit, [&](Pair at) { adjoint[at.zero] += adjoint[at.one] /= 2; });
  }

  const Team& team_;
  const MigrationJob& job_;
  Index column_;
  MigrationScratch scratch_;
};

}  // namespace driftfit::backend
