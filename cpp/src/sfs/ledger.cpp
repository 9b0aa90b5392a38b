#include "sfs/ledger.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "driftfit/errors.hpp"
#include "support/text.hpp"

namespace driftfit::sfs {
namespace {

// The observed cells, then the masked, with a row of sizes for each only if they differ.
Cells listed_cells(const Observations& observations, std::size_t columns) {
  const Cells &seen = observations.cells, &masked = observations.masked;
  if (masked.derived.empty()) return seen;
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

void check_observations(const Observations& observations, const Engine& engine) {
  const std::size_t columns = engine.samples.size();
  check_cells(observations.cells, columns);
  if (!observations.masked.derived.empty()) check_cells(observations.masked, columns);
  check_quantity(observations.misidentification, engine.demography.parameter_count);
  const auto& counts = observations.counts;
  require<InputError>(counts.size() * columns == observations.cells.derived.size(),
                      "there must be one count for each cell");
  require<InputError>(
      std::ranges::all_of(counts, [](double count) { return count >= 0 && std::isfinite(count); }),
      "counts must be finite and not negative");
  require<InputError>(std::reduce(counts.begin(), counts.end()) > 0, "the spectrum has no SNPs");
  const double rate = observations.mutations_per_generation.value_or(1);
  require<InputError>(rate > 0 && std::isfinite(rate),
                      "the mutation rate times the sequence length is ", rate,
                      ", but must be positive");
}

}  // namespace

Ledger::Ledger(const Observations& observations, Engine& engine)
    : observed_(observations.counts.size()),
      places_per_total_(engine.samples.size() + 1),
      folded_(observations.folded) {
  check_observations(observations, engine);
  const std::size_t columns = engine.samples.size();
  const Cells listed = listed_cells(observations, columns);
  const bool complete = listed.sizes.size() == columns;
  const bool mirrored = folded_ || observations.misidentification != Quantity(0);
  const Grouping patterns = distinct_rows(listed.sizes, columns);

  Cells needed = listed;
  const auto add_cell = [&](std::span<const std::int32_t> sizes, const auto& derived) {
    if (!complete) needed.sizes.insert(needed.sizes.end(), sizes.begin(), sizes.end());
    for (std::size_t i = 0; i < columns; ++i) needed.derived.push_back(derived(i));
    return static_cast<int>(needed.derived.size() / columns) - 1;
  };
  for (int cell = 0; cell < std::ssize(listed.derived) / std::ssize(engine.samples); ++cell) {
    const auto sizes = listed.sizes_of(cell, columns), derived = listed.derived_of(cell, columns);
    const int excess =
        2 * std::reduce(derived.begin(), derived.end()) - std::reduce(sizes.begin(), sizes.end());
    require<InputError>(listed.polymorphic(cell, columns), "cell ", cell, " is monomorphic");
    require<InputError>(!folded_ || excess <= 0, "cell ", cell, " lies above the fold");
    const int mirror =
        mirrored ? add_cell(sizes, [&](std::size_t i) { return sizes[i] - derived[i]; }) : cell;
    entries_.push_back({cell, mirror, complete ? 0 : patterns.row_of_cell[cell],
                        folded_ && excess == 0 ? 0.5F : 1.0F});
  }
  for (const int cell : patterns.cell_of_row) {
    const auto sizes = listed.sizes_of(cell, columns);
    add_cell(sizes, [&](std::size_t i) { return sizes[i]; });
    append_derived_sites(needed, sizes);
  }

  engine.set_cells(std::move(needed));
  engine_size_ = engine.size();
  const Rows& places = engine.places();
  std::vector<char> listed_already(engine_size_);
  for (Entry& entry : entries_) {
    entry = {places[entry.own], places[entry.mirror], entry.pattern, entry.share};
    if (std::exchange(listed_already[entry.own], 1) != 0)
      throw InputError("the cell " + describe_cell(engine, entry.own) + " is listed twice");
  }
  totals_.assign(places.end() - patterns.rows() * std::ssize(engine.samples) - patterns.rows(),
                 places.end());
}

Ledger::Blend Ledger::blend(double misidentification) const {
  require<ModelError>(misidentification >= 0 && misidentification <= 1, "the misidentification (",
                      misidentification, ") must lie between 0 and 1");
  return folded_ ? Blend{1, 1} : Blend{1 - misidentification, misidentification};
}

Lengths Ledger::combine(std::span<const double> values, const Blend& blend) const {
  const auto length = [&](const Entry& entry) {
    return entry.share * (blend.own * values[entry.own] + blend.mirror * values[entry.mirror]);
  };
  Lengths lengths{std::vector<double>(observed_), std::vector<double>(patterns())};
  std::ranges::transform(std::span(entries_).first(observed_), lengths.cells.begin(), length);
  for (std::size_t pattern = 0, i = 0; i < totals_.size(); ++pattern) {
    double total = -values[totals_[i++]];
    for (std::size_t more = 1; more < places_per_total_; ++more) total += values[totals_[i++]];
    lengths.totals[pattern] = blend.whole * total;
  }
  for (const Entry& masked : std::span(entries_).subspan(observed_))
    lengths.totals[masked.pattern] -= length(masked);
  return lengths;
}

Rows Ledger::total_places() const {
  Rows places = totals_;
  for (const Entry& masked : std::span(entries_).subspan(observed_))
    places.insert(places.end(), {masked.own, masked.mirror});
  return places;
}

std::vector<double> Ledger::total_errors(std::span<const double> errors) const {
  std::vector<double> sums(patterns());
  for (std::size_t pattern = 0, i = 0; i < totals_.size(); ++pattern) {
    for (std::size_t more = 0; more < places_per_total_; ++more)
      sums[pattern] += errors[totals_[i++]];
  }
  for (const Entry& masked : std::span(entries_).subspan(observed_)) {
    sums[masked.pattern] +=
        errors[masked.own] + (masked.mirror == masked.own ? 0 : errors[masked.mirror]);
  }
  return sums;
}

std::vector<double> Ledger::spread(const Lengths& weights, const Blend& blend) const {
  std::vector<double> by_place(engine_size_);
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    const double weight =
        entry.share * (i < observed_ ? weights.cells[i] : -weights.totals[entry.pattern]);
    by_place[entry.own] += blend.own * weight;
    if (blend.mirror != 0) by_place[entry.mirror] += blend.mirror * weight;
  }
  for (std::size_t pattern = 0, i = 0; i < totals_.size(); ++pattern) {
    const double weight = blend.whole * weights.totals[pattern];
    by_place[totals_[i++]] -= weight;
    for (std::size_t more = 1; more < places_per_total_; ++more) by_place[totals_[i++]] += weight;
  }
  return by_place;
}

}  // namespace driftfit::sfs
