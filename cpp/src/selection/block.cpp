#include "selection/block.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "backend/kernels.hpp"
#include "driftfit/errors.hpp"
#include "driftfit/selection/likelihood.hpp"
#include "spectral/message.hpp"

namespace driftfit::selection {
namespace {

constexpr int kMostLevelsTried = 7;

/// How far two levels may differ. The finer one's own error is several times smaller.
double allowed_difference(double below_best) {
  return 0.008 * (1 + (below_best > 0 ? below_best * below_best / 16 : 0));
}

}  // namespace

Block::Block(Transitions& transitions, const ScanCounts& counts, const Execution& execution)
    : transitions_(transitions),
      counts_(counts),
      execution_(execution),
      columns_(transitions.columns()) {
  std::unordered_map<std::int64_t, std::int32_t> known;
  for (std::size_t i = 0; i < counts.sizes.size(); ++i) {
    const int size = std::max(counts.sizes[i], 0), derived = counts.derived[i];
    if (counts.sizes[i] < -1 || derived < 0 || derived > size) {
      throw InputError(message("a sample has ", derived, " of ", counts.sizes[i], " derived"));
    }
    const auto [entry, added] =
        known.try_emplace((std::int64_t{size} << 32) + derived, outcomes_.size());
    if (added) outcomes_.emplace_back(size, derived);
    outcome_of_.push_back(entry->second);
  }
}

std::int32_t Block::emission_row(int level, std::int32_t outcome) {
  auto& [rows, row_of_outcome] = emissions_.at(level);
  if (row_of_outcome.empty()) row_of_outcome.assign(outcomes_.size(), -1);
  if (row_of_outcome[outcome] < 0) {
    const Frequencies& frequencies = transitions_.grid(level).frequencies;
    const std::size_t end = rows.size();
    row_of_outcome[outcome] = end / frequencies.size();
    rows.resize(end + frequencies.size(), 1.0);
    frequencies.multiply_by_binomial(outcomes_[outcome].first, outcomes_[outcome].second,
                                     &rows[end]);
  }
  return row_of_outcome[outcome];
}

// The chain runs from the youngest sample back, so that each locus can stop at its own oldest.
std::vector<double> Block::on_level(std::size_t point, int level,
                                    const std::vector<std::size_t>& loci) {
  execution_.check_interrupt();
  const auto matrices = transitions_.matrices(point, level);
  const ScanGrid& grid = transitions_.grid(level);
  std::vector<double> totals(loci.size()), logliks(loci.size());
  std::vector<std::int32_t> rows, last_step(loci.size());
  std::size_t end_column = 0;

  for (const auto& replicate : matrices->of_replicate) {
    const std::size_t steps = replicate.size() + 1;
    end_column += steps;
    rows.clear();
    for (std::size_t i = 0; i < loci.size(); ++i) {
      last_step[i] = 0;
      for (std::size_t step = 0; step < steps; ++step) {
        const std::size_t cell = loci[i] * columns_ + end_column - 1 - step;
        rows.push_back(emission_row(level, outcome_of_[cell]));
        if (counts_.sizes[cell] >= 0) last_step[i] = step;
      }
    }
    backend::kernels().selection.chain_logliks({.states = std::ssize(grid.start_weights),
                                                .steps = std::ptrdiff_t(steps),
                                                .loci = std::ssize(loci),
                                                .transitions = replicate.data(),
                                                .emissions = emissions_.at(level).rows.data(),
                                                .emission_row = rows.data(),
                                                .last_step = last_step.data(),
                                                .weights = grid.start_weights.data(),
                                                .logliks = logliks.data()});
    for (std::size_t i = 0; i < loci.size(); ++i) totals[i] += logliks[i];
  }
  return totals;
}

std::vector<double> Block::logliks(std::size_t point, const std::vector<std::size_t>& loci,
                                   const std::vector<double>& best) {
  const int first = transitions_.first_level(point);
  const int end = std::min(Transitions::kLevels, first + kMostLevelsTried);
  std::vector<double> values(loci.size(), NAN);
  std::vector<std::size_t> pending(loci.size()), wanted;
  std::iota(pending.begin(), pending.end(), 0);

  for (int level = first; level < end && !pending.empty(); ++level) {
    wanted.clear();
    for (const std::size_t i : pending) wanted.push_back(loci[i]);
    const std::vector<double> finer = on_level(point, level, wanted);
    std::size_t kept = 0;
    for (std::size_t k = 0; k < finer.size(); ++k) {
      const std::size_t i = pending[k];
      const double below_best = best[loci[i]] - std::max(finer[k], values[i]);
      if (!(std::abs(finer[k] - values[i]) < allowed_difference(below_best))) pending[kept++] = i;
      values[i] = finer[k];
    }
    pending.resize(kept);
  }
  for (const std::size_t i : pending) {
    values[i] = loglik_alone(loci[i], transitions_.s_values()[point], allowed_difference(0));
  }
  return values;
}

double Block::loglik_alone(std::size_t locus, double s, double tolerance) const {
  const ScanDesign& design = transitions_.design();
  std::vector<Replicate> replicates;
  std::size_t cell = locus * columns_;
  for (const auto& times : design.times) {
    Replicate samples;
    for (const double time : times) {
      if (counts_.sizes[cell] >= 0)
        samples.push_back({time, counts_.sizes[cell], counts_.derived[cell]});
      ++cell;
    }
    if (!samples.empty()) replicates.push_back(std::move(samples));
  }
  if (replicates.empty()) return 0;
  Options options;
  options.sizes = design.sizes;
  options.tolerance = tolerance;
  try {
    return Likelihood(std::move(replicates), std::move(options))
        .value({design.ne, {s}, design.h, std::nullopt, design.start}, execution_);
  } catch (const LimitError&) {
    return NAN;
  }
}

}  // namespace driftfit::selection
