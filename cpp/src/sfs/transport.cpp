#include "sfs/transport.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "backend/kernels.hpp"
#include "driftfit/errors.hpp"
#include "support/memory.hpp"
#include "support/parallel.hpp"
#include "support/text.hpp"

namespace driftfit::sfs {
namespace {

using backend::kStages;
using backend::Stages;

constexpr double kSolveTolerance = 0.03;  // in units of the cutoff

void enter(const Gateway& gateway, const double* column, std::vector<double>& moments) {
  for (const auto& [mode, offset] : gateway.places) moments[mode] = column[offset];
  for (const auto& [one, zero] : gateway.linear) moments[one] = 2 * moments[one] - moments[zero];
}

void enter_transposed(const Gateway& gateway, std::vector<double>& adjoint, double* column) {
  for (const auto& [one, zero] : gateway.linear | std::views::reverse) {
    adjoint[zero] -= adjoint[one];
    adjoint[one] *= 2;
  }
  for (const auto& [mode, offset] : gateway.places) column[offset] += adjoint[mode];
}

void leave(const Gateway& gateway, std::vector<double>& moments, double* column) {
  for (const auto& [one, zero] : gateway.linear) moments[one] = (moments[one] + moments[zero]) / 2;
  for (const auto& [mode, offset] : gateway.places) column[offset] += moments[mode];
}

void leave_transposed(const Gateway& gateway, const double* column, std::vector<double>& adjoint) {
  for (const auto& [mode, offset] : gateway.places) adjoint[mode] = column[offset];
  for (const auto& [one, zero] : gateway.linear | std::views::reverse)
    adjoint[zero] += adjoint[one] /= 2;
}

// Takes the end of the step before, whose stages end in a zero, to the start of `step`.
void carry(const ModeSets::Step& step, const Stages* before, std::vector<double>& moments) {
  moments.resize(step.set.size());
  for (std::size_t mode = 0; mode < moments.size(); ++mode)
    moments[mode] = before[step.previous[mode]].at[kStages - 1];
}

void finish(const ModeSets& sets, const Stages* last, std::vector<double>& moments,
            double* column) {
  for (std::size_t mode = 0; mode < moments.size(); ++mode)
    moments[mode] = last[mode].at[kStages - 1];
  leave(sets.exit, moments, column);
}

}  // namespace

struct TransportSolver::Workspace {
  std::unique_ptr<Stages[]> storage;
  Stages *stages = nullptr, *forcing = nullptr, *scratch = nullptr;
  std::vector<double> moments, spare;
  int worker = 0;
};

TransportSolver::TransportSolver(const Operation& operation, const Timeline& timeline,
                                 const Pruning& pruning, std::string name,
                                 const Execution& execution)
    : sets_(timeline.events[operation.event], pruning.schedules.at(operation.event),
            *operation.transport),
      columns_{{0, 0}},
      stage_offsets_{0},
      tolerance_(kSolveTolerance * std::exp(-pruning.limit)),
      name_(std::move(name)),
      execution_(execution) {
  for (const auto& [extent, step] : operation.nest.loops | std::views::reverse) {
    const std::size_t inner = columns_.size();
    for (std::size_t i = inner; i < inner * extent; ++i) {
      columns_.push_back({columns_[i - inner][0] + step[backend::kOut],
                          columns_[i - inner][1] + step[backend::kLeft]});
    }
  }
  for (const auto& step : sets_.steps)
    stage_offsets_.push_back(stage_offsets_.back() + step.set.size() + 1);
}

template <class Body>
void TransportSolver::for_each_column(const Body& body) {
  Index modes = 0, scratch = 0;
  for (const auto& step : sets_.steps) {
    modes = std::max<Index>(modes, step.set.size() + 1);
    scratch = std::max(scratch, backend::scratch_size(step.set));
  }
  std::vector<Workspace> workspaces(execution_.threads);
  parallel_for(columns_.size(), execution_.threads, [&](std::size_t column, int worker) {
    Workspace& own = workspaces[worker];
    if (!own.storage) {
      own.storage = make_large_array<Stages>(2 * modes + scratch);
      own.stages = own.storage.get();
      own.forcing = own.stages + modes;
      own.scratch = own.forcing + modes;
      own.worker = worker;
    }
    body(column, own);
  });
}

backend::MigrationStep TransportSolver::step(std::size_t index, const double* rates, bool mutations,
                                             Workspace& workspace) const {
  const ModeSets::Step& step = sets_.steps[index];
  return {&step.set,  &backend::Radau::tables(), rates + step.rates, mutations,
          tolerance_, workspace.scratch};
}

Stages* TransportSolver::kept(std::size_t column, std::size_t step) const {
  return &stages_[column * stage_offsets_.back() + stage_offsets_[step]];
}

void TransportSolver::check(bool converged, int worker) const {
  require<LimitError>(converged, "the equations for the ", name_,
                      " did not converge: the rates or sizes are too extreme");
  if (worker == 0) execution_.check_interrupt();
}

void TransportSolver::solve(const double* in, const double* rates, double* out, bool keep_stages) {
  const backend::MigrationKernels& kernels = *backend::kernels().migration;
  if (keep_stages) stages_ = make_large_array<Stages>(columns_.size() * stage_offsets_.back());
  for_each_column([&](std::size_t column, Workspace& own) {
    own.moments.assign(sets_.steps[0].set.size(), 0);
    enter(sets_.entry, in + columns_[column][1], own.moments);
    Stages* stages = nullptr;
    for (std::size_t i = 0; i < sets_.steps.size(); ++i) {
      if (i > 0) carry(sets_.steps[i], stages, own.moments);
      stages = keep_stages ? kept(column, i) : own.stages;
      check(kernels.solve(step(i, rates, column == 0, own), own.moments.data(), nullptr, stages),
            own.worker);
    }
    finish(sets_, stages, own.moments, out + columns_[column][0]);
  });
}

void TransportSolver::tangent(const double* in_slope, const double* rates,
                              const double* rate_slopes, double* out_slope) {
  const backend::MigrationKernels& kernels = *backend::kernels().migration;
  for_each_column([&](std::size_t column, Workspace& own) {
    own.moments.assign(sets_.steps[0].set.size(), 0);
    if (in_slope != nullptr) enter(sets_.entry, in_slope + columns_[column][1], own.moments);
    for (std::size_t i = 0; i < sets_.steps.size(); ++i) {
      if (i > 0) carry(sets_.steps[i], own.stages, own.moments);
      if (rate_slopes != nullptr)
        kernels.apply(step(i, rate_slopes, column == 0, own), kept(column, i), own.forcing);
      const Stages* const forcing = rate_slopes != nullptr ? own.forcing : nullptr;
      check(kernels.solve(step(i, rates, false, own), own.moments.data(), forcing, own.stages),
            own.worker);
    }
    finish(sets_, own.stages, own.moments, out_slope + columns_[column][0]);
  });
}

void TransportSolver::adjoint(const double* out_adjoint, const double* rates, double* in_adjoint,
                              double* rate_adjoints) {
  const backend::MigrationKernels& kernels = *backend::kernels().migration;
  const auto& ancient = sets_.steps[0];
  const Index rate_count =
      ancient.rates + backend::rate_count(ancient.set.demes, std::ssize(ancient.set.flows));
  std::vector<double> by_column(rate_adjoints != nullptr ? columns_.size() * rate_count : 0);
  for_each_column([&](std::size_t column, Workspace& own) {
    own.moments.assign(sets_.steps.back().set.size(), 0);
    leave_transposed(sets_.exit, out_adjoint + columns_[column][0], own.moments);
    for (std::size_t i = sets_.steps.size(); i-- > 0;) {
      const backend::MigrationStep job = step(i, rates, column == 0, own);
      check(kernels.solve_transposed(job, own.moments.data(), own.stages), own.worker);
      if (rate_adjoints != nullptr) {
        kernels.add_rate_gradient(job, kept(column, i), own.stages,
                                  &by_column[column * rate_count + sets_.steps[i].rates]);
      }
      if (i == 0) break;
      own.spare.assign(sets_.steps[i - 1].set.size() + 1, 0);
      for (int mode = 0; mode < job.set->size(); ++mode)
        own.spare[sets_.steps[i].previous[mode]] = own.moments[mode];
      own.moments.swap(own.spare);
    }
    if (in_adjoint != nullptr)
      enter_transposed(sets_.entry, own.moments, in_adjoint + columns_[column][1]);
  });
  for (std::size_t i = 0; i < by_column.size(); ++i) rate_adjoints[i % rate_count] += by_column[i];
}

}  // namespace driftfit::sfs
