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

constexpr std::size_t kFixedColumns = 9;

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
    int index = 0;
    if (genotype == 0 && sample.size() > 3 && sample[3] == ':' && sample[1] != ':' &&
        sample[0] != ':' && sample[2] != ':') {  // the usual call, found without a search
      call = sample.substr(0, 3);
      sample.remove_prefix(4);
      ++index;
    }
    for (const int last = std::max({genotype, depth, allele_depths}); index <= last; ++index) {
      if ((index == depth || index == allele_depths) && sample.starts_with('0')) {
        const auto end = std::ranges::find_if(sample, [](char c) { return c != '0' && c != ','; });
        if (end == sample.end() || *end == ':') return {};
      }
      if (index == genotype) {
        call = take(sample, ':');
      } else if (index < last) {
        take(sample, ':');
      }
    }
    return call;
  }
};

// A call like "0/1\t" is one little-endian word.
static_assert(std::endian::native == std::endian::little);
constexpr std::size_t kCallWidth = sizeof(std::uint32_t);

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

VcfScanner::VcfScanner(CallCounter counter, bool keep_half_calls, std::int64_t first_line)
    : RecordScanner(std::move(counter), keep_half_calls, first_line) {}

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
  const std::int64_t position = parse_position(pos);
  if (position < 0) fail("POS is " + quoted(pos) + ", which is not a position");

  alleles_.assign(1, ref);
  do {
    alleles_.push_back(take(alt, ','));
  } while (!alt.empty());
  std::optional<string_view> ancestral;
  for (const string_view key : kAncestralKeys) {
    if (!ancestral) ancestral = info_value(info, key);
  }
  const bool filtered = filter != "PASS" && filter != ".";
  if (begin_record({chromosome, position, id, filtered, ancestral}) == RecordKind::kInvariant) {
    if (const auto end = info_value(info, "END")) extend_record(parse_position(*end));
  }
  if (format != "GT" || !tally_plain_diploids(line)) count_calls(line, format);
  add_tallies();
}

/// The common record, in which every call is 0, 1 or a dot, twice, and so has a known place.
/// Returns false for any other.
bool VcfScanner::tally_plain_diploids(string_view calls) {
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

void VcfScanner::count_calls(string_view calls, string_view format) {
  const Format fields(format);
  if (fields.genotype < 0) set_kind(RecordKind::kNoGenotypes);
  const std::vector<Sample>& samples = counter().samples();
  const Tally highest = tally_of(1, tallies_alt() ? 2 : 0);
  std::size_t column = 0;
  for (; !calls.empty(); ++column) {
    const string_view sample = take(calls, '\t');
    if (column >= samples.size() || samples[column].group < 0) continue;
    const string_view call = fields.call_in(sample);
    Tally& tally = tallies_[column];
    if (call.size() == 3 && tally_word(word_of(call), tally) != 0 && tally <= highest) continue;
    tally = 0;
    if (!call.empty()) count_call(call, column);
  }
  if (column != samples.size()) {
    fail("has " + std::to_string(column) + " samples, but the header names " +
         std::to_string(samples.size()) + (column < samples.size() ? "; is it cut short?" : ""));
  }
}

void VcfScanner::count_call(string_view call, std::size_t column) {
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
  add_call(column, ploidy);
}

}  // namespace driftfit::data
