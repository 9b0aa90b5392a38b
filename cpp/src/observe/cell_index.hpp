// The data's side of the computation. Below an event, cells that agree on its samples share one
// row of its tensor; this index finds those rows and remembers them between evaluations.
#pragma once

#include <bitset>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "observe/cells.hpp"
#include "observe/emission.hpp"

namespace driftfit::sfs {

using SampleSet = std::bitset<kMostSamples>;
using SharedGrouping = std::shared_ptr<const Grouping>;

class CellIndex {
 public:
  /// The cells are distinct. `keeps_tables` says whether to remember sampling tables.
  CellIndex(const Cells& cells, std::vector<Emission> emissions, bool keeps_tables);

  [[nodiscard]] std::size_t size() const { return leaves_[0]->row_of_cell.size(); }
  [[nodiscard]] const SharedGrouping& leaf(int sample) const { return leaves_[sample]; }

  [[nodiscard]] SharedGrouping join(const SharedGrouping& left, const SharedGrouping& right) const;

  void forget_joins() { joins_.clear(); }

  /// About how many rows a set of samples has, from a subsample of the cells.
  [[nodiscard]] double estimate_rows(const SampleSet& samples) const;

  [[nodiscard]] const std::vector<Emission>& emissions() const { return emissions_; }

  /// `Emission::table` for a sample's rows.
  template <class T, class S>
  [[nodiscard]] std::vector<S> sampling(int sample, int modes, const S& inbreeding) const {
    const Grouping& rows = *leaves_[sample];
    return emissions_[sample].table<T>(rows.left, rows.right, modes, inbreeding);
  }

  /// The same, remembered.
  [[nodiscard]] std::shared_ptr<const std::vector<double>> kept_sampling(int sample, int modes,
                                                                         double inbreeding) const;

 private:
  std::vector<SharedGrouping> leaves_;
  std::vector<std::vector<std::uint64_t>> probes_;  // a hash of each sample in each probed cell
  std::vector<Emission> emissions_;
  bool keeps_tables_;

  mutable std::mutex mutex_;
  mutable std::map<std::pair<SharedGrouping, SharedGrouping>, SharedGrouping> joins_;
  mutable std::unordered_map<SampleSet, double> estimates_;
  mutable std::map<std::tuple<int, int, double>, std::shared_ptr<const std::vector<double>>>
      tables_;
};

}  // namespace driftfit::sfs
