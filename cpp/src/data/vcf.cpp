#include "driftfit/data/vcf.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <numeric>
#include <optional>
#include <utility>

#include "driftfit/errors.hpp"

namespace driftfit::data {
namespace {

using std::string_view;

constexpr std::size_t kFixedColumns = 9;
constexpr std::int64_t kMaxPosition = std::int64_t{1} << 48;

/// Removes the text up to `separator` from `rest`, and returns it.
string_view take(string_view& rest, char separator) {
  const std::size_t end = rest.find(separator);
  const string_view head = rest.substr(0, end);
  rest.remove_prefix(end == string_view::npos ? rest.size() : end + 1);
  return head;
}

std::optional<std::int64_t> parse_position(string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool whole = error == std::errc{} && end == text.data() + text.size();
  return whole && value >= 0 && value < kMaxPosition ? std::optional(value) : std::nullopt;
}

std::string quoted(string_view text) {
  std::string shown(text.substr(0, 30));
  std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
  return "'" + shown + "'";
}

char upper(char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; }

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Simulators write alleles as digits.
bool is_base(char c) { return is_digit(c) || string_view("ACGT").find(upper(c)) < 4; }

/// Whether two alleles differ at most in their first base.
bool same_tail(string_view a, string_view b) {
  return std::ranges::equal(a.substr(1), b.substr(1), {}, upper, upper);
}

std::optional<string_view> info_value(string_view info, string_view key_and_sign) {
  for (std::size_t at = info.find(key_and_sign); at != string_view::npos;
       at = info.find(key_and_sign, at + 1)) {
    if (at > 0 && info[at - 1] != ';') continue;
    info.remove_prefix(at + key_and_sign.size());
    return take(info, ';');
  }
  return std::nullopt;
}

char ancestral_letter(string_view info) {
  for (const string_view key : {"AA=", "AA_ensembl=", "AA_chimp="}) {
    if (auto value = info_value(info, key)) {
      const string_view allele = take(*value, '|');
      return allele.size() == 1 && is_base(allele[0]) ? allele[0] : '.';
    }
  }
  return 0;
}

/// Where FORMAT puts the fields that matter; -1 if it lacks one.
struct Format {
  int genotype = -1;
  int depth = -1;
  int allele_depths = -1;

  explicit Format(string_view keys) {
    for (int index = 0; !keys.empty(); ++index) {
      const string_view key = take(keys, ':');
      if (key == "GT") genotype = index;
      if (key == "DP") depth = index;
      if (key == "AD") allele_depths = index;
    }
  }

  /// A sample's GT, or nothing if it is absent or rests on no reads.
  [[nodiscard]] string_view call_in(string_view sample) const {
    string_view call;
    const int last = std::max({genotype, depth, allele_depths});
    const char* at = sample.data();
    const char* const end = at + sample.size();
    for (int index = 0; index <= last && at < end; ++index) {
      const char* const start = at;
      bool zeros = *at == '0';
      for (; at < end && *at != ':'; ++at) zeros &= *at == '0' || *at == ',';
      if (index == genotype) call = {start, at};
      if (zeros && (index == depth || index == allele_depths)) return {};
      if (at < end) ++at;
    }
    return call;
  }
};

/// Which allele of a heterozygote a haploid sample gives: arbitrary, but the same in every run.
std::size_t draw(std::int64_t position, std::size_t column) {
  const std::uint64_t key = (static_cast<std::uint64_t>(position) << 20U) + column;
  return ((key ^ (key >> 23U)) * 0x9E3779B97F4A7C15U) >> 40U;
}

// A call like "0/1\t" is one little-endian word. Its tally holds the copies of REF in the low half
// and those of ALT in the high half, so a sum of tallies counts both.
constexpr std::size_t kCallWidth = sizeof(std::uint32_t);
constexpr unsigned kHalfBits = 16;
constexpr std::size_t kLongestRun = 1U << (kHalfBits - 2);

/// Writes the tallies of calls made of 0 and 1, or of two dots. Returns false if any other is met.
/// It has no branches, so that the compiler vectorises it.
bool tally_calls(const char* text, std::size_t count, std::uint32_t* tallies) {
  std::uint32_t all_plain = 1;
  for (std::size_t call = 0; call < count; ++call) {
    std::uint32_t word = 0;
    std::memcpy(&word, text + kCallWidth * call, kCallWidth);
    const std::uint32_t separators = word & 0xFF00FF00U;
    const std::uint32_t called = (word & 0x00FE00FEU) == '0' * 0x00010001U;
    const std::uint32_t missing = (word & 0x00FF00FFU) == '.' * 0x00010001U;
    const std::uint32_t unphased = separators == (('\t' << 24U) | ('/' << 8U));
    const std::uint32_t phased = separators == (('\t' << 24U) | ('|' << 8U));
    all_plain &= (called | missing) & (unphased | phased);
    const std::uint32_t alts = (word & 1U) + ((word >> 16U) & 1U);  // a dot's code is even
    tallies[call] = (2 * called - alts) + (alts << kHalfBits);
  }
  return all_plain != 0;
}

}  // namespace

struct VcfScanner::Record {
  Format format;
  std::int64_t position;
  std::int32_t* counts;  // groups x slots
  bool carries_other_allele = false;
  std::int64_t half_calls = 0;
};

VcfScanner::VcfScanner(std::vector<VcfSample> samples, int group_count, bool keep_half_calls,
                       std::int64_t first_line)
    : samples_(std::move(samples)),
      group_count_(std::max(group_count, 0)),
      keep_half_calls_(keep_half_calls),
      line_(first_line),
      ploidy_(samples_.size()),
      tallies_(samples_.size()) {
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

VcfRecords VcfScanner::scan(string_view text) {
  VcfRecords records;
  for (; !text.empty(); ++line_) {
    string_view line = take(text, '\n');
    line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
    if (line.starts_with("#CHROM")) fail("a second header; pass each VCF as a file of its own");
    if (!line.empty() && line.front() != '#') scan_record(line, records);
  }
  return records;
}

std::vector<std::int64_t> VcfScanner::group_sizes() const {
  std::vector<std::int64_t> sizes(group_count_);
  for (const auto& [group, first, end] : runs_) {
    sizes[group] += std::reduce(ploidy_.data() + first, ploidy_.data() + end);
  }
  return sizes;
}

void VcfScanner::scan_record(string_view line, VcfRecords& records) {
  std::array<string_view, kFixedColumns> fields;
  for (string_view& field : fields) field = take(line, '\t');
  if (line.empty()) fail("has no genotypes; is it cut short, or not separated by tabs?");
  const auto [chromosome, pos, id, ref, alt, quality, filter, info, format] = fields;
  const auto position = parse_position(pos);
  if (!position) fail("POS is " + quoted(pos) + ", which is not a position");
  if (ref.empty() || alt.empty()) fail("REF or ALT is empty");

  if (records.chromosomes.empty() || records.chromosomes.back() != chromosome) {
    records.chromosomes.emplace_back(chromosome);
    records.run_lengths.push_back(0);
  }
  ++records.run_lengths.back();
  records.positions.push_back(*position);
  records.names.emplace_back(id);
  records.filtered.push_back(filter != "PASS" && filter != ".");
  records.ancestral.push_back(ancestral_letter(info));
  records.alleles.resize(records.alleles.size() + kAlleleSlots);
  RecordKind kind = read_alleles(ref, alt, &*(records.alleles.end() - kAlleleSlots));

  std::int64_t span = 1;
  if (const auto end = kind == RecordKind::kInvariant ? info_value(info, "END=") : std::nullopt) {
    span = parse_position(*end).value_or(-1) - *position + 1;
    if (span < 1) fail("END is " + quoted(*end) + ", which is not a position from POS on");
  }
  records.spans.push_back(span);

  const std::size_t offset = records.counts.size();
  records.counts.resize(offset + group_count_ * kAlleleSlots);
  Record record{
      .format = Format(format), .position = *position, .counts = records.counts.data() + offset};
  if (format != "GT" || !count_plain_diploids(line, record)) count_calls(line, record);
  if (record.carries_other_allele) kind = RecordKind::kNotSnp;
  if (record.format.genotype < 0) kind = RecordKind::kNoGenotypes;
  records.kinds.push_back(static_cast<std::uint8_t>(kind));
  records.half_calls += record.half_calls;
}

RecordKind VcfScanner::read_alleles(string_view ref, string_view alt, std::uint8_t* letters) {
  letters[0] = upper(ref[0]);
  slot_of_allele_.assign(1, 0);
  int slots = 1;
  bool lists_other = false;
  if (alt == ".") {
    alt = {};
    slot_of_allele_.push_back(-1);  // valid files call an ALT that they do not name
  }
  while (!alt.empty()) {
    const string_view allele = take(alt, ',');
    int slot = -1;
    if (!allele.empty() && is_base(allele[0]) && same_tail(allele, ref)) {
      const auto letter = static_cast<std::uint8_t>(upper(allele[0]));
      slot = static_cast<int>(std::find(letters, letters + slots, letter) - letters);
      if (slot == kAlleleSlots) slot = -1;
      if (slot == slots) letters[slots++] = letter;
    }
    lists_other |= slot < 0 && allele != "<NON_REF>" && allele != "<*>";
    slot_of_allele_.push_back(slot);
  }
  if (!is_base(ref[0])) return RecordKind::kNotSnp;
  if (slots > 1) return RecordKind::kSnp;
  return lists_other ? RecordKind::kNotSnp : RecordKind::kInvariant;
}

/// The common record, in which every call is 0, 1 or a dot, twice, and so has a known place.
/// Returns false, with nothing counted, for any other.
bool VcfScanner::count_plain_diploids(string_view calls, Record& record) {
  const std::size_t last = samples_.size() - 1;
  if (std::endian::native != std::endian::little || calls.size() != kCallWidth * last + 3) {
    return false;
  }
  const std::array<char, kCallWidth> tail{calls.end()[-3], calls.end()[-2], calls.back(), '\t'};
  if (slot_of_allele_.size() < 2 || slot_of_allele_[1] != 1) {  // then a 1 needs a closer look
    if (calls.find('1') != string_view::npos) return false;
  }
  if (!tally_calls(calls.data(), last, tallies_.data()) ||
      !tally_calls(tail.data(), 1, &tallies_[last])) {
    return false;
  }
  for (const std::size_t column : haploids_) {
    constexpr std::uint32_t kOneAlt = 1U << kHalfBits;
    std::uint32_t& tally = tallies_[column];
    if (tally != 1 + kOneAlt) {
      tally /= 2;
    } else {
      tally = draw(record.position, column) % 2 == 0 ? 1 : kOneAlt;
    }
  }
  for (const auto& [group, first, end] : runs_) {
    const std::uint32_t sum = std::reduce(tallies_.data() + first, tallies_.data() + end);
    record.counts[group * kAlleleSlots] += static_cast<std::uint16_t>(sum);
    record.counts[group * kAlleleSlots + 1] += static_cast<std::uint16_t>(sum >> kHalfBits);
  }
  std::erase_if(never_called_, [&](std::size_t column) {
    if (tallies_[column] == 0) return false;
    ploidy_[column] = std::max(ploidy_[column], samples_[column].haploid ? 1 : 2);
    return true;
  });
  return true;
}

void VcfScanner::count_calls(string_view calls, Record& record) {
  std::size_t column = 0;
  for (; !calls.empty(); ++column) {
    const string_view sample = take(calls, '\t');
    if (column < samples_.size() && samples_[column].group >= 0) {
      const string_view call = record.format.call_in(sample);
      if (!call.empty()) count_call(call, column, record);
    }
  }
  if (column != samples_.size()) {
    fail("has " + std::to_string(column) + " samples, but the header names " +
         std::to_string(samples_.size()) + (column < samples_.size() ? "; is it cut short?" : ""));
  }
}

void VcfScanner::count_call(string_view call, std::size_t column, Record& record) {
  const VcfSample& sample = samples_[column];
  const auto refuse = [&](const char* cause) {
    fail("the genotype of " + sample.name + " is " + quoted(call) + ", which " + cause);
  };
  const auto is_separator = [](char c) { return c == '/' || c == '|'; };
  const char* at = call.data() + (is_separator(call.front()) ? 1 : 0);  // leading since VCF 4.4
  const char* const end = call.data() + call.size();
  int written = 0;
  for (call_.clear();; ++at) {
    ++written;
    if (at < end && *at == '.') {
      ++at;
    } else {
      if (at == end || !is_digit(*at)) refuse("is not a genotype");
      std::size_t allele = 0;
      for (; at < end && is_digit(*at); ++at) {
        allele = 10 * allele + (*at - '0');
        if (allele >= slot_of_allele_.size()) refuse("names an allele that ALT does not list");
      }
      call_.push_back(slot_of_allele_[allele]);
    }
    if (at == end || *at == ' ') break;
    if (!is_separator(*at)) refuse("is not a genotype");
  }
  if (call_.empty()) return;
  ploidy_[column] = std::max(ploidy_[column], sample.haploid ? 1 : written);
  if (std::cmp_less(call_.size(), written)) {
    ++record.half_calls;
    if (!keep_half_calls_) return;
  }
  if (sample.haploid && call_.size() > 1) {
    std::ranges::sort(call_);  // so that phase plays no part
    call_ = {
        call_[call_.front() == call_.back() ? 0 : draw(record.position, column) % call_.size()]};
  }
  for (const int slot : call_) {
    if (slot < 0) {
      record.carries_other_allele = true;
    } else {
      ++record.counts[sample.group * kAlleleSlots + slot];
    }
  }
}

void VcfScanner::fail(const std::string& message) const {
  throw InputError(std::to_string(line_) + ": " + message);
}

}  // namespace driftfit::data
