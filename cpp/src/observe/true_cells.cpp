#include "observe/true_cells.hpp"

#include <cmath>
#include <numbers>

namespace driftfit::sfs {
namespace {

// Bounds C(n, d) x^d (1 - x)^(n - d), by Stirling's formula.
double peak(double n, double d) {
  return d == 0 || d >= n ? 1 : 1 / std::sqrt(2 * std::numbers::pi * d * (n - d) / n);
}

}  // namespace

TrueCells::TrueCells(Cells given, std::size_t samples, Rows& positions) {
  Rows largest(samples);
  for (std::size_t i = 0; i < given.sizes.size(); ++i) {
    largest[i % samples] = std::max(largest[i % samples], given.sizes[i]);
  }
  append_derived_sites(given, largest);
  Grouping distinct = distinct_cells(given, samples);
  positions = std::move(distinct.row_of_cell);
  whole_tree_.assign(positions.end() - std::ssize(largest), positions.end());
  positions.resize(positions.size() - samples);
  list_ = select_cells(given, samples, distinct.cell_of_row);
  index_ = std::make_unique<CellIndex>(list_, samples, true);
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

}  // namespace driftfit::sfs
