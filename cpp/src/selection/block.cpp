#include "selection/block.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "backend/offload.hpp"
#include "driftfit/errors.hpp"
#include "driftfit/selection/likelihood.hpp"
#include "support/text.hpp"

namespace driftfit::selection {

constexpr double kFarBelow = 25;

Block::Block(Transitions& transitions, const ScanCounts& counts, Accuracy accuracy,
             const Execution& execution)
    : transitions_(transitions), counts_(counts), accuracy_(accuracy), execution_(execution) {
  std::unordered_map<std::int64_t, std::int32_t> known;
  for (std::size_t i = 0; i < counts.sizes.size(); ++i) {
    const int size = std::max(counts.sizes[i], 0), derived = counts.derived[i];
    require<InputError>(counts.sizes[i] >= -1 && derived >= 0 && derived <= size, "a sample has ",
                        derived, " of ", counts.sizes[i], " derived");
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
  const std::size_t replicates = matrices->of_replicate.size();
  std::vector<double> all(loci.size() * replicates), logliks(loci.size());
  std::vector<std::int32_t> rows, last_step(loci.size());
  std::size_t end_column = 0;

  for (std::size_t r = 0; r < replicates; ++r) {
    const auto& replicate = matrices->of_replicate[r];
    const std::size_t steps = replicate.size() + 1;
    end_column += steps;
    rows.clear();
    for (std::size_t i = 0; i < loci.size(); ++i) {
      last_step[i] = 0;
      for (std::size_t step = 0; step < steps; ++step) {
        const std::size_t cell = loci[i] * transitions_.columns() + end_column - 1 - step;
        rows.push_back(emission_row(level, outcome_of_[cell]));
        if (counts_.sizes[cell] >= 0) last_step[i] = step;
      }
    }
    const backend::ChainBatch batch{.states = std::ssize(grid.start_weights),
                                    .steps = std::ptrdiff_t(steps),
                                    .loci = std::ssize(loci),
                                    .transitions = replicate.data(),
                                    .emissions = emissions_.at(level).rows.data(),
                                    .emission_row = rows.data(),
                                    .last_step = last_step.data(),
                                    .weights = grid.start_weights.data(),
                                    .logliks = logliks.data()};
    backend::chain_logliks(execution_.device, batch);
    for (std::size_t i = 0; i < loci.size(); ++i) all[i * replicates + r] = logliks[i];
  }
  return all;
}

std::vector<double> Block::logliks(std::size_t point, const std::vector<std::size_t>& loci,
                                   const std::vector<double>& best, std::vector<int>& levels) {
  const std::size_t replicates = transitions_.design().times.size();
  std::vector<double> values(loci.size(), NAN), coarser(loci.size() * replicates, NAN);
  std::vector<std::size_t> pending(loci.size()), wanted;
  std::iota(pending.begin(), pending.end(), 0);

  const auto [first, end] = transitions_.levels(point);
  for (int level = first; level < end && !pending.empty(); ++level) {
    const auto waits = [&](std::size_t i) { return levels[loci[i]] > level; };
    wanted.clear();
    for (const std::size_t i : pending) {
      if (!waits(i)) wanted.push_back(loci[i]);
    }
    if (wanted.empty()) continue;
    const std::vector<double> finer = on_level(point, level, wanted);
    auto next = finer.begin();
    std::erase_if(pending, [&](std::size_t i) {
      if (waits(i)) return false;
      double sum = 0, change = 0;  // replicates are compared apart, or their errors could cancel
      for (double& old : std::span(coarser).subspan(i * replicates, replicates)) {
        change += std::abs(*next - old);
        sum += old = *next++;
      }
      const double below_best = std::max(best[loci[i]] - sum - change, 0.0);
      if (!(change < accuracy_.tolerance * (1 + below_best * below_best / 2))) return false;
      values[i] = sum;
      levels[loci[i]] = level - 1;
      return true;
    });
  }
  if (!accuracy_.persists) return values;
  for (const std::size_t i : pending) {
    values[i] = loglik_alone(loci[i], transitions_.s_values()[point], best[loci[i]] - kFarBelow);
  }
  return values;
}

double Block::loglik_alone(std::size_t locus, double s, double floor) const {
  const ScanDesign& design = transitions_.design();
  std::vector<Replicate> replicates;
  std::size_t cell = locus * transitions_.columns();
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
  options.tolerance = accuracy_.tolerance;
  try {
    return Likelihood(std::move(replicates), std::move(options))
        .value({design.ne, {s}, design.h, std::nullopt, design.start}, execution_, floor);
  } catch (const LimitError&) {
    return NAN;
  }
}

}  // namespace driftfit::selection
