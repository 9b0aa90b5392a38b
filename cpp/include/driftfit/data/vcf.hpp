// Counts alleles by group of samples, straight from the bytes of VCF and BCF records.
//
// htslib converts every field of every sample. A spectrum needs only GT, and whether a call has
// reads behind it, which is many times less work.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "driftfit/data/calls.hpp"
#include "driftfit/data/format.hpp"
#include "driftfit/data/readings.hpp"

namespace driftfit::data {

/// A site has up to this many single-base alleles, in slots. REF is in slot 0.
inline constexpr int kAlleleSlots = 4;

enum class RecordKind : std::uint8_t {
  kSnp,          // some ALT has another base here. An allele with no base here is not counted
  kInvariant,    // lists no ALT, or only <NON_REF> or <*>
  kNotSnp,       // an indel, a symbolic or spanning allele, or an unknown base
  kNoGenotypes,  // FORMAT has no GT, nor readings that are wanted
};

/// Consecutive records, as parallel arrays. A record has a row for each SNP in it, or else one.
struct VcfRecords {
  std::vector<std::string> chromosomes;   // one for each run of rows
  std::vector<std::int64_t> run_lengths;  // rows in each run
  std::vector<std::int64_t> positions;
  std::vector<std::int64_t> offsets;  // of the position from the record's POS
  std::vector<std::int64_t> spans;    // sites that the record covers from POS; 0 in its later rows
  std::vector<std::string> names;
  std::vector<std::uint8_t> kinds;      // RecordKind
  std::vector<std::uint8_t> filtered;   // FILTER is neither PASS nor "."
  std::vector<std::uint8_t> alleles;    // rows x slots: an upper-case letter, or 0
  std::vector<std::uint8_t> ancestral;  // the AA tag as written; '.' if not a base, 0 if absent
  std::vector<std::int32_t> counts;     // rows x groups x slots
  std::vector<std::int32_t> diploids;   // rows x groups x 3
  std::vector<std::uint8_t> has_readings;
  std::vector<Reading> readings;         // rows x samples, up to the last row that has any
  std::vector<std::int32_t> half_calls;  // calls like ./1
  std::size_t bytes = 0;                 // that these records took up
};

struct ScanOptions {
  bool keep_half_calls = true;
  bool keep_filtered = false;  // calls that fail FT
};

class AlignedAllele;

/// What VCF and BCF share: the meaning of a record, once its fields are decoded.
class RecordScanner {
 public:
  RecordScanner(const RecordScanner&) = delete;
  RecordScanner& operator=(const RecordScanner&) = delete;
  virtual ~RecordScanner();

  /// Reads the whole records at the start of `bytes`. A malformed one raises an InputError that
  /// starts with its number.
  VcfRecords scan(std::string_view bytes, bool readings = false);

  [[nodiscard]] const CallCounter& counter() const { return counter_; }

 protected:
  struct Fields {
    std::string_view chromosome;
    std::int64_t position;
    std::string_view name;
    bool filtered;
    std::optional<std::string_view> ancestral;
    std::optional<std::int64_t> end;
  };

  RecordScanner(CallCounter counter, ScanOptions options, std::int64_t first_number);

  /// Reads the first record of `bytes` and returns its size, or 0 if it is not all there.
  virtual std::size_t scan_first(std::string_view bytes) = 0;
  /// Counts the current record's calls. It is called once for each of the record's rows.
  virtual void count_samples() = 0;

  /// Adds the rows of a record whose REF and ALT are in `alleles_`, and its FORMAT in `format_`.
  void add_record(const Fields& fields);
  [[nodiscard]] bool lists_alt() const { return alleles_.size() > 1 && alleles_[1] != "."; }
  void set_format(std::span<const std::string_view> keys);
  /// Whether calls may go in tallies. If not, every counted sample must go to `add_call`.
  [[nodiscard]] bool may_tally() const { return !has_lengths_ && site_.position > blocks_end_; }
  /// Whether a call of allele 1 may go in a tally.
  [[nodiscard]] bool tallies_alt() const { return slot_of_allele_[1] == 1; }
  void add_tallies() { counter_.add_tallies(tallies_, site_); }
  /// Counts the call whose known alleles are in `call_`, by their numbers. With a `block_length`
  /// it also stands for the sample's missing calls at that many sites.
  void add_call(std::size_t column, int ploidy, std::int64_t block_length);
  /// The field that the current row's readings come from, or null if it has none.
  [[nodiscard]] const FormatField* reading_field() const {
    return readings_ == nullptr ? nullptr : reading_field_;
  }
  /// Takes a sample's reading from the values of that field. With too few, its call must do.
  template <class Number>
  void add_reading(std::size_t column, std::span<const Number> values, bool called) {
    const std::size_t alt = alt_allele_, alleles = slot_of_allele_.size();
    const double phred = reading_field_->reading.value_or(0);
    if (phred == 0 &&
        values.size() >= std::min<std::size_t>(alleles_.size(), lists_alt() ? 2 : 1)) {
      std::array<std::int64_t, 2> reads{};
      for (std::size_t i = 0; i < std::min(values.size(), alleles); ++i) {
        if (static_cast<unsigned>(slot_of_allele_[i]) < 2)
          reads[slot_of_allele_[i]] +=
              static_cast<std::int64_t>(std::clamp<Number>(values[i], 0, 1e9));
      }
      // No filter on depth or quality blanks a call with so many reads, so it had another cause.
      if (called || reads[0] + reads[1] < kDecisiveReads || !has_genotypes_)
        readings_[column] = depth_reading(reads[0], reads[1]);
    } else if (const std::size_t both = alt * (alt + 1) / 2;
               phred != 0 && both + alt < values.size() && values.size() > alleles) {
      readings_[column] =
          likelihood_reading(phred * values[0], phred * values[both], phred * values[both + alt]);
    } else if (phred != 0 && values.size() == alleles && values[0] != values[alt]) {  // a haploid
      const double ref = phred * values[0], other = phred * values[alt];
      readings_[column] = likelihood_reading(ref, std::min(ref, other) + 64, other);
    } else if (called) {
      uncertified_.push_back(column);
    }
  }
  /// Whether the readings are just the reads of REF and of one ALT, for `set_depths`.
  [[nodiscard]] bool reads_two_depths() const {
    return reading_field() != nullptr && reading_field_->reading == 0 &&
           std::ranges::equal(slot_of_allele_, std::array{0, 1});
  }
  void set_depths(std::size_t column, int ref, int alt) {
    readings_[column] = depth_reading(ref, alt);
  }
  [[noreturn]] void fail(const std::string& message) const;

  // Scratch space for the current record.
  std::vector<std::string_view> alleles_;
  std::vector<FormatField> format_;
  std::vector<Tally> tallies_;
  std::vector<int> call_;
  bool format_is_stale_ = false;  // whatever its keys

 private:
  /// A sample's latest reference block.
  struct Block {
    std::int64_t end = -1;
    int ploidy = 0;
  };

  static constexpr std::int64_t kDecisiveReads = 15;

  void start_readings(RecordKind kind);
  void find_snp_columns();
  void add_row(const Fields& fields, std::size_t column, RecordKind kind, std::int64_t span);
  void assign_slots(std::size_t column, std::uint8_t* letters);
  [[nodiscard]] char ancestral_letter(std::optional<std::string_view> tag,
                                      std::size_t column) const;

  CallCounter counter_;
  ScanOptions options_;
  std::int64_t number_;
  VcfRecords records_;
  SiteCounts site_{};
  bool has_genotypes_ = false, has_lengths_ = false;  // in `format_`
  std::vector<AlignedAllele> aligned_;                // each ALT
  std::vector<std::size_t> snp_columns_;
  std::vector<int> slot_of_allele_;  // -1 if it has no base in the current column
  std::string chromosome_;           // of `blocks_`
  std::vector<Block> blocks_;
  std::int64_t blocks_end_ = -1;
  bool wants_readings_ = false;
  const FormatField* reading_field_ = nullptr;  // in `format_`
  Reading* readings_ = nullptr;                 // of the current row
  std::size_t alt_allele_ = 1;                  // the first in slot 1
  std::vector<std::size_t> uncertified_;        // samples with a call, but no reading
  std::int64_t longest_block_ = 0;              // of those that the current row starts
};

class VcfScanner final : public RecordScanner {
 public:
  /// `first_line` is the number that errors give to the first line scanned.
  VcfScanner(CallCounter counter, ScanOptions options, std::int64_t first_line);

 private:
  std::size_t scan_first(std::string_view bytes) override;
  void count_samples() override;
  void scan_record(std::string_view line);
  void read_format(std::string_view keys);
  bool tally_plain_diploids();
  void count_calls();
  void read_reading(std::string_view field, std::size_t column, bool called);
  void count_call(std::string_view call, std::string_view block_length, std::size_t column);

  std::string keys_;            // that `format_` was made from
  bool keys_with_alt_ = false;  // and whether that record listed an ALT
  std::string_view calls_;      // of the current record
};

/// What the numbers in BCF records stand for.
struct BcfDictionaries {
  std::map<std::int64_t, std::string> contigs;
  std::map<std::string, std::int64_t> keys;  // of FILTER, INFO and FORMAT
};

class BcfScanner final : public RecordScanner {
 public:
  BcfScanner(CallCounter counter, ScanOptions options, BcfDictionaries dictionaries);
  ~BcfScanner() override;

 private:
  class Cursor;
  struct Values;

  std::size_t scan_first(std::string_view bytes) override;
  void count_samples() override;
  /// Also returns the number of FORMAT fields.
  std::pair<Fields, std::size_t> scan_site(Cursor& site);
  void scan_samples(Cursor& samples, std::size_t fields);
  void weigh_reads(const Values& values, const FormatField& field);
  void mark_failed(const Values& filters);
  [[nodiscard]] Values values_of(FormatField::Role role) const;
  template <class T>
  void add_readings(const Values& values, const Values& calls);
  bool tally_plain_diploids(const Values& calls);
  void count_calls(const Values& calls);

  std::map<std::int64_t, std::string> contigs_, key_names_;
  std::vector<std::int64_t> ancestral_keys_;  // the preferred one first
  std::int64_t end_key_;                      // -1 if undeclared
  std::vector<std::int64_t> keys_;            // that `format_` was made from
  bool keys_with_alt_ = false;                // and whether that record listed an ALT
  std::vector<Values> values_;                // of each key
  std::vector<ReadEvidence> evidence_;        // for each sample
};

}  // namespace driftfit::data
