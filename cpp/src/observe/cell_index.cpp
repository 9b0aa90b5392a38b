#include "observe/cell_index.hpp"

#include <algorithm>
#include <bit>

#include "support/scramble.hpp"

namespace driftfit::sfs {
namespace {

constexpr std::size_t kProbes = 4096;
constexpr std::size_t kMostEstimates = 200'000;
constexpr std::size_t kMostCachedCells = 8'000'000;  // summed over the remembered joins

}  // namespace

CellIndex::CellIndex(const Cells& cells, std::vector<Emission> emissions, bool keeps_tables)
    : emissions_(std::move(emissions)), keeps_tables_(keeps_tables) {
  const auto samples = static_cast<int>(emissions_.size());
  const std::size_t count = cells.derived.size() / samples, probes = std::min(count, kProbes);
  for (int sample = 0; sample < samples; ++sample) {
    Rows sizes = column(cells.sizes, samples, sample);
    sizes.resize(count, sizes[0]);
    Grouping leaf = group_pairs(sizes, column(cells.derived, samples, sample));

    auto& hashes = probes_.emplace_back(probes);
    for (std::size_t i = 0; i < probes; ++i) {
      const std::size_t cell = probes == count ? i : scramble(i + 1) % count;
      hashes[i] = scramble((std::uint64_t{1} + leaf.row_of_cell[cell]) * kMostSamples + sample);
    }
    leaves_.push_back(std::make_shared<const Grouping>(std::move(leaf)));
  }
}

SharedGrouping CellIndex::join(const SharedGrouping& left, const SharedGrouping& right) const {
  const std::scoped_lock lock(mutex_);
  if (const auto found = joins_.find({left, right}); found != joins_.end()) return found->second;
  if (joins_.size() > std::max(2 * leaves_.size(), kMostCachedCells / size())) joins_.clear();
  return joins_[{left, right}] =
             std::make_shared<const Grouping>(group_pairs(left->row_of_cell, right->row_of_cell));
}

double CellIndex::estimate_rows(const SampleSet& samples) const {
  const std::scoped_lock lock(mutex_);
  if (const auto found = estimates_.find(samples); found != estimates_.end()) return found->second;
  if (estimates_.size() == kMostEstimates) estimates_.clear();
  std::vector<std::uint64_t> hashes(probes_[0].size());
  double most = 1;
  for (std::size_t sample = 0; sample < leaves_.size(); ++sample) {
    if (!samples[sample]) continue;
    for (std::size_t i = 0; i < hashes.size(); ++i) hashes[i] += probes_[sample][i];
    most *= static_cast<double>(leaves_[sample]->rows());
  }
  std::vector<std::uint8_t> seen(std::bit_ceil(32 * hashes.size()));
  double distinct = 0, once = 0;
  for (const std::uint64_t hash : hashes) {
    std::uint8_t& times = seen[hash & (seen.size() - 1)];
    distinct += times == 0 ? 1 : 0;
    once += times == 0 ? 1 : times == 1 ? -1 : 0;
    times = times == 0 ? 1 : 2;
  }
  // The first-order jackknife of Haas and Stokes (1998).
  const auto probed = static_cast<double>(hashes.size());
  const double unseen = 1 - probed / static_cast<double>(size());
  return estimates_[samples] =
             samples.count() == 1 ? most : std::min(most, distinct / (1 - unseen * once / probed));
}

std::shared_ptr<const std::vector<double>> CellIndex::kept_sampling(int sample, int modes,
                                                                    double inbreeding) const {
  const std::scoped_lock lock(mutex_);
  const std::tuple key(sample, modes, inbreeding);
  if (const auto found = tables_.find(key); found != tables_.end()) return found->second;
  auto table = std::make_shared<std::vector<double>>(sampling<double>(sample, modes, inbreeding));
  if (keeps_tables_) tables_[key] = table;
  return table;
}

}  // namespace driftfit::sfs
