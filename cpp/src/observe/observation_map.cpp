#include "observe/observation_map.hpp"

#include <cmath>
#include <utility>

#include "driftfit/errors.hpp"
#include "support/text.hpp"

namespace driftfit::sfs {
namespace {

// The observed cells, then the masked, with a row of sizes for each only if they differ.
Cells listed_cells(const Observations& observations, std::size_t columns) {
  const Cells &seen = observations.cells, &masked = observations.masked;
  check_cells(seen, columns);
  if (masked.derived.empty()) return seen;
  check_cells(masked, columns);
  Cells all{seen.sizes, seen.derived};
  all.derived.insert(all.derived.end(), masked.derived.begin(), masked.derived.end());
  if (seen.sizes.size() == columns && seen.sizes == masked.sizes) return all;
  all.sizes.clear();
  for (const Cells* cells : {&seen, &masked}) {
    for (std::size_t cell = 0; cell < cells->derived.size() / columns; ++cell) {
      std::ranges::copy(cells->sizes_of(cell, columns), std::back_inserter(all.sizes));
    }
  }
  return all;
}

}  // namespace

ObservationMap::ObservationMap(const Observations& observations, std::size_t samples)
    : listed_(listed_cells(observations, samples)), samples_(samples) {
  const auto observed = static_cast<int>(observations.cells.derived.size() / samples);
  const auto listed = static_cast<int>(listed_.derived.size() / samples);
  const bool complete = listed_.sizes.size() == samples;
  const Grouping patterns = distinct_rows(listed_.sizes, samples);
  rows_ = observed + patterns.rows();

  TermWriter writer(observations, listed_, samples, terms_);
  for (int total = observed; const int example : patterns.cell_of_row)
    writer.add_total(total++, listed_.sizes_of(example, samples));
  for (int cell = 0; cell < listed; ++cell) {
    const int total = observed + (complete ? 0 : patterns.row_of_cell[cell]);
    if (cell < observed) total_of_.push_back(total);
    writer.add_listed(cell, cell < observed ? cell : total, cell >= observed);
  }

  Rows positions;
  true_cells_ = std::make_shared<const TrueCells>(std::move(writer.needed),
                                                  std::move(writer.emissions), positions);
  for (auto& terms : terms_) {
    for (Term& term : terms) term.true_cell = positions[term.true_cell];
  }
  const Rows distinct = distinct_cells(listed_, samples).row_of_cell;
  std::vector<char> seen(listed);
  for (int cell = 0; cell < listed; ++cell) {
    if (std::exchange(seen[distinct[cell]], 1) != 0)
      throw InputError("the cell " + describe(cell) + " is listed twice");
  }
}

std::string ObservationMap::describe(std::size_t cell) const {
  std::string counts;
  for (const int derived : listed_.derived_of(cell, samples_))
    counts += text(counts.empty() ? "(" : ", ", derived);
  return counts + ")";
}

ObservationMap::Mixture ObservationMap::mixture(double misidentification) {
  require<ModelError>(misidentification >= 0 && misidentification <= 1, "the misidentification (",
                      misidentification, ") must lie between 0 and 1");
  return {1 - misidentification, misidentification};
}

template <class Use>
void ObservationMap::for_each_term(const Mixture& mixture, const Use& use) const {
  for (std::size_t part = 0; part < terms_.size(); ++part) {
    const double share = mixture.at(part);
    for (const Term& term : terms_.at(part)) use(term.row, term.true_cell, share * term.weight);
  }
}

std::vector<double> ObservationMap::apply(std::span<const double> by_true_cell,
                                          const Mixture& mixture) const {
  std::vector<double> sums(rows_);
  for_each_term(mixture, [&](int row, int cell, double w) { sums[row] += w * by_true_cell[cell]; });
  return sums;
}

std::vector<double> ObservationMap::transposed(std::span<const double> by_row,
                                               const Mixture& mixture) const {
  std::vector<double> sums(true_cells_->size());
  for_each_term(mixture, [&](int row, int cell, double w) { sums[cell] += w * by_row[row]; });
  return sums;
}

std::vector<double> ObservationMap::magnitudes(std::span<const double> by_true_cell,
                                               const Mixture& mixture) const {
  std::vector<double> sums(rows_);
  for_each_term(
      mixture, [&](int row, int cell, double w) { sums[row] += std::abs(w) * by_true_cell[cell]; });
  return sums;
}

Rows ObservationMap::true_cells_in(const std::vector<char>& flagged) const {
  Rows cells;
  for_each_term({}, [&](int row, int cell, double) {
    if (flagged[row] != 0) cells.push_back(cell);
  });
  return cells;
}

}  // namespace driftfit::sfs
