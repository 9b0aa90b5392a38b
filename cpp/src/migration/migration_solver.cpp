#include "migration/migration_solver.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "basis/modes.hpp"
#include "driftfit/errors.hpp"
#include "support/text.hpp"

namespace driftfit::sfs {
namespace {

using migration::System;
using enum System::Reading;

// Of a step's iterations, in cutoffs: a few dozen steps then add up to about one.
constexpr double kSolveTolerance = 0.03;

migration::ModeNumbers numbers_of(double k) {
  return {k, decay(k), 2 * k - 1, (k + 1) / (2 * k + 1), (k - 2) / (2 * k - 3)};
}

std::vector<System::Column> list_columns(const backend::Nest& nest) {
  std::vector<System::Column> columns{{0, 0}};
  for (const auto& [extent, stride] : nest.loops | std::views::reverse) {
    const std::size_t inner = columns.size();
    for (std::size_t i = inner; i < inner * extent; ++i) {
      columns.push_back({columns[i - inner].recent + stride[backend::kOut],
                         columns[i - inner].ancient + stride[backend::kLeft]});
    }
  }
  return columns;
}

}  // namespace

template <class T>
const T* MigrationSolver::upload(std::vector<T> table) {
  return static_cast<const T*>(tables_.emplace_back(context_.adopt(std::move(table))).get());
}

migration::Boundary MigrationSolver::upload(Boundary boundary) {
  return {std::ssize(boundary.elements), upload(std::move(boundary.elements)),
          upload(std::move(boundary.pairs)), upload(std::move(boundary.pair_starts))};
}

// Also makes room for the step in the system's shape.
migration::Step MigrationSolver::upload(ModeSet set) {
  const int demes = shape_.demes, flows = static_cast<int>(set.flows.size());
  const int degrees = static_cast<int>(set.colour_starts.size() - 1) / demes;
  for (int i = 0; i < degrees * demes; i += demes) {
    shape_.widest_degree =
        std::max(shape_.widest_degree, set.colour_starts[i + demes] - set.colour_starts[i]);
  }
  shape_.most_flows = std::max(shape_.most_flows, flows);
  shape_.most_modes = std::max(shape_.most_modes, set.size());
  const Index kept = std::exchange(shape_.kept_per_column, shape_.kept_per_column + set.size() + 1);
  return {.demes = demes,
          .flow_count = flows,
          .degrees = degrees,
          .size = set.size(),
          .flows = upload(std::move(set.flows)),
          .colour_starts = upload(std::move(set.colour_starts)),
          .modes = upload(std::move(set.modes)),
          .two_below = upload(std::move(set.two_below)),
          .links = upload(std::move(set.links)),
          .weights = upload(std::move(set.weights)),
          .influx = upload(std::move(set.influx)),
          .previous = upload(std::move(set.previous)),
          .rates = set.rates,
          .kept = kept};
}

MigrationSolver::MigrationSolver(const MigrationLayout& layout, const backend::Nest& nest,
                                 const Event& event, const Schedule& schedule, std::string name,
                                 const backend::Context& context)
    : context_(context), name_(std::move(name)) {
  ModeSets sets(event, schedule, layout);
  shape_.demes = static_cast<int>(event.demes.size());
  shape_.step_count = static_cast<int>(sets.steps.size());
  shape_.rate_count = schedule.rate_count;
  shape_.tolerance = kSolveTolerance * std::exp(-schedule.steps[0].degree.limit());
  shape_.radau = context.resident(&migration::Radau::tables(), 1);
  shape_.entry = upload(std::move(sets.entry));
  shape_.exit = upload(std::move(sets.exit));

  std::vector<migration::Step> steps;
  std::vector<migration::ModeNumbers> numbers;
  for (ModeSet& set : sets.steps) {
    const int degrees = steps.emplace_back(upload(std::move(set))).degrees;
    for (auto k = std::ssize(numbers); k < degrees; ++k) {
      numbers.push_back(numbers_of(static_cast<double>(k)));
    }
  }
  shape_.steps = upload(std::move(steps));
  shape_.numbers = upload(std::move(numbers));

  std::vector<System::Column> columns = list_columns(nest);
  shape_.column_count = std::ssize(columns);
  shape_.columns = upload(std::move(columns));
}

void MigrationSolver::run(System::Reading reading, const double* from, const double* rates,
                          double* to, const double* rate_slopes, double* rate_adjoints) const {
  System system = shape_;
  system.reading = reading;
  system.from = from;
  system.rates = rates;
  system.to = to;
  system.kept = stages_.get();
  system.rate_slopes = rate_slopes;
  system.rate_adjoints = rate_adjoints;
  require<LimitError>(context_.migrate(system), "the equations for the ", name_,
                      " did not converge: the rates or sizes are too extreme");
}

void MigrationSolver::solve(const double* in, const double* rates, double* out, bool keep_stages) {
  if (keep_stages) {
    stages_ = context_.allocate<migration::Stages>(shape_.column_count * shape_.kept_per_column);
  }
  run(kValue, in, rates, out);
}

void MigrationSolver::tangent(const double* in_slope, const double* rates,
                              const double* rate_slopes, double* out_slope) {
  run(kTangent, in_slope, rates, out_slope, rate_slopes);
}

void MigrationSolver::adjoint(const double* out_adjoint, const double* rates, double* in_adjoint,
                              double* rate_adjoints) {
  if (rate_adjoints == nullptr) return run(kAdjoint, out_adjoint, rates, in_adjoint);
  const Index columns = shape_.column_count, count = shape_.rate_count;
  const auto by_column = context_.allocate<double>(columns * count);
  context_.zero(by_column.get(), columns * count);
  run(kAdjoint, out_adjoint, rates, in_adjoint, nullptr, by_column.get());
  static constexpr double kOne = 1;
  const backend::Nest sum{{{count, {1, 1, 0}}}, {.end = columns, .stride = {0, count, 0}}};
  context_.contract<double>(
      {rate_adjoints, by_column.get(), context_.resident(&kOne, 1), &sum, true}, count);
}

}  // namespace driftfit::sfs
