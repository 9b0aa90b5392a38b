#include "observe/observation_map.hpp"

#include <cmath>
#include <numeric>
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
  const bool folded = observations.folded;
  const auto observed = static_cast<int>(observations.cells.derived.size() / samples);
  const auto listed = static_cast<int>(listed_.derived.size() / samples);
  const bool complete = listed_.sizes.size() == samples;
  const bool misidentified = !folded && observations.misidentification != Quantity(0);
  const Grouping patterns = distinct_rows(listed_.sizes, samples);
  rows_ = observed + patterns.rows();

  Cells needed = listed_;
  const auto needed_count = [&] { return static_cast<int>(needed.derived.size() / samples); };
  const auto need = [&](std::span<const std::int32_t> sizes, const auto& derived) {
    if (!complete) needed.sizes.insert(needed.sizes.end(), sizes.begin(), sizes.end());
    for (std::size_t i = 0; i < samples; ++i) needed.derived.push_back(derived(i));
    return needed_count() - 1;
  };
  const auto add = [&](int row, int cell, int mirror, double weight) {
    terms_[0].push_back({row, cell, weight});
    if (misidentified) terms_[1].push_back({row, mirror, weight});
  };

  // A total is every site with a derived allele, less those fixed for it and those masked.
  for (int total = observed; const int example : patterns.cell_of_row) {
    const auto sizes = listed_.sizes_of(example, samples);
    const int fixed = need(sizes, [&](std::size_t i) { return sizes[i]; });
    add(total, fixed, fixed, -1);
    append_derived_sites(needed, sizes);
    for (int cell = fixed + 1; cell < needed_count(); ++cell) add(total, cell, cell, 1);
    ++total;
  }
  for (int cell = 0; cell < listed; ++cell) {
    const auto sizes = listed_.sizes_of(cell, samples), derived = listed_.derived_of(cell, samples);
    const int excess =
        2 * std::reduce(derived.begin(), derived.end()) - std::reduce(sizes.begin(), sizes.end());
    require<InputError>(listed_.polymorphic(cell, samples), "cell ", cell, " is monomorphic");
    require<InputError>(!folded || excess <= 0, "cell ", cell, " lies above the fold");
    const auto mirrored = [&](std::size_t i) { return sizes[i] - derived[i]; };
    const int mirror = folded || misidentified ? need(sizes, mirrored) : cell;
    const int total = observed + (complete ? 0 : patterns.row_of_cell[cell]);
    const int row = cell < observed ? cell : total;
    const double weight = (cell < observed ? 1 : -1) * (folded && excess == 0 ? 0.5 : 1);
    add(row, cell, mirror, weight);
    if (folded) add(row, mirror, cell, weight);
    if (cell < observed) total_of_.push_back(total);
  }

  Rows positions;
  true_cells_ = std::make_shared<const TrueCells>(std::move(needed), samples, positions);
  for (auto& terms : terms_) {
    for (Term& term : terms) term.true_cell = positions[term.true_cell];
  }
  std::vector<char> seen(true_cells_->size());
  for (int cell = 0; cell < listed; ++cell) {
    if (std::exchange(seen[positions[cell]], 1) != 0)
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
