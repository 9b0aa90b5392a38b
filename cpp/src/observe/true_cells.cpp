#include "observe/true_cells.hpp"

#include <cmath>
#include <numbers>

namespace driftfit::sfs {
namespace {

// Bounds C(n, d) x^d (1 - x)^(n - d), by Stirling's formula. Inbreeding raises it at most 1.5
// times.
double peak(int size, int code) {
  const double n = size, d = Outcome::of(size, code).derived;
  return d == 0 || d >= n ? 1 : 1 / std::sqrt(2 * std::numbers::pi * d * (n - d) / n);
}

}  // namespace

TrueCells::TrueCells(Cells given, std::vector<Emission> emissions, Rows& positions) {
  const std::size_t samples = emissions.size();
  Rows largest(samples);
  for (std::size_t i = 0; i < given.sizes.size(); ++i) {
    largest[i % samples] = std::max(largest[i % samples], given.sizes[i]);
  }
  // Every site with a derived allele, by the first sample that has one, and with a minus sign.
  std::vector<Outcome> outcomes(samples);
  std::ranges::transform(largest, outcomes.begin(), Outcome::any);
  for (Outcome& first : outcomes) {
    first = {.size = first.size, .derived = 0, .centred = true};
    append_cell(given, outcomes);
    first.centred = false;
  }
  Grouping distinct = distinct_cells(given, samples);
  positions = std::move(distinct.row_of_cell);
  whole_tree_.assign(positions.end() - std::ssize(largest), positions.end());
  positions.resize(positions.size() - samples);
  list_ = select_cells(given, samples, distinct.cell_of_row);
  index_ = std::make_unique<CellIndex>(list_, std::move(emissions), true);
  for (int sample = 0; sample < std::ssize(largest); ++sample) {
    const Grouping& leaf = *index_->leaf(sample);
    std::ranges::transform(leaf.left, leaf.right, std::back_inserter(peaks_.emplace_back()), peak);
  }
}

double TrueCells::tree_length(std::span<const double> values) const {
  double length = 0;
  for (const int cell : whole_tree_) length += std::abs(values[cell]);
  return length;
}

std::vector<double> TrueCells::scales(const std::vector<std::vector<double>>& damping) const {
  std::vector<double> scales(size(), 1);
  for (int sample = 0; sample < std::ssize(peaks_); ++sample) {
    std::vector<double> peaks = peaks_[sample];
    if (!damping.empty() && !damping[sample].empty()) {
      const std::vector<double>& left = damping[sample];
      const auto table = index_->kept_sampling(sample, static_cast<int>(left.size()), 0);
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

}  // namespace driftfit::sfs
