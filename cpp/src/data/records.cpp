#include <algorithm>
#include <utility>

#include "alleles.hpp"
#include "driftfit/data/vcf.hpp"
#include "driftfit/errors.hpp"
#include "fields.hpp"

namespace driftfit::data {
namespace {

using std::string_view;

bool names_no_allele(string_view alt) {
  return alt == "." || alt == "<NON_REF>" || alt == "<*>" || alt == "<X>";
}

}  // namespace

RecordScanner::RecordScanner(CallCounter counter, ScanOptions options, std::int64_t first_number)
    : tallies_(counter.samples().size()),
      counter_(std::move(counter)),
      options_(options),
      number_(first_number),
      blocks_(tallies_.size()) {}

RecordScanner::~RecordScanner() = default;

VcfRecords RecordScanner::scan(string_view bytes, bool readings) {
  format_is_stale_ |= std::exchange(wants_readings_, readings) != readings;
  records_ = {};
  while (const std::size_t size = scan_first(bytes.substr(records_.bytes))) {
    records_.bytes += size;
    ++number_;
  }
  return std::move(records_);
}

void RecordScanner::set_format(std::span<const string_view> keys) {
  format_ = format_fields(keys, lists_alt(), options_.keep_filtered, wants_readings_);
  format_is_stale_ = false;
  const auto field =
      std::ranges::find_if(format_, [](const FormatField& f) { return f.reading.has_value(); });
  reading_field_ = field == format_.end() ? nullptr : &*field;
  const auto has = [&](FormatField::Role role) {
    return std::ranges::find(format_, role, &FormatField::role) != format_.end();
  };
  has_genotypes_ = has(FormatField::Role::kGenotype);
  has_lengths_ = has(FormatField::Role::kBlockLength);
}

void RecordScanner::add_record(const Fields& fields) {
  if (alleles_.empty() || std::ranges::any_of(alleles_, &string_view::empty)) {
    fail("REF or ALT is empty");
  }
  if (records_.chromosomes.empty() || records_.chromosomes.back() != fields.chromosome) {
    records_.chromosomes.emplace_back(fields.chromosome);
    records_.run_lengths.push_back(0);
    if (chromosome_ != fields.chromosome && std::exchange(blocks_end_, -1) >= 0) {
      std::ranges::fill(blocks_, Block{});
    }
    chromosome_ = fields.chromosome;
  }
  find_snp_columns();
  std::int64_t span = std::ssize(alleles_.front());
  for (const std::size_t column : snp_columns_) {
    add_row(fields, column, RecordKind::kSnp, std::exchange(span, 0));
  }
  if (!snp_columns_.empty()) return;
  // A block may start on an unknown base.
  if (!(is_base(alleles_[0][0]) || fields.end || has_lengths_) ||
      !std::ranges::all_of(std::span(alleles_).subspan(1), names_no_allele)) {
    add_row(fields, 0, RecordKind::kNotSnp, 1);
    return;
  }
  if (const auto end = fields.end) {
    if (*end < fields.position || *end >= kMaxPosition) fail("END is not a position from POS on");
    span = *end - fields.position + 1;
  }
  add_row(fields, 0, RecordKind::kInvariant, span);
}

void RecordScanner::find_snp_columns() {
  const string_view ref = alleles_.front();
  aligned_.clear();
  snp_columns_.clear();
  for (const string_view alt : std::span(alleles_).subspan(1)) aligned_.emplace_back(ref, alt);
  if (std::ranges::none_of(aligned_, &AlignedAllele::has_substitutions)) return;
  for (std::size_t column = 0; column < ref.size(); ++column) {
    const auto differs = [&](const AlignedAllele& alt) {
      const char base = alt.base(column);
      return base != 0 && upper(base) != upper(ref[column]);
    };
    if (is_base(ref[column]) && std::ranges::any_of(aligned_, differs)) {
      snp_columns_.push_back(column);
    }
  }
}

void RecordScanner::add_row(const Fields& fields, std::size_t column, RecordKind kind,
                            std::int64_t span) {
  const auto offset = static_cast<std::int64_t>(column);
  ++records_.run_lengths.back();
  records_.positions.push_back(fields.position + offset);
  records_.offsets.push_back(offset);
  records_.spans.push_back(span);
  records_.half_calls.push_back(0);
  records_.names.emplace_back(fields.name.empty() || span == 0 ? "." : fields.name);
  records_.filtered.push_back(fields.filtered);
  records_.ancestral.push_back(ancestral_letter(fields.ancestral, column));
  const bool usable = has_genotypes_ || reading_field_ != nullptr;
  records_.kinds.push_back(static_cast<std::uint8_t>(usable ? kind : RecordKind::kNoGenotypes));
  records_.alleles.resize(records_.alleles.size() + kAlleleSlots);
  assign_slots(column, &*(records_.alleles.end() - kAlleleSlots));
  const std::size_t first = records_.counts.size();
  records_.counts.resize(first + counter_.group_count() * kAlleleSlots);
  records_.diploids.resize(records_.diploids.size() + counter_.group_count() * 3);
  site_ = {fields.position + offset, counter_.next_draw_key(fields.position + offset),
           records_.counts.data() + first, kAlleleSlots,
           records_.diploids.data() + first / kAlleleSlots * 3};
  start_readings(kind);
  longest_block_ = 0;
  count_samples();
  for (const std::size_t column : uncertified_)
    readings_[column] = certain_reading(tallies_[column]);
  if (longest_block_ > 0 && span > 0) records_.spans.back() = longest_block_;
}

void RecordScanner::start_readings(RecordKind kind) {
  readings_ = nullptr;
  uncertified_.clear();
  const auto slots = std::span(slot_of_allele_);
  alt_allele_ = kind == RecordKind::kSnp ? std::ranges::find(slots, 1) - slots.begin() : 1;
  // Likelihoods cannot be added up over alleles that share a base.
  const bool found =
      reading_field_ != nullptr &&
      (kind == RecordKind::kSnp || (kind == RecordKind::kInvariant && !has_genotypes_)) &&
      (reading_field_->reading == 0 ||
       (std::ranges::count(slots, 0) == 1 && std::ranges::count(slots, 1) < 2));
  records_.has_readings.push_back(found);
  if (!found) return;
  records_.readings.resize(records_.has_readings.size() * tallies_.size());
  readings_ = &*(records_.readings.end() - std::ssize(tallies_));
}

void RecordScanner::assign_slots(std::size_t column, std::uint8_t* letters) {
  letters[0] = upper(alleles_.front()[column]);
  slot_of_allele_.assign(1, 0);
  int slots = 1;
  for (const AlignedAllele& alt : aligned_) {
    int slot = -1;
    if (const auto letter = static_cast<std::uint8_t>(upper(alt.base(column))); letter != 0) {
      slot = static_cast<int>(std::find(letters, letters + slots, letter) - letters);
      if (slot == kAlleleSlots) slot = -1;
      if (slot == slots) letters[slots++] = letter;
    }
    slot_of_allele_.push_back(slot);
  }
  if (aligned_.empty()) slot_of_allele_.push_back(-1);  // valid files call an unnamed ALT
}

char RecordScanner::ancestral_letter(std::optional<string_view> tag, std::size_t column) const {
  if (!tag) return 0;
  const string_view ref = alleles_.front(), allele = tag->substr(0, tag->find('|'));
  char letter = 0;
  if (allele.size() > 1) {
    letter = AlignedAllele(ref, allele).base(column);
  } else if (allele.size() == 1) {
    // One letter is the base at POS; but if it is not REF's, it is that of a record's only SNP.
    const bool of_the_snp = snp_columns_.size() == 1 && upper(allele[0]) != upper(ref[0]);
    if (column == 0 || of_the_snp) letter = allele[0];
  }
  return is_base(letter) ? letter : '.';
}

void RecordScanner::add_call(std::size_t column, int ploidy, std::int64_t block_length) {
  Block& block = blocks_[column];
  if (call_.empty()) {
    if (site_.position > block.end) return;
    ploidy = block.ploidy;
    call_.assign(ploidy, 0);
  } else if (block_length > 0 && std::ranges::count(call_, 0) == ploidy) {
    block = {site_.position - records_.offsets.back() + block_length - 1, ploidy};
    blocks_end_ = std::max(blocks_end_, block.end);
    longest_block_ = std::max(longest_block_, block_length);
  }
  for (int& allele : call_) {
    if (allele < 0 || std::cmp_greater_equal(allele, slot_of_allele_.size())) {
      fail("the genotype of " + counter_.samples()[column].name + " has the allele " +
           std::to_string(allele) + ", which ALT does not list");
    }
    allele = slot_of_allele_[allele];
  }
  counter_.note_ploidy(column, ploidy);
  if (std::cmp_less(call_.size(), ploidy)) {
    ++records_.half_calls.back();
    if (!options_.keep_half_calls) return;
  }
  std::uint8_t& kind = records_.kinds.back();
  if (!counter_.add_call(column, call_, site_) && RecordKind{kind} == RecordKind::kInvariant) {
    kind = static_cast<std::uint8_t>(RecordKind::kNotSnp);
  }
}

void RecordScanner::fail(const std::string& message) const {
  throw InputError(std::to_string(number_) + ": " + message);
}

}  // namespace driftfit::data
