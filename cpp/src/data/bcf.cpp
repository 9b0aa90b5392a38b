// The layout is that of section 6 of the VCF specification (samtools/hts-specs).
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "driftfit/data/vcf.hpp"
#include "fields.hpp"

namespace driftfit::data {
namespace {

using std::string_view;
using Role = FormatField::Role;

static_assert(std::endian::native == std::endian::little);

constexpr std::size_t kLengthsSize = 8;      // of a record's two parts, which it starts with
constexpr std::size_t kLongVector = 15;      // in place of a length, which then follows
constexpr unsigned kFloat = 5, kLetter = 7;  // types; 1, 2 and 3 are integers
constexpr std::int64_t kPass = 0;            // its key in every file

template <class T>
T load(string_view bytes, std::size_t index = 0) {
  T value{};
  std::memcpy(&value, &bytes[index * sizeof(T)], sizeof(T));
  return value;
}

/// Whether a value only pads a vector that is shorter than the others.
template <class T>
bool is_padding(T value) {
  if constexpr (std::is_integral_v<T>) {
    return value == std::numeric_limits<T>::min() + 1;
  } else {
    constexpr std::uint32_t kEndOfVector = 0x7F800002;
    return std::bit_cast<std::uint32_t>(value) == kEndOfVector;
  }
}

/// Weighs a field of reads with `length` values a sample. A dot is a negative integer, or NaN.
template <class T>
void weigh(string_view bytes, std::size_t length, FormatField field,
           std::span<ReadEvidence> evidence) {
  if (length < (field.needs_list ? 2 : 1)) return;
  const auto is_more = [](T value) { return value > 0 || (!std::is_integral_v<T> && value < 0); };
  // It has no branches, so that it is vectorised for the usual lengths.
  const auto weigh_all = [=](auto values) {
    for (std::size_t column = 0; column < evidence.size(); ++column) {
      const std::size_t first = column * values;
      bool zero = false, more = false;
      const T level = !std::is_integral_v<T> && field.unscaled ? load<T>(bytes, first) : 0;
      for (std::size_t at = 0; at < values; ++at) {
        const T value = static_cast<T>(load<T>(bytes, first + at) - level);
        zero |= value == 0;
        more |= is_more(value);
      }
      if (values > 1) zero &= !(field.needs_list & is_padding(load<T>(bytes, first + 1)));
      evidence[column].zero |= zero ? field.set : 0;
      evidence[column].more |= more ? field.set : 0;
    }
  };
  if (length == 1) {
    weigh_all(std::integral_constant<std::size_t, 1>{});
  } else if (length == 2) {
    weigh_all(std::integral_constant<std::size_t, 2>{});
  } else {
    weigh_all(length);
  }
}

}  // namespace

/// Typed vectors of equal length: one, or one for each sample.
struct BcfScanner::Values {
  unsigned type = 0;
  std::size_t length = 0;
  string_view bytes;

  [[nodiscard]] bool has_integers() const { return length > 0 && type >= 1 && type <= 3; }

  /// Negative for a value that is missing, or pads a short vector.
  [[nodiscard]] std::int64_t operator[](std::size_t index) const {
    if (type == 1) return load<std::int8_t>(bytes, index);
    return type == 2 ? load<std::int16_t>(bytes, index) : load<std::int32_t>(bytes, index);
  }

  [[nodiscard]] string_view text(std::size_t vector = 0) const {
    const string_view letters = bytes.substr(std::min(vector * length, bytes.size()), length);
    return letters.substr(0, letters.find('\0'));
  }
};

/// Reads one part of a record, and never past its end.
class BcfScanner::Cursor {
 public:
  Cursor(string_view bytes, const BcfScanner& scanner) : rest_(bytes), scanner_(scanner) {}

  template <class T>
  T number() {
    return load<T>(take(sizeof(T)));
  }

  std::int64_t integer() {
    Values value{.type = number<std::uint8_t>() & 0xFU, .length = 1, .bytes = {}};
    require(value.has_integers());
    value.bytes = take(width(value.type));
    return value[0];
  }

  Values values(std::size_t vectors = 1) {
    const std::size_t descriptor = number<std::uint8_t>();
    const std::size_t length = descriptor >> 4U == kLongVector ? integer() : descriptor >> 4U;
    const unsigned type = descriptor & 0xFU;
    require(length <= std::numeric_limits<std::int32_t>::max());
    return {type, length, take(width(type) * length * vectors)};
  }

  void require(bool intact) const {
    if (!intact) scanner_.fail("is damaged");
  }

 private:
  [[nodiscard]] std::size_t width(unsigned type) const {
    require(type <= 3 || type == kFloat || type == kLetter);
    if (type == kLetter) return 1;
    return type >= 3 ? 4 : type;
  }

  string_view take(std::size_t size) {
    require(size <= rest_.size());
    const string_view head = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return head;
  }

  string_view rest_;
  const BcfScanner& scanner_;
};

BcfScanner::BcfScanner(CallCounter counter, ScanOptions options, BcfDictionaries dictionaries)
    : RecordScanner(std::move(counter), options, 1),
      contigs_(std::move(dictionaries.contigs)),
      evidence_(tallies_.size()) {
  for (const auto& [name, number] : dictionaries.keys) key_names_[number] = name;
  const auto key = [&](string_view name) {
    return dictionaries.keys.try_emplace(std::string(name), -1).first->second;
  };
  for (const string_view name : kAncestralKeys) ancestral_keys_.push_back(key(name));
  end_key_ = key("END");
}

BcfScanner::~BcfScanner() = default;

std::size_t BcfScanner::scan_first(string_view bytes) {
  if (bytes.size() < kLengthsSize) return 0;
  const std::size_t site_size = load<std::uint32_t>(bytes);
  const std::size_t samples_size = load<std::uint32_t>(bytes, 1);
  const std::size_t size = kLengthsSize + site_size + samples_size;
  if (bytes.size() < size) return 0;
  Cursor site(bytes.substr(kLengthsSize, site_size), *this);
  Cursor samples(bytes.substr(kLengthsSize + site_size, samples_size), *this);
  const auto [fields, format_size] = scan_site(site);
  scan_samples(samples, format_size);
  add_record(fields);
  return size;
}

std::pair<BcfScanner::Fields, std::size_t> BcfScanner::scan_site(Cursor& site) {
  const auto contig = contigs_.find(site.number<std::int32_t>());
  const std::int64_t position = site.number<std::int32_t>() + std::int64_t{1};
  site.number<std::uint64_t>();  // the length of REF, and QUAL
  const auto info_count = site.number<std::uint16_t>();
  const auto allele_count = site.number<std::uint16_t>();
  const auto samples_and_fields = site.number<std::uint32_t>();
  const std::size_t fields = samples_and_fields >> 24U;
  site.require(contig != contigs_.end() && position >= 0 &&
               (fields == 0 || (samples_and_fields & 0xFFFFFFU) == tallies_.size()));

  const string_view name = site.values().text();
  alleles_.resize(allele_count);
  for (string_view& allele : alleles_) allele = site.values().text();
  const Values filters = site.values();
  const bool filtered = filters.has_integers() && (filters.length > 1 || filters[0] != kPass);

  std::optional<string_view> ancestral;
  std::optional<std::int64_t> end;
  auto preferred = ancestral_keys_.end();
  for (int entry = 0; entry < info_count; ++entry) {
    const std::int64_t key = site.integer();
    const Values value = site.values();
    if (key == end_key_ && value.has_integers()) end = value[0];
    if (const auto found = std::find(ancestral_keys_.begin(), preferred, key); found != preferred) {
      preferred = found;
      ancestral = value.text();
    }
  }
  return {{contig->second, position, name, filtered, ancestral, end}, fields};
}

void BcfScanner::scan_samples(Cursor& samples, std::size_t fields) {
  bool same_format = fields == keys_.size() && lists_alt() == keys_with_alt_ && !format_is_stale_;
  keys_.resize(fields);
  values_.resize(fields);
  for (std::size_t field = 0; field < fields; ++field) {
    const std::int64_t key = samples.integer();
    same_format &= std::exchange(keys_[field], key) == key;
    values_[field] = samples.values(tallies_.size());
  }
  if (!same_format) {
    keys_with_alt_ = lists_alt();
    std::vector<string_view> names;
    names.reserve(fields);
    for (const std::int64_t key : keys_) names.emplace_back(key_names_[key]);
    set_format(names);
  }
  std::ranges::fill(evidence_, ReadEvidence{});
  for (std::size_t field = 0; field < format_.size(); ++field) {
    if (format_[field].role == Role::kReads) weigh_reads(values_[field], format_[field]);
  }
  mark_failed(values_of(Role::kFilter));
}

void BcfScanner::weigh_reads(const Values& values, const FormatField& field) {
  if (values.type == 1) weigh<std::int8_t>(values.bytes, values.length, field, evidence_);
  if (values.type == 2) weigh<std::int16_t>(values.bytes, values.length, field, evidence_);
  if (values.type == 3) weigh<std::int32_t>(values.bytes, values.length, field, evidence_);
  if (values.type == kFloat) weigh<float>(values.bytes, values.length, field, evidence_);
}

/// A call that has failed counts as one with no reads.
void BcfScanner::mark_failed(const Values& filters) {
  for (std::size_t column = 0; column < evidence_.size() && filters.type == kLetter; ++column) {
    if (fails(filters.text(column))) evidence_[column] = {.zero = 1, .more = 0};
  }
}

BcfScanner::Values BcfScanner::values_of(Role role) const {
  const auto field = std::ranges::find(format_, role, &FormatField::role);
  return field == format_.end() ? Values{} : values_[field - format_.begin()];
}

void BcfScanner::count_samples() {
  const Values calls = values_of(Role::kGenotype);
  if (const FormatField* const field = reading_field()) {
    const Values& values = values_[field - format_.data()];
    if (values.type == 1) add_readings<std::int8_t>(values, calls);
    if (values.type == 2) add_readings<std::int16_t>(values, calls);
    if (values.type == 3) add_readings<std::int32_t>(values, calls);
    if (values.type == kFloat) add_readings<float>(values, calls);
  }
  if (!calls.has_integers()) return;
  if (may_tally() && tally_plain_diploids(calls)) {
    add_tallies();
  } else {
    count_calls(calls);
  }
}

template <class T>
void BcfScanner::add_readings(const Values& values, const Values& calls) {
  using Number = std::conditional_t<std::is_integral_v<T>, int, double>;
  std::vector<Number> own(values.length);
  for (std::size_t column = 0; column < evidence_.size(); ++column) {
    if (evidence_[column].unread()) continue;
    std::size_t count = 0;
    for (; count < own.size(); ++count) {
      own[count] = +load<T>(values.bytes, column * own.size() + count);
      if (std::is_integral_v<T> ? own[count] < 0 : std::isnan(own[count])) break;
    }
    const bool called = calls.has_integers() && calls[column * calls.length] >= 2;
    add_reading<Number>(column, std::span(own).first(count), called);
  }
}

/// An allele is stored as 2 (number + 1) + phase, so 0 and 1 are dots, and 2 to 5 are plain.
bool BcfScanner::tally_plain_diploids(const Values& calls) {
  if (calls.type != 1 || calls.length != 2) return false;
  const std::uint32_t plain_codes = tallies_alt() ? 4 : 2;
  const string_view bytes = calls.bytes;
  const ReadEvidence* const evidence = evidence_.data();
  Tally* const tallies = tallies_.data();
  std::uint32_t all_plain = 1;
  for (std::size_t column = 0, count = tallies_.size(); column < count; ++column) {
    const std::uint32_t pair = load<std::uint16_t>(bytes, column);
    const std::uint32_t first = (pair & 0xFFU) - 2, second = (pair >> 8U) - 2;
    const std::uint32_t called = (first | second) < plain_codes;
    const std::uint32_t missing = (pair & 0xFEFEU) == 0;
    const std::uint32_t counted = called & static_cast<std::uint32_t>(!evidence[column].unread());
    all_plain &= called | missing;
    tallies[column] = tally_of(counted, ((first >> 1U) + (second >> 1U)) & (0U - counted));
  }
  return all_plain != 0;
}

void BcfScanner::count_calls(const Values& calls) {
  const std::vector<Sample>& samples = counter().samples();
  const Values lengths = values_of(Role::kBlockLength);
  for (std::size_t column = 0; column < samples.size(); ++column) {
    if (samples[column].group < 0) continue;
    int ploidy = 0;
    for (call_.clear(); std::cmp_less(ploidy, calls.length); ++ploidy) {
      const std::int64_t code = calls[column * calls.length + ploidy];
      if (code < 0) break;
      if (code >= 2) call_.push_back(static_cast<int>(code / 2 - 1));
    }
    if (evidence_[column].unread()) call_.clear();
    add_call(column, ploidy, lengths.has_integers() ? lengths[column * lengths.length] : 0);
  }
}

}  // namespace driftfit::data
