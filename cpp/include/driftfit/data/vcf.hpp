// Counts alleles by group of samples, straight from the text of VCF records.
//
// htslib parses every field of every sample into its binary form. A spectrum needs only GT, and
// whether a call has reads behind it, which is tens of times less work.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace driftfit::data {

/// A site has up to this many single-base alleles, in slots. REF is in slot 0.
inline constexpr int kAlleleSlots = 4;

enum class RecordKind : std::uint8_t {
  kSnp,          // lists a single-base ALT, and no counted sample carries any other kind
  kInvariant,    // lists no ALT, or only <NON_REF> or <*>
  kNotSnp,       // an indel, a symbolic or spanning allele, or an unknown base
  kNoGenotypes,  // FORMAT has no GT
};

/// One column of genotypes.
struct VcfSample {
  std::string name;
  int group = -1;        // -1: not counted
  bool haploid = false;  // a call counts once, however many alleles it is written with
};

/// Consecutive records, as parallel arrays.
struct VcfRecords {
  std::vector<std::string> chromosomes;   // one for each run of records
  std::vector<std::int64_t> run_lengths;  // records in each run
  std::vector<std::int64_t> positions;
  std::vector<std::int64_t> spans;  // sites that the record stands for: over 1 for a gVCF block
  std::vector<std::string> names;
  std::vector<std::uint8_t> kinds;      // RecordKind
  std::vector<std::uint8_t> filtered;   // FILTER is neither PASS nor "."
  std::vector<std::uint8_t> alleles;    // records x slots: an upper-case letter, or 0
  std::vector<std::uint8_t> ancestral;  // the AA tag as written; '.' if not a base, 0 if absent
  std::vector<std::int32_t> counts;     // records x groups x slots
  std::int64_t half_calls = 0;          // calls like ./1
};

class VcfScanner {
 public:
  /// `first_line` is the number that errors give to the first line scanned.
  VcfScanner(std::vector<VcfSample> samples, int group_count, bool keep_half_calls,
             std::int64_t first_line);

  /// Reads whole lines. A malformed one raises an InputError that starts with its number.
  VcfRecords scan(std::string_view text);

  /// Chromosomes in each group: the sum of the highest ploidy called so far in each sample.
  [[nodiscard]] std::vector<std::int64_t> group_sizes() const;

 private:
  struct Record;
  /// Neighbouring columns of one group.
  struct Run {
    int group;
    std::size_t first;
    std::size_t end;
  };

  void scan_record(std::string_view line, VcfRecords& records);
  RecordKind read_alleles(std::string_view ref, std::string_view alt, std::uint8_t* letters);
  bool count_plain_diploids(std::string_view calls, Record& record);
  void count_calls(std::string_view calls, Record& record);
  void count_call(std::string_view call, std::size_t column, Record& record);
  [[noreturn]] void fail(const std::string& message) const;

  std::vector<VcfSample> samples_;
  std::size_t group_count_;
  bool keep_half_calls_;
  std::int64_t line_;
  std::vector<Run> runs_;
  std::vector<std::size_t> haploids_;
  std::vector<int> ploidy_;                // for each column, the highest so far
  std::vector<std::size_t> never_called_;  // counted columns with no plain diploid call so far
  // Scratch space for the current record.
  std::vector<std::uint32_t> tallies_;
  std::vector<int> slot_of_allele_;  // -1 if not a single base
  std::vector<int> call_;            // slots
};

}  // namespace driftfit::data
