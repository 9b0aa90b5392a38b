#include "sfs/engine.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "support/text.hpp"

namespace driftfit::sfs {
namespace {

Options resolved(Options options) {
  check_options(options);
  check_device(options.execution.device);
  options.execution.threads = options.execution.thread_count();
  return options;
}

// Bounds C(n, d) x^d (1 - x)^(n - d), by Stirling's formula.
double peak(double n, double d) {
  return d == 0 || d >= n ? 1 : 1 / std::sqrt(2 * std::numbers::pi * d * (n - d) / n);
}

}  // namespace

Engine::Engine(Demography demography, std::vector<Sample> samples, Options options)
    : demography(std::move(demography)),
      samples(std::move(samples)),
      options(resolved(std::move(options))) {
  check_structure(this->demography, this->samples);
}

void Engine::set_cells(Cells cells) {
  const std::size_t columns = samples.size();
  Rows largest(columns);
  for (std::size_t i = 0; i < cells.sizes.size(); ++i) {
    largest[i % columns] = std::max(largest[i % columns], cells.sizes[i]);
  }
  append_derived_sites(cells, largest);
  Grouping distinct = distinct_cells(cells, columns);
  places_ = std::move(distinct.row_of_cell);
  yardstick_places_.assign(places_.end() - std::ssize(samples), places_.end());
  places_.resize(places_.size() - columns);
  cells_ = select_cells(cells, columns, distinct.cell_of_row);
  index_ = std::make_unique<CellIndex>(cells_, columns, true);
  planner_ = std::make_unique<Planner>(*index_);
  for (int sample = 0; sample < std::ssize(samples); ++sample) {
    const Grouping& leaf = *index_->leaf(sample);
    std::ranges::transform(leaf.left, leaf.right, std::back_inserter(peaks_.emplace_back()), peak);
  }
}

double Engine::yardstick(std::span<const double> values) const {
  double length = 0;
  for (const int place : yardstick_places_) length += std::abs(values[place]);
  return length;
}

std::vector<double> Engine::scales(const std::vector<std::vector<double>>& damping) const {
  std::vector<double> scales(size(), 1);
  for (int sample = 0; sample < std::ssize(samples); ++sample) {
    std::vector<double> peaks = peaks_[sample];
    if (!damping.empty() && !damping[sample].empty()) {
      const std::vector<double>& left = damping[sample];
      const auto table = index_->sampling(sample, static_cast<int>(left.size()));
      for (std::size_t row = 0; row < peaks.size(); ++row) {
        double bound = 0;
        for (std::size_t k = 0; k < left.size(); ++k)
          bound += std::abs((*table)[row * left.size() + k]) * left[k];
        peaks[row] = std::min(peaks[row], 1.5 * bound);  // no mode exceeds 1.5
      }
    }
    const Rows& rows = index_->leaf(sample)->row_of_cell;
    for (std::size_t cell = 0; cell < scales.size(); ++cell) scales[cell] *= peaks[rows[cell]];
  }
  return scales;
}

std::shared_ptr<Storage<double>> Engine::borrow_storage() const {
  const std::scoped_lock lock(mutex_);
  if (idle_storage_.empty()) idle_storage_.push_back(std::make_unique<Storage<double>>());
  Storage<double>* const lent = idle_storage_.back().release();
  idle_storage_.pop_back();
  return {lent, [this](Storage<double>* storage) {
            const std::scoped_lock again(mutex_);
            idle_storage_.emplace_back(storage);
          }};
}

std::string describe_cell(const Engine& engine, int place) {
  std::string counts;
  for (const int derived : engine.cells().derived_of(place, engine.samples.size()))
    counts += text(counts.empty() ? "(" : ", ", derived);
  return counts + ")";
}

}  // namespace driftfit::sfs
