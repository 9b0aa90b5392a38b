#include "sfs/transport.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "driftfit/errors.hpp"
#include "support/text.hpp"

namespace driftfit::sfs {
namespace {

using backend::MigrationJob;

constexpr double kSolveTolerance = 0.03;  // in units of the cutoff

std::vector<MigrationJob::Column> list_columns(const backend::Nest& nest) {
  std::vector<MigrationJob::Column> columns{{0, 0}};
  for (const auto& [extent, step] : nest.loops | std::views::reverse) {
    const std::size_t inner = columns.size();
    for (std::size_t i = inner; i < inner * extent; ++i) {
      columns.push_back({columns[i - inner].recent + step[backend::kOut],
                         columns[i - inner].ancient + step[backend::kLeft]});
    }
  }
  return columns;
}

}  // namespace

template <class T>
const T* TransportSolver::place(std::vector<T> table) {
  return static_cast<const T*>(tables_.emplace_back(site_.adopt(std::move(table))).get());
}

backend::Gateway TransportSolver::place(Gateway gateway) {
  return {std::ssize(gateway.places), place(std::move(gateway.places)),
          place(std::move(gateway.pairs)), place(std::move(gateway.pair_starts))};
}

// Also makes room for the step in the job's shape.
backend::MigrationStep TransportSolver::place(ModeSet set) {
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
          .flows = place(std::move(set.flows)),
          .colour_starts = place(std::move(set.colour_starts)),
          .modes = place(std::move(set.modes)),
          .two_below = place(std::move(set.two_below)),
          .links = place(std::move(set.links)),
          .weights = place(std::move(set.weights)),
          .influx = place(std::move(set.influx)),
          .previous = place(std::move(set.previous)),
          .rates = set.rates,
          .kept = kept};
}

TransportSolver::TransportSolver(const Transport& layout, const backend::Nest& nest,
                                 const Timeline& timeline, const Pruning& pruning, std::string name,
                                 const backend::Site& site)
    : site_(site), name_(std::move(name)) {
  const Event& event = timeline.events[layout.event];
  const Schedule& schedule = pruning.schedules.at(layout.event);
  ModeSets sets(event, schedule, layout);
  shape_.demes = static_cast<int>(event.demes.size());
  shape_.step_count = static_cast<int>(sets.steps.size());
  shape_.rate_count = schedule.rate_count;
  shape_.tolerance = kSolveTolerance * std::exp(-pruning.limit);
  shape_.radau = site.resident(&backend::Radau::tables(), 1);
  shape_.entry = place(std::move(sets.entry));
  shape_.exit = place(std::move(sets.exit));

  std::vector<backend::MigrationStep> steps;
  std::vector<backend::ModeNumbers> numbers;
  for (ModeSet& set : sets.steps) {
    const int degrees = steps.emplace_back(place(std::move(set))).degrees;
    for (auto k = std::ssize(numbers); k < degrees; ++k) {
      numbers.push_back(backend::ModeNumbers::of(static_cast<double>(k)));
    }
  }
  shape_.steps = place(std::move(steps));
  shape_.numbers = place(std::move(numbers));

  std::vector<Job::Column> columns = list_columns(nest);
  shape_.column_count = std::ssize(columns);
  shape_.columns = place(std::move(columns));
}

MigrationJob TransportSolver::job(Job::Reading reading, const double* from, const double* rates,
                                  double* to) const {
  Job made = shape_;
  made.reading = reading;
  made.from = from;
  made.rates = rates;
  made.to = to;
  made.kept = stages_.get();
  return made;
}

void TransportSolver::run(const Job& job) const {
  require<LimitError>(site_.migrate(job), "the equations for the ", name_,
                      " did not converge: the rates or sizes are too extreme");
}

void TransportSolver::solve(const double* in, const double* rates, double* out, bool keep_stages) {
  if (keep_stages) {
    stages_ = site_.allocate<backend::Stages>(shape_.column_count * shape_.kept_per_column);
  }
  run(job(Job::Reading::kValue, in, rates, out));
}

void TransportSolver::tangent(const double* in_slope, const double* rates,
                              const double* rate_slopes, double* out_slope) {
  Job tangent = job(Job::Reading::kTangent, in_slope, rates, out_slope);
  tangent.rate_slopes = rate_slopes;
  run(tangent);
}

void TransportSolver::adjoint(const double* out_adjoint, const double* rates, double* in_adjoint,
                              double* rate_adjoints) {
  Job adjoint = job(Job::Reading::kAdjoint, out_adjoint, rates, in_adjoint);
  if (rate_adjoints == nullptr) return run(adjoint);
  const Index columns = shape_.column_count, count = shape_.rate_count;
  const auto by_column = site_.allocate<double>(columns * count);
  site_.zero(adjoint.rate_adjoints = by_column.get(), columns * count);
  run(adjoint);
  static constexpr double kOne = 1;
  const backend::Nest sum{{{count, {1, 1, 0}}}, {.end = columns, .step = {0, count, 0}}};
  site_.contract<double>({rate_adjoints, by_column.get(), site_.resident(&kOne, 1), &sum, true},
                         count);
}

}  // namespace driftfit::sfs
