// Keeps the error of a log-likelihood within its budget.
//
// A cell with count d, branch length m and error e puts it off by about d e / m, and a total
// likewise by its count. Their sum may be 1000 times the tolerance. A value to report refines the
// worst cells until it is. A search gives those cells a floor instead, which is quick and smooth.
#pragma once

#include "observe/observation_map.hpp"
#include "sfs/spectrum_model.hpp"

namespace driftfit::sfs {

/// The observed cells under one solution.
struct Shares {
  std::vector<double> lengths;     ///< of each row of the map
  std::vector<double> values;      ///< each cell's probability, floored
  std::vector<double> log_slopes;  ///< the derivative of its logarithm in the unfloored one
};

class ErrorBudget {
 public:
  /// `counts` has one for each row of the map. Both must outlive this.
  ErrorBudget(const ObservationMap& map, std::span<const double> counts, double tolerance);

  /// At which a model that fits the data is likely to need no refinement.
  [[nodiscard]] const Cutoffs& cutoffs() const { return cutoffs_; }

  /// Also fills in the result's error_bound, doubt and widened.
  Shares shares(Solution& solution, const ObservationMap::Mixture& mixture, bool searching,
                Evaluation& result) const;

 private:
  [[nodiscard]] double sensitivity(double sites) const;
  [[nodiscard]] double harm(std::size_t cell, double value, double error) const;
  [[nodiscard]] double harm_in_totals(const Shares& shares, std::span<const double> errors) const;
  double floor(Shares& shares, const Solution& solution, std::span<const double> measured) const;
  void refine(Shares& shares, Solution& solution, const ObservationMap::Mixture& mixture,
              Evaluation& result) const;
  [[nodiscard]] std::vector<char> worst_cells(const std::vector<double>& harms) const;
  [[nodiscard]] std::string describe_doubt(const std::vector<double>& harms, const Shares& shares,
                                           const std::vector<double>& errors, double bound) const;

  const ObservationMap& map_;
  std::span<const double> counts_;
  double budget_;
  std::vector<double> scales_;  // with no drift: of each observed cell, and summed for each total
  Cutoffs cutoffs_{};
};

}  // namespace driftfit::sfs
