#include <algorithm>
#include <utility>

#include "driftfit/data/vcf.hpp"
#include "driftfit/errors.hpp"
#include "fields.hpp"

namespace driftfit::data {
namespace {

using std::string_view;

char upper(char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; }

/// Simulators write alleles as digits.
bool is_base(char c) {
  const char base = upper(c);
  return base == 'A' || base == 'C' || base == 'G' || base == 'T' || is_digit(c);
}

/// Whether two alleles differ at most in their first base.
bool same_tail(string_view a, string_view b) {
  return std::ranges::equal(a.substr(1), b.substr(1), {}, upper, upper);
}

char ancestral_letter(std::optional<string_view> tag) {
  if (!tag) return 0;
  const string_view allele = tag->substr(0, tag->find('|'));
  return allele.size() == 1 && is_base(allele[0]) ? allele[0] : '.';
}

}  // namespace

RecordScanner::RecordScanner(CallCounter counter, bool keep_half_calls, std::int64_t first_number)
    : tallies_(counter.samples().size()),
      counter_(std::move(counter)),
      keep_half_calls_(keep_half_calls),
      number_(first_number) {}

VcfRecords RecordScanner::scan(string_view bytes) {
  records_ = {};
  while (const std::size_t size = scan_first(bytes.substr(records_.bytes))) {
    records_.bytes += size;
    ++number_;
  }
  return std::move(records_);
}

RecordKind RecordScanner::begin_record(const Fields& fields) {
  if (alleles_.empty() || std::ranges::any_of(alleles_, &string_view::empty)) {
    fail("REF or ALT is empty");
  }
  if (records_.chromosomes.empty() || records_.chromosomes.back() != fields.chromosome) {
    records_.chromosomes.emplace_back(fields.chromosome);
    records_.run_lengths.push_back(0);
  }
  ++records_.run_lengths.back();
  records_.positions.push_back(fields.position);
  records_.spans.push_back(1);
  records_.half_calls.push_back(0);
  records_.names.emplace_back(fields.name.empty() ? "." : fields.name);
  records_.filtered.push_back(fields.filtered);
  records_.ancestral.push_back(ancestral_letter(fields.ancestral));
  records_.alleles.resize(records_.alleles.size() + kAlleleSlots);
  const RecordKind kind = assign_slots(&*(records_.alleles.end() - kAlleleSlots));
  records_.kinds.push_back(static_cast<std::uint8_t>(kind));
  const std::size_t offset = records_.counts.size();
  records_.counts.resize(offset + counter_.group_count() * kAlleleSlots);
  site_ = {fields.position, records_.counts.data() + offset, kAlleleSlots};
  return kind;
}

void RecordScanner::extend_record(std::int64_t end) {
  if (end < site_.position || end >= kMaxPosition) fail("END is not a position from POS on");
  records_.spans.back() = end - site_.position + 1;
}

void RecordScanner::set_kind(RecordKind kind) {
  records_.kinds.back() = static_cast<std::uint8_t>(kind);
}

RecordKind RecordScanner::assign_slots(std::uint8_t* letters) {
  const string_view ref = alleles_.front();
  letters[0] = upper(ref[0]);
  slot_of_allele_.assign(1, 0);
  int slots = 1;
  bool lists_other = false;
  for (const string_view allele : std::span(alleles_).subspan(1)) {
    int slot = -1;
    if (is_base(allele[0]) && same_tail(allele, ref)) {
      const auto letter = static_cast<std::uint8_t>(upper(allele[0]));
      slot = static_cast<int>(std::find(letters, letters + slots, letter) - letters);
      if (slot == kAlleleSlots) slot = -1;
      if (slot == slots) letters[slots++] = letter;
    }
    lists_other |= slot < 0 && allele != "." && allele != "<NON_REF>" && allele != "<*>";
    slot_of_allele_.push_back(slot);
  }
  if (alleles_.size() == 1) slot_of_allele_.push_back(-1);  // valid files call an unnamed ALT
  if (!is_base(ref[0])) return RecordKind::kNotSnp;
  if (slots > 1) return RecordKind::kSnp;
  return lists_other ? RecordKind::kNotSnp : RecordKind::kInvariant;
}

void RecordScanner::add_call(std::size_t column, int ploidy) {
  if (call_.empty()) return;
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
    if (!keep_half_calls_) return;
  }
  if (!counter_.add_call(column, call_, site_)) set_kind(RecordKind::kNotSnp);
}

void RecordScanner::fail(const std::string& message) const {
  throw InputError(std::to_string(number_) + ": " + message);
}

}  // namespace driftfit::data
