// Counts alleles by group of samples, straight from the bytes of VCF and BCF records.
//
// htslib converts every field of every sample. A spectrum needs only GT, and whether a call has
// reads behind it, which is many times less work.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "driftfit/data/calls.hpp"

namespace driftfit::data {

/// A site has up to this many single-base alleles, in slots. REF is in slot 0.
inline constexpr int kAlleleSlots = 4;

enum class RecordKind : std::uint8_t {
  kSnp,          // lists a single-base ALT, and no counted sample carries any other kind
  kInvariant,    // lists no ALT, or only <NON_REF> or <*>
  kNotSnp,       // an indel, a symbolic or spanning allele, or an unknown base
  kNoGenotypes,  // FORMAT has no GT
};

/// Consecutive records, as parallel arrays.
struct VcfRecords {
  std::vector<std::string> chromosomes;   // one for each run of records
  std::vector<std::int64_t> run_lengths;  // records in each run
  std::vector<std::int64_t> positions;
  std::vector<std::int64_t> spans;  // sites that the record stands for: over 1 for a gVCF block
  std::vector<std::string> names;
  std::vector<std::uint8_t> kinds;       // RecordKind
  std::vector<std::uint8_t> filtered;    // FILTER is neither PASS nor "."
  std::vector<std::uint8_t> alleles;     // records x slots: an upper-case letter, or 0
  std::vector<std::uint8_t> ancestral;   // the AA tag as written; '.' if not a base, 0 if absent
  std::vector<std::int32_t> counts;      // records x groups x slots
  std::vector<std::int32_t> half_calls;  // calls like ./1
  std::size_t bytes = 0;                 // that these records took up
};

/// What VCF and BCF share: the meaning of a record, once its fields are decoded.
class RecordScanner {
 public:
  RecordScanner(const RecordScanner&) = delete;
  RecordScanner& operator=(const RecordScanner&) = delete;
  virtual ~RecordScanner() = default;

  /// Reads the whole records at the start of `bytes`. A malformed one raises an InputError that
  /// starts with its number.
  VcfRecords scan(std::string_view bytes);

  [[nodiscard]] const CallCounter& counter() const { return counter_; }

 protected:
  struct Fields {
    std::string_view chromosome;
    std::int64_t position;
    std::string_view name;
    bool filtered;
    std::optional<std::string_view> ancestral;
  };

  RecordScanner(CallCounter counter, bool keep_half_calls, std::int64_t first_number);

  /// Reads the first record of `bytes` and returns its size, or 0 if it is not all there.
  virtual std::size_t scan_first(std::string_view bytes) = 0;

  /// Starts a record whose REF and ALT are in `alleles_`.
  RecordKind begin_record(const Fields& fields);
  /// For an invariant record with an END.
  void extend_record(std::int64_t end);
  void set_kind(RecordKind kind);
  /// Whether a call of allele 1 may go in a tally.
  [[nodiscard]] bool tallies_alt() const { return slot_of_allele_[1] == 1; }
  void add_tallies() { counter_.add_tallies(tallies_, site_); }
  /// Counts the call whose known alleles are in `call_`, by their numbers.
  void add_call(std::size_t column, int ploidy);
  [[noreturn]] void fail(const std::string& message) const;

  // Scratch space for the current record.
  std::vector<std::string_view> alleles_;
  std::vector<Tally> tallies_;
  std::vector<int> call_;

 private:
  RecordKind assign_slots(std::uint8_t* letters);

  CallCounter counter_;
  bool keep_half_calls_;
  std::int64_t number_;
  VcfRecords records_;
  SiteCounts site_{};
  std::vector<int> slot_of_allele_;  // -1 if not a single base
};

class VcfScanner final : public RecordScanner {
 public:
  /// `first_line` is the number that errors give to the first line scanned.
  VcfScanner(CallCounter counter, bool keep_half_calls, std::int64_t first_line);

 private:
  std::size_t scan_first(std::string_view bytes) override;
  void scan_record(std::string_view line);
  bool tally_plain_diploids(std::string_view calls);
  void count_calls(std::string_view calls, std::string_view format);
  void count_call(std::string_view call, std::size_t column);
};

/// What the numbers in BCF records stand for.
struct BcfDictionaries {
  std::map<std::int64_t, std::string> contigs;
  std::map<std::string, std::int64_t> keys;  // of FILTER, INFO and FORMAT
};

class BcfScanner final : public RecordScanner {
 public:
  BcfScanner(CallCounter counter, bool keep_half_calls, BcfDictionaries dictionaries);

 private:
  class Cursor;
  struct Values;

  std::size_t scan_first(std::string_view bytes) override;
  /// Returns the number of FORMAT fields.
  std::size_t scan_site(Cursor& site);
  void scan_samples(Cursor& samples, std::size_t fields);
  void mark_unread(const Values& depths);
  bool tally_plain_diploids(const Values& calls);
  void count_calls(const Values& calls);

  std::map<std::int64_t, std::string> contigs_;
  std::vector<std::int64_t> ancestral_keys_;                             // the preferred one first
  std::int64_t end_key_, genotype_key_, depth_key_, allele_depths_key_;  // -1 if undeclared
  std::vector<std::uint8_t> unread_;  // for each sample: its call rests on no reads
};

}  // namespace driftfit::data
