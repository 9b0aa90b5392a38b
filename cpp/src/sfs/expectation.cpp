#include "driftfit/sfs/expectation.hpp"

#include <algorithm>

#include "driftfit/errors.hpp"
#include "sfs/neutral/neutral_spectrum.hpp"
#include "support/text.hpp"

namespace driftfit::sfs {

namespace {

// The margin for one cell's error over its estimate. In `bench errors` none needs more than 30.
constexpr double kWorstCell = 200;

}  // namespace

class Expectation::Impl {
 public:
  Rows positions;  // of each cell among the true cells, or -1 if it is monomorphic
  std::shared_ptr<const TrueCells> true_cells;
  std::shared_ptr<const SpectrumModel> model;

  Impl(Demography demography, std::vector<Sample> samples, const Cells& cells, Options options) {
    const std::size_t columns = samples.size();
    check_device(options.execution.device);
    check_cells(cells, columns);
    true_cells =
        std::make_shared<const TrueCells>(cells, std::vector<Emission>(columns), positions);
    model =
        neutral_spectrum(std::move(demography), std::move(samples), true_cells, std::move(options));
    for (std::size_t cell = 0; cell < positions.size(); ++cell) {
      if (!cells.polymorphic(cell, columns)) positions[cell] = -1;
    }
  }

  // Low enough that most spectra need no second rung. They set the time, and never the accuracy.
  [[nodiscard]] Cutoffs cutoffs() const {
    return {model->tolerance() * 1e-9, model->tolerance() * 1e-5};
  }

  // The errors sum to `tolerance` of the total. A cell may be off by 1000 times that share of
  // itself, or of a billionth of the total. One cell has a margin of 10 over its estimate. In
  // `bench errors` a few need up to 50, yet their spectra stay far within these bars.
  [[nodiscard]] bool within_migration_bars(Solution& solution) const {
    const std::vector<double>&values = solution.values(), &errors = solution.errors();
    double total = 0, total_error = 0, worst = 0;
    for (const int cell : positions) total += cell < 0 ? 0 : values[cell];
    for (const int cell : positions) {
      if (cell < 0) continue;
      total_error += errors[cell];
      worst = std::max(worst, 10 * errors[cell] / std::max(values[cell], 1e-9 * total));
    }
    return total_error <= model->tolerance() * total && worst <= 1e3 * model->tolerance();
  }

  [[nodiscard]] std::unique_ptr<Solution> solve(std::span<const double> parameters,
                                                bool differentiable) const {
    auto solution = model->solve(parameters, cutoffs(), differentiable);
    if (!solution->refines_each_cell()) {
      while (!within_migration_bars(*solution) && solution->refine({})) {
      }
      return solution;
    }
    Rows failing = positions;
    do {
      const std::vector<double>&values = solution->values(), &errors = solution->errors();
      std::erase_if(failing, [&](int cell) {
        return cell < 0 || kWorstCell * errors[cell] <= model->tolerance() * values[cell];
      });
    } while (solution->refine(failing));
    return solution;
  }

  void append(std::span<const double> by_true_cell, std::vector<double>& out) const {
    for (const int cell : positions) out.push_back(cell < 0 ? 0 : by_true_cell[cell]);
  }
};

Expectation::Expectation(Demography demography, std::vector<Sample> samples, const Cells& cells,
                         Options options)
    : impl_(std::make_shared<const Impl>(std::move(demography), std::move(samples), cells,
                                         std::move(options))) {}

std::size_t Expectation::cell_count() const { return impl_->positions.size(); }

int Expectation::parameter_count() const { return impl_->model->parameter_count(); }

std::vector<double> Expectation::values(std::span<const double> parameters) const {
  std::vector<double> values;
  values.reserve(cell_count());
  impl_->append(impl_->solve(parameters, false)->values(), values);
  for (double& value : values) value = std::max(value, 0.0);  // for cells within their error of 0
  return values;
}

std::vector<double> Expectation::jacobian(std::span<const double> parameters) const {
  const std::vector<double> by_true_cell = impl_->solve(parameters, true)->jacobian();
  std::vector<double> jacobian;
  jacobian.reserve(parameters.size() * cell_count());
  for (std::size_t start = 0; start < by_true_cell.size(); start += impl_->true_cells->size()) {
    impl_->append(std::span(by_true_cell).subspan(start), jacobian);
  }
  return jacobian;
}

std::vector<double> Expectation::gradient(std::span<const double> parameters,
                                          std::span<const double> weights) const {
  require<InputError>(weights.size() == cell_count(), "there are ", cell_count(), " cells, but ",
                      weights.size(), " weights");
  std::vector<double> by_true_cell(impl_->true_cells->size());
  for (std::size_t cell = 0; cell < weights.size(); ++cell) {
    if (impl_->positions[cell] >= 0) by_true_cell[impl_->positions[cell]] += weights[cell];
  }
  return impl_->solve(parameters, true)->gradient(by_true_cell);
}

std::string Expectation::plan(std::span<const double> parameters) const {
  return impl_->model->plan(parameters, impl_->cutoffs());
}

}  // namespace driftfit::sfs
