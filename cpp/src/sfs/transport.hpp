// Carries moments through a migration event, one column of their tensor at a time.
#pragma once

#include <memory>
#include <vector>

#include "driftfit/execution.hpp"
#include "sfs/mode_sets.hpp"

namespace driftfit::sfs {

/// Every method adds to its outputs. The derivatives need the stages that `solve` has kept.
class TransportSolver {
 public:
  /// `name` describes the event in errors.
  TransportSolver(const Operation& operation, const Timeline& timeline, const Pruning& pruning,
                  std::string name, const Execution& execution);

  void solve(const double* in, const double* rates, double* out, bool keep_stages);

  /// Either of the slopes may be null, for zero.
  void tangent(const double* in_slope, const double* rates, const double* rate_slopes,
               double* out_slope);

  /// Either of the adjoints that it writes may be null, if it is not wanted.
  void adjoint(const double* out_adjoint, const double* rates, double* in_adjoint,
               double* rate_adjoints);

 private:
  struct Workspace;

  template <class Body>
  void for_each_column(const Body& body);
  [[nodiscard]] backend::MigrationStep step(std::size_t index, const double* rates, bool mutations,
                                            Workspace& workspace) const;
  [[nodiscard]] backend::Stages* kept(std::size_t column, std::size_t step) const;
  void check(bool converged, int worker) const;

  ModeSets sets_;
  std::vector<std::array<Index, 2>> columns_;  // offsets in the output and the input
  std::vector<Index> stage_offsets_;           // of each step within a column's stages
  std::unique_ptr<backend::Stages[]> stages_;
  double tolerance_;
  std::string name_;
  const Execution& execution_;
};

}  // namespace driftfit::sfs
