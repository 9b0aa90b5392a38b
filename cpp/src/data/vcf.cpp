#include "driftfit/data/vcf.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <utility>

#include "fields.hpp"

namespace driftfit::data {
namespace {

using std::string_view;
using Role = FormatField::Role;

constexpr std::size_t kFixedColumns = 9;

// A call like "0/1\t" is one little-endian word.
static_assert(std::endian::native == std::endian::little);
constexpr std::size_t kCallWidth = sizeof(std::uint32_t);

/// Removes the text up to `separator` from `rest`, and returns it.
string_view take(string_view& rest, char separator) {
  const std::size_t end = rest.find(separator);
  const string_view head = rest.substr(0, end);
  rest.remove_prefix(end == string_view::npos ? rest.size() : end + 1);
  return head;
}

/// -1 if `text` is not a position.
std::int64_t parse_position(string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool whole = error == std::errc{} && end == text.data() + text.size();
  return whole && value >= 0 && value < kMaxPosition ? value : -1;
}

std::string quoted(string_view text) {
  std::string shown(text.substr(0, 30));
  std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
  return "'" + shown + "'";
}

std::optional<string_view> info_value(string_view info, string_view key) {
  for (std::size_t at = info.find(key); at != string_view::npos; at = info.find(key, at + 1)) {
    string_view rest = info.substr(at + key.size());
    if ((at > 0 && info[at - 1] != ';') || !rest.starts_with('=')) continue;
    rest.remove_prefix(1);
    return take(rest, ';');
  }
  return std::nullopt;
}

bool is_flat(string_view list) {
  const string_view first = take(list, ',');
  bool flat = !list.empty() && first != ".";
  while (flat && !list.empty()) flat = take(list, ',') == first;
  return flat;
}

void weigh_reads(string_view value, const FormatField& field, ReadEvidence& evidence) {
  const bool flat = field.unscaled && is_flat(value);
  if (!flat && std::ranges::any_of(value, [](char c) { return c > '0'; })) {
    evidence.more |= field.set;
  } else if (flat || (value.find('0') != string_view::npos &&
                      (!field.needs_list || value.find(',') != string_view::npos))) {
    evidence.zero |= field.set;
  }
}

/// Whether a sample has a three-letter GT, and then so many fields that each show a digit from 1
/// to 9 within a word. That is the usual call, and it surely has reads.
bool starts_with_reads(string_view sample, int fields) {
  constexpr std::uint64_t kOnes = 0x0101010101010101U, kHighBits = 0x80 * kOnes;
  if (sample.size() < kCallWidth || sample[kCallWidth - 1] != ':') return false;
  std::size_t at = kCallWidth;
  for (std::uint64_t word = 0; fields > 0; --fields) {
    if (at + sizeof word > sample.size()) return false;
    std::memcpy(&word, &sample[at], sizeof word);
    const int colon = std::countr_zero(((word ^ (':' * kOnes)) - kOnes) & ~word & kHighBits);
    const int digit = std::countr_zero((word + (0x7F - '0') * kOnes) & kHighBits);
    if (digit >= colon || colon == 64) return false;
    at += colon / 8 + 1;
  }
  return true;
}

/// Takes a number of one or two digits and the separator after it, or gives -1. Three bytes exist.
int take_small(const char*& at, char separator) {
  const unsigned first = at[0] - '0', second = at[1] - '0';
  const bool two = second < 10;
  at += two ? 3 : 2;
  return first < 10 && at[-1] == separator ? static_cast<int>(two ? 10 * first + second : first)
                                           : -1;
}

struct Call {
  string_view genotype;  // empty if it is absent, has failed, or rests on no reads
  string_view block_length;
  string_view from_reading;  // the sample's text from that field on, unless it has failed
};

Call call_in(string_view sample, std::span<const FormatField> format) {
  Call call;
  ReadEvidence evidence;
  for (const FormatField& field : format) {
    if (field.reading) call.from_reading = sample;
    const string_view value = take(sample, ':');
    if (field.role == Role::kGenotype) call.genotype = value;
    if (field.role == Role::kReads) weigh_reads(value, field, evidence);
    if (field.role == Role::kBlockLength) call.block_length = value;
    if (field.role == Role::kFilter && fails(value)) return {};
  }
  return evidence.unread() ? Call{} : call;
}

/// Makes the tally of a call of 0s and 1s, or of two dots. Returns 0 for any other.
/// It has no branches, so that loops over it are vectorised.
std::uint32_t tally_word(std::uint32_t word, Tally& tally) {
  const std::uint32_t separators = word & 0xFF00FF00U;
  const std::uint32_t called = (word & 0x00FE00FEU) == '0' * 0x00010001U;
  const std::uint32_t missing = (word & 0x00FF00FFU) == '.' * 0x00010001U;
  const std::uint32_t unphased = separators == (('\t' << 24U) | ('/' << 8U));
  const std::uint32_t phased = separators == (('\t' << 24U) | ('|' << 8U));
  tally = tally_of(called, (word & 1U) + ((word >> 16U) & 1U));  // a dot's code is even
  return (called | missing) & (unphased | phased);
}

/// The word of a three-letter call that need not be followed by a tab.
std::uint32_t word_of(string_view call) {
  const auto byte = [call](std::size_t at) -> std::uint32_t {
    return static_cast<unsigned char>(call[at]) << (8 * at);
  };
  return byte(0) | byte(1) | byte(2) | ('\t' << 24U);
}

}  // namespace

VcfScanner::VcfScanner(CallCounter counter, ScanOptions options, std::int64_t first_line)
    : RecordScanner(std::move(counter), options, first_line) {}

std::size_t VcfScanner::scan_first(string_view bytes) {
  const std::size_t end = bytes.find('\n');
  if (end == string_view::npos) return 0;
  string_view line = bytes.substr(0, end);
  line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
  if (line.starts_with("#CHROM")) fail("a second header; pass each VCF as a file of its own");
  if (!line.empty() && line.front() != '#') scan_record(line);
  return end + 1;
}

void VcfScanner::scan_record(string_view line) {
  std::array<string_view, kFixedColumns> fields;
  for (string_view& field : fields) field = take(line, '\t');
  if (line.empty()) fail("has no genotypes; is it cut short, or not separated by tabs?");
  auto [chromosome, pos, id, ref, alt, quality, filter, info, format] = fields;
  const std::int64_t position = pos == "." || pos == "NA" || pos == "-1" ? 0 : parse_position(pos);
  if (position < 0) fail("POS is " + quoted(pos) + ", which is not a position");

  alleles_.assign(1, ref);
  do {
    alleles_.push_back(take(alt, ','));
  } while (!alt.empty());
  std::optional<string_view> ancestral;
  for (const string_view key : kAncestralKeys) {
    if (!ancestral) ancestral = info_value(info, key);
  }
  std::optional<std::int64_t> end;
  if (const auto text = info_value(info, "END")) end = parse_position(*text);
  read_format(format);
  calls_ = line;
  add_record({chromosome, position, id, fails(filter), ancestral, end});
}

void VcfScanner::read_format(string_view keys) {
  if (keys == keys_ && lists_alt() == keys_with_alt_ && !format_is_stale_) return;
  keys_ = keys;
  keys_with_alt_ = lists_alt();
  std::vector<string_view> names;
  while (!keys.empty()) names.push_back(take(keys, ':'));
  set_format(names);
}

void VcfScanner::count_samples() {
  if (keys_ != "GT" || !may_tally() || !tally_plain_diploids()) count_calls();
  add_tallies();
}

/// The common record, in which every call is 0, 1 or a dot, twice, and so has a known place.
/// Returns false for any other.
bool VcfScanner::tally_plain_diploids() {
  const string_view calls = calls_;
  const std::size_t last = tallies_.size() - 1;
  if (calls.size() != kCallWidth * last + 3) return false;
  if (!tallies_alt() && calls.find('1') != string_view::npos) return false;
  Tally* const tallies = tallies_.data();
  std::uint32_t all_plain = tally_word(word_of(calls.substr(kCallWidth * last)), tallies[last]);
  for (std::size_t column = 0; column < last; ++column) {
    std::uint32_t word = 0;
    std::memcpy(&word, calls.data() + kCallWidth * column, kCallWidth);
    all_plain &= tally_word(word, tallies[column]);
  }
  return all_plain != 0;
}

void VcfScanner::count_calls() {
  string_view calls = calls_;
  const bool tallied = may_tally();
  const FormatField* const reading = reading_field();
  const auto read_fields =
      static_cast<int>(std::ranges::count_if(format_, [](const FormatField& field) {
        return field.role == Role::kReads && !field.unscaled;
      }));
  const bool usual = std::ssize(format_) == read_fields + 1 && format_[0].role == Role::kGenotype;
  const bool two_depths = reads_two_depths();
  const std::vector<Sample>& samples = counter().samples();
  const Tally highest = tally_of(1, tallies_alt() ? 2 : 0);
  std::size_t column = 0;
  for (; !calls.empty(); ++column) {
    const string_view sample = take(calls, '\t');
    if (column >= samples.size() || samples[column].group < 0) continue;
    Tally& tally = tallies_[column];
    const auto tallies = [&](string_view call) {
      return tallied && call.size() == 3 && tally_word(word_of(call), tally) != 0 &&
             tally <= highest;
    };
    if (usual && (reading == nullptr || reading == &format_[1]) &&
        starts_with_reads(sample, read_fields) && tallies(sample.substr(0, 3))) {
      if (two_depths && tally != 0) {
        const char* at = &sample[kCallWidth];
        const int ref = take_small(at, ','), alt = take_small(at, ':');
        if ((ref | alt) >= 0) {
          set_depths(column, ref, alt);
          continue;
        }
      }
      if (reading != nullptr) read_reading(sample.substr(kCallWidth), column, tally != 0);
      continue;
    }
    const auto [call, block_length, from_reading] = call_in(sample, format_);
    if (reading != nullptr)
      read_reading(from_reading, column, !call.empty() && call.front() != '.');
    if (tallies(call)) continue;
    tally = 0;
    if (!call.empty() || !tallied) count_call(call.empty() ? "." : call, block_length, column);
  }
  if (column != samples.size()) {
    fail("has " + std::to_string(column) + " samples, but the header names " +
         std::to_string(samples.size()) + (column < samples.size() ? "; is it cut short?" : ""));
  }
}

void VcfScanner::read_reading(string_view field, std::size_t column, bool called) {
  constexpr std::size_t kMostValues = 15;  // the genotypes of five alleles
  const char *at = field.data(), *const end = at + field.size();
  const auto add = [&](auto zero) {
    std::array<decltype(zero), kMostValues> values;
    std::size_t count = 0;
    while (count < kMostValues) {
      const auto [next, error] = std::from_chars(at, end, values[count]);
      if (error != std::errc{}) break;
      ++count;
      if (next == end || *next != ',') break;
      at = next + 1;
    }
    add_reading<decltype(zero)>(column, std::span(values).first(count), called);
  };
  const bool whole = reading_field()->reading == 0 || field.find('.') == string_view::npos;
  return whole ? add(0) : add(0.0);
}

void VcfScanner::count_call(string_view call, string_view block_length, std::size_t column) {
  const auto refuse = [&] {
    fail("the genotype of " + counter().samples()[column].name + " is " + quoted(call) +
         ", which is not a genotype");
  };
  const auto is_separator = [](char c) { return c == '/' || c == '|'; };
  const char* at = call.data() + (is_separator(call.front()) ? 1 : 0);  // leading since VCF 4.4
  const char* const end = call.data() + call.size();
  int ploidy = 0;
  for (call_.clear();; ++at) {
    ++ploidy;
    if (at < end && *at == '.') {
      ++at;
    } else {
      const auto [next, error] = std::from_chars(at, end, call_.emplace_back());
      if (error != std::errc{}) refuse();
      at = next;
    }
    if (at == end || *at == ' ') break;
    if (!is_separator(*at)) refuse();
  }
  std::int64_t length = 0;
  if (!block_length.empty() && block_length != ".") length = parse_position(block_length);
  if (length < 0) fail("LEN is " + quoted(block_length) + ", which is not a length");
  add_call(column, ploidy, length);
}

}  // namespace driftfit::data
