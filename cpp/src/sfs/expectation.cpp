#include "driftfit/sfs/expectation.hpp"

#include <algorithm>

#include "driftfit/errors.hpp"
#include "sfs/solution.hpp"
#include "support/text.hpp"

namespace driftfit::sfs {

class Expectation::Impl {
 public:
  Engine engine;
  Rows places;  // of each cell in the engine, or -1 if it is monomorphic

  Impl(Demography demography, std::vector<Sample> samples, const Cells& cells, Options options)
      : engine(std::move(demography), std::move(samples), std::move(options)) {
    const std::size_t columns = engine.samples.size();
    check_cells(cells, columns);
    engine.set_cells(cells);
    places = engine.places();
    for (std::size_t cell = 0; cell < places.size(); ++cell) {
      if (!cells.polymorphic(cell, columns)) places[cell] = -1;
    }
  }

  [[nodiscard]] Cutoffs cutoffs() const {
    return {engine.options.tolerance * 1e-9, engine.options.tolerance * 1e-5};
  }

  // The errors sum to `tolerance` of the total. A cell may be off by 1000 times that share of
  // itself, or of a billionth of the total. Only truncation counts here, which is within 10 times
  // its estimate.
  [[nodiscard]] bool within_migration_bars(Solution& solution) const {
    const std::vector<double>&values = solution.values(), &errors = solution.errors();
    double total = 0, total_error = 0, worst = 0;
    for (const int place : places) total += place < 0 ? 0 : values[place];
    for (const int place : places) {
      if (place < 0) continue;
      total_error += errors[place];
      worst = std::max(worst, 10 * errors[place] / std::max(values[place], 1e-9 * total));
    }
    return total_error <= engine.options.tolerance * total &&
           worst <= 1e3 * engine.options.tolerance;
  }

  [[nodiscard]] Solution solve(const Problem& problem) const {
    Solution solution(problem, cutoffs());
    if (problem.has_migration()) {
      while (!within_migration_bars(solution) && solution.refine({})) {
      }
      return solution;
    }
    Rows failing = places;
    do {
      const std::vector<double>&values = solution.values(), &errors = solution.errors();
      std::erase_if(failing, [&](int place) {
        return place < 0 || kWorstCell * errors[place] <= engine.options.tolerance * values[place];
      });
    } while (solution.refine(failing));
    return solution;
  }

  void append(std::span<const double> by_place, std::vector<double>& out) const {
    for (const int place : places) out.push_back(place < 0 ? 0 : by_place[place]);
  }
};

Expectation::Expectation(Demography demography, std::vector<Sample> samples, const Cells& cells,
                         Options options)
    : impl_(std::make_shared<const Impl>(std::move(demography), std::move(samples), cells,
                                         std::move(options))) {}

std::size_t Expectation::cell_count() const { return impl_->places.size(); }

int Expectation::parameter_count() const { return impl_->engine.demography.parameter_count; }

std::vector<double> Expectation::values(std::span<const double> parameters) const {
  const Problem problem(impl_->engine, parameters, false);
  std::vector<double> values;
  values.reserve(cell_count());
  impl_->append(impl_->solve(problem).values(), values);
  for (double& value : values) value = std::max(value, 0.0);  // for cells within their error of 0
  return values;
}

std::vector<double> Expectation::jacobian(std::span<const double> parameters) const {
  const Problem problem(impl_->engine, parameters, true);
  const std::vector<double> by_place = impl_->solve(problem).jacobian();
  std::vector<double> jacobian;
  jacobian.reserve(parameters.size() * cell_count());
  for (std::size_t start = 0; start < by_place.size(); start += impl_->engine.size()) {
    impl_->append(std::span(by_place).subspan(start), jacobian);
  }
  return jacobian;
}

std::vector<double> Expectation::gradient(std::span<const double> parameters,
                                          std::span<const double> weights) const {
  require<InputError>(weights.size() == cell_count(), "there are ", cell_count(), " cells, but ",
                      weights.size(), " weights");
  std::vector<double> by_place(impl_->engine.size());
  for (std::size_t cell = 0; cell < weights.size(); ++cell) {
    if (impl_->places[cell] >= 0) by_place[impl_->places[cell]] += weights[cell];
  }
  const Problem problem(impl_->engine, parameters, true);
  return impl_->solve(problem).gradient(by_place);
}

std::string Expectation::plan(std::span<const double> parameters) const {
  return Solution::describe_plan(Problem(impl_->engine, parameters, false), impl_->cutoffs());
}

}  // namespace driftfit::sfs
