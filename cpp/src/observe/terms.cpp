#include "observe/terms.hpp"

#include "driftfit/errors.hpp"
#include "support/text.hpp"

namespace driftfit::sfs {
namespace {

constexpr double kLeastChance = 1e-13;  // of a call that is all errors; less counts as none
constexpr std::size_t kMostTerms = 50'000'000;

// The derived copies, and the chromosomes.
std::pair<int, int> totals_of(const std::vector<Outcome>& outcomes) {
  std::pair<int, int> totals;
  for (const Outcome& outcome : outcomes) {
    totals.first += outcome.derived;
    totals.second += outcome.size;
  }
  return totals;
}

void mirror(std::vector<Outcome>& outcomes) {
  for (Outcome& outcome : outcomes) outcome.derived = outcome.size - outcome.derived;
}

}  // namespace

TermWriter::TermWriter(const Observations& observations, const Cells& listed, std::size_t samples,
                       std::array<std::vector<Term>, 2>& terms)
    : emissions(observations.genotyping.begin(), observations.genotyping.end()),
      observations_(observations),
      listed_(listed),
      terms_(terms),
      misidentified_(!observations.folded && observations.misidentification != Quantity(0)),
      ascertained_(samples, observations.ascertained_in.empty() ? 1 : 0),
      chances_if_absent_(samples),
      outcomes_(samples) {
  require<InputError>(emissions.empty() || emissions.size() == samples,
                      "there must be one genotyping for each sample, or none");
  emissions.resize(samples);
  const auto& shares = observations.depth_shares;
  const std::size_t classes = shares.empty() ? 1 : shares[0].size();
  require<InputError>(
      std::ranges::all_of(
          shares, [&](const auto& own) { return own.size() == classes && sums_to_one(own); }) &&
          std::ranges::all_of(
              emissions,
              [&](const Emission& own) { return own.perfect() || own.depth_classes() == classes; }),
      "each class of depth needs its chances in every sample, and shares that sum to 1");
  for (const int sample : observations.ascertained_in) {
    require<InputError>(sample >= 0 && sample < std::ssize(emissions), "there is no sample ",
                        sample);
    ascertained_[sample] = 1;
  }
  // One row of sizes would stand for all cells, so where they differ the list starts with two.
  const std::size_t first_cells = listed.sizes.size() == samples ? 0 : 2;
  needed.sizes.assign(listed.sizes.begin(),
                      listed.sizes.begin() + std::max(first_cells, std::size_t{1}) * samples);
  needed.derived.assign(listed.derived.begin(), listed.derived.begin() + first_cells * samples);
}

void TermWriter::add_total(int row, std::span<const std::int32_t> sizes) {
  const std::size_t first = terms_[0].size();
  for (const bool fixed : {true, false}) {
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      outcomes_[i] =
          ascertained_[i] != 0 ? Outcome{sizes[i], fixed ? sizes[i] : 0} : Outcome::any(sizes[i]);
    }
    add_mixed(0, row, outcomes_, -1);
  }
  for (std::size_t i = 0; i < sizes.size(); ++i) outcomes_[i] = {sizes[i], 0};
  const int most = std::min(observations_.sure_copies - 1, totals_of(outcomes_).second / 2);
  if (most > 0) add_doubtful(row, outcomes_, 0, most);
  if (misidentified_) terms_[1].insert(terms_[1].end(), terms_[0].begin() + first, terms_[0].end());
}

// Takes from a total what is lost of each cell with few derived copies, and of its mirror image.
void TermWriter::add_doubtful(int row, Outcomes& outcomes, std::size_t sample, int copies_left) {
  if (sample < outcomes.size()) {
    for (int copies = 0; copies <= std::min(copies_left, outcomes[sample].size); ++copies) {
      outcomes[sample].derived = copies;
      add_doubtful(row, outcomes, sample + 1, copies_left - copies);
    }
    return;
  }
  if (!varies_where_ascertained(outcomes)) return;
  require<LimitError>(terms_[0].size() < kMostTerms,
                      "there are too many populations and patterns of missing calls to allow for "
                      "uncertain calls; choose fewer populations, or project");
  add_lost(0, row, outcomes, -1);
  if (const auto [derived, size] = totals_of(outcomes); 2 * derived == size) return;
  mirror(outcomes);
  add_lost(0, row, outcomes, -1);
  mirror(outcomes);
}

void TermWriter::add_listed(int cell, int row, bool masked) {
  const std::size_t samples = outcomes_.size();
  for (std::size_t i = 0; i < samples; ++i)
    outcomes_[i] = {listed_.sizes_of(cell, samples)[i], listed_.derived_of(cell, samples)[i]};
  const auto [derived, size] = totals_of(outcomes_);
  const bool folded = observations_.folded, tied = 2 * derived == size;
  require<InputError>(derived > 0 && derived < size, "cell ", cell, " is monomorphic");
  require<InputError>(!folded || 2 * derived <= size, "cell ", cell, " lies above the fold");
  if (!varies_where_ascertained(outcomes_) || (tied && derived < observations_.sure_copies)) {
    require<InputError>(masked, "cell ", cell, " could not have been observed");
    return;
  }
  const double weight = (masked ? -1 : 1) * (folded && tied ? 0.5 : 1);
  add_kept(0, row, outcomes_, weight);
  mirror(outcomes_);
  if (folded || misidentified_) add_kept(folded ? 0 : 1, row, outcomes_, weight);
}

bool TermWriter::varies_where_ascertained(const Outcomes& outcomes) const {
  int derived = 0, size = 0;
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    derived += ascertained_[i] * outcomes[i].derived;
    size += ascertained_[i] * outcomes[i].size;
  }
  return derived > 0 && derived < size;
}

void TermWriter::add_kept(int part, int row, Outcomes& outcomes, double weight) {
  add_mixed(part, row, outcomes, weight);
  const auto [derived, size] = totals_of(outcomes);
  if (std::min(derived, size - derived) < observations_.sure_copies)
    add_lost(part, row, outcomes, -weight);
}

void TermWriter::add_lost(int part, int row, const Outcomes& outcomes, double weight) {
  const auto [derived, size] = totals_of(outcomes);
  Outcomes lost = outcomes;
  for (std::size_t i = 0; i < lost.size(); ++i) {
    Outcome& outcome = lost[i];
    const int minor = 2 * derived < size ? outcome.derived : outcome.size - outcome.derived;
    if (2 * derived == size || minor == 0) continue;  // which is lost however it is shown
    if (emissions[i].perfect()) return;
    outcome.weak = 2 * derived < size ? Outcome::Weak::kDerived : Outcome::Weak::kAncestral;
  }
  add_mixed(part, row, lost, weight);
}

void TermWriter::add_mixed(int part, int row, const Outcomes& outcomes, double weight) {
  const auto& by_calls = observations_.depth_shares;
  if (by_calls.empty()) return add_centred(part, row, outcomes, weight);
  Outcomes own = outcomes;
  const auto& shares =
      by_calls[std::min<std::size_t>(totals_of(outcomes).second, by_calls.size() - 1)];
  for (int depth = 0; depth < std::ssize(shares); ++depth) {
    for (std::size_t i = 0; i < own.size(); ++i)
      own[i].depth_class = own[i].is_any() || emissions[i].perfect() ? 0 : depth;
    if (shares[depth] > 0) add_centred(part, row, own, weight * shares[depth]);
  }
}

void TermWriter::add_centred(int part, int row, const Outcomes& outcomes, double weight) {
  const auto add = [&](const Outcomes& cell, double share) {
    const auto index = static_cast<int>(needed.derived.size() / outcomes.size());
    terms_.at(part).push_back({row, index, weight * share});
    append_cell(needed, cell);
  };
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    if (emissions[i].perfect() && chance_if_absent(i, outcomes[i]) == 0) return add(outcomes, 1);
  }
  Outcomes term = outcomes;
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    if (chance_if_absent(i, outcomes[i]) >= kLeastChance) continue;
    term[i].centred = true;
    return add(term, 1);
  }
  double share = 1;
  for (std::size_t i = outcomes.size(); i-- > 0 && share >= kLeastChance;) {
    term[i].centred = true;
    if (!term[i].is_any() && term[i].size > 0) add(term, share);
    share *= chance_if_absent(i, outcomes[i]);
    term[i] = Outcome::any(term[i].size);
  }
}

double TermWriter::chance_if_absent(std::size_t sample, const Outcome& outcome) {
  if (emissions[sample].perfect()) return emissions[sample].chance_if_absent(outcome);
  const auto [entry, fresh] =
      chances_if_absent_[sample].try_emplace({outcome.size, outcome.code()});
  if (fresh) entry->second = emissions[sample].chance_if_absent(outcome);
  return entry->second;
}

}  // namespace driftfit::sfs
