#include "driftfit/data/calls.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "driftfit/errors.hpp"

namespace driftfit::data {
namespace {

constexpr std::size_t kLongestRun = 1U << (kTallyBits - 2);  // whose sum cannot overflow
constexpr std::size_t kByteValues = 256;
constexpr std::size_t kPackedCalls = 4;
constexpr std::int64_t kLongestTag = 1000;  // base pairs

/// Which allele of a heterozygote a haploid sample gives: arbitrary, but the same in every run,
/// format and order of samples.
std::size_t draw(std::int64_t site_key, const Sample& sample) {
  constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15U;
  auto key = static_cast<std::uint64_t>(site_key);
  for (const unsigned char letter : sample.name) key = (key ^ (key >> 29U) ^ letter) * kGoldenRatio;
  return ((key ^ (key >> 29U)) * kGoldenRatio) >> 40U;
}

template <std::size_t kCalls>
void expand(const std::uint8_t* row, std::size_t first, std::size_t end, const Tally* table,
            Tally* tallies) {
  for (std::size_t byte = first / kCalls; byte * kCalls < end; ++byte) {
    std::memcpy(tallies + byte * kCalls, table + row[byte] * kCalls, kCalls * sizeof(Tally));
  }
}

}  // namespace

CallCounter::CallCounter(std::vector<Sample> samples, int group_count)
    : samples_(std::move(samples)),
      group_count_(std::max(group_count, 0)),
      ploidy_(samples_.size()) {
  if (samples_.empty()) throw InputError("there are no samples");
  for (std::size_t column = 0; column < samples_.size(); ++column) {
    const int group = samples_[column].group;
    if (group < 0) continue;
    if (group >= group_count) throw InputError("a sample's group is out of range");
    if (runs_.empty() || runs_.back().group != group || runs_.back().end != column ||
        column - runs_.back().first == kLongestRun) {
      runs_.push_back({.group = group, .first = column, .end = column});
    }
    ++runs_.back().end;
    never_called_.push_back(column);
    if (samples_[column].haploid) haploids_.push_back(column);
  }
}

std::vector<std::int64_t> CallCounter::group_sizes() const {
  std::vector<std::int64_t> sizes(group_count_);
  for (const auto& [group, first, end] : runs_) {
    sizes[group] += std::reduce(ploidy_.data() + first, ploidy_.data() + end);
  }
  return sizes;
}

std::int64_t CallCounter::next_draw_key(std::int64_t position) {
  const bool may_recur = std::exchange(last_position_, position) == position ||
                         position <= std::min(highest_position_, kLongestTag);
  highest_position_ = std::max(highest_position_, position);
  ++sites_;
  return may_recur ? -sites_ : position;
}

void CallCounter::add_tallies(std::span<Tally> tallies, const SiteCounts& site) {
  for (const std::size_t column : haploids_) {
    Tally& tally = tallies[column];
    if (tally == tally_of(1, 1)) {
      tally = tally_of(1, 2 * (draw(site.draw_key, samples_[column]) % 2));
    }
    tally /= 2;
  }
  for (const auto& [group, first, end] : runs_) {
    Tally sum = 0, homozygotes = 0, heterozygotes = 0;
    for (const Tally tally : tallies.subspan(first, end - first)) {
      sum += tally;
      homozygotes += (tally >> 1U) & tally_of(1, 1);
      heterozygotes += tally & (tally >> kTallyBits);
    }
    site.diploids[3 * group] += static_cast<std::uint16_t>(homozygotes);
    site.diploids[3 * group + 1] += static_cast<std::uint16_t>(heterozygotes);
    site.diploids[3 * group + 2] += static_cast<std::uint16_t>(homozygotes >> kTallyBits);
    site.counts[group * site.slots] += static_cast<std::uint16_t>(sum);
    site.counts[group * site.slots + 1] += static_cast<std::uint16_t>(sum >> kTallyBits);
  }
  std::erase_if(never_called_, [&](std::size_t column) {
    if (tallies[column] != 0) note_ploidy(column, 2);
    return tallies[column] != 0;
  });
}

bool CallCounter::add_call(std::size_t column, std::span<int> slots, const SiteCounts& site) const {
  const Sample& sample = samples_[column];
  if (sample.haploid && slots.size() > 1) {
    std::ranges::sort(slots);  // so that phase plays no part
    slots = slots.subspan(draw(site.draw_key, sample) % slots.size(), 1);
  }
  for (const int slot : slots) {
    if (slot >= 0) ++site.counts[sample.group * site.slots + slot];
  }
  if (slots.size() == 2 && static_cast<unsigned>(slots[0] | slots[1]) < 2)
    ++site.diploids[3 * sample.group + slots[0] + slots[1]];
  return std::ranges::find(slots, -1) == slots.end();
}

void CallCounter::note_ploidy(std::size_t column, int ploidy) {
  ploidy_[column] = std::max(ploidy_[column], samples_[column].haploid ? 1 : ploidy);
}

MatrixCounts CallCounter::count_matrix(std::span<const std::uint8_t> matrix, std::size_t width,
                                       std::span<const std::int64_t> draw_keys,
                                       std::span<const std::uint8_t> dosages) {
  const std::size_t calls = dosages.size() == kByteValues * kPackedCalls ? kPackedCalls : 1;
  if (dosages.size() != kByteValues * calls || matrix.size() != width * draw_keys.size() ||
      width * calls < samples_.size()) {
    throw InputError("the matrix does not fit its samples, sites or dosages");
  }
  std::vector<Tally> table;
  for (const std::uint8_t dosage : dosages) table.push_back(dosage > 2 ? 0 : tally_of(1, dosage));

  std::vector<Tally> tallies(width * calls);
  std::vector<std::int32_t> counts(draw_keys.size() * group_count_ * 2);
  std::vector<std::int32_t> diploids(draw_keys.size() * group_count_ * 3);
  const auto expand_run = calls == 1 ? expand<1> : expand<kPackedCalls>;
  for (std::size_t site = 0; site < draw_keys.size(); ++site) {
    for (const Run& run : runs_) {
      expand_run(&matrix[site * width], run.first, run.end, table.data(), tallies.data());
    }
    add_tallies(tallies, {0, draw_keys[site], counts.data() + site * group_count_ * 2, 2,
                          diploids.data() + site * group_count_ * 3});
  }
  return {std::move(counts), std::move(diploids)};
}

}  // namespace driftfit::data
