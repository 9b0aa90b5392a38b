// Carries moments through a migration event, one column of their tensor at a time.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/context.hpp"
#include "migration/mode_sets.hpp"

namespace driftfit::sfs {

/// Every method adds to its outputs. The derivatives need the stages that `solve` has kept. All
/// the arrays lie on the context.
class MigrationSolver {
 public:
  /// `name` describes the event in errors.
  MigrationSolver(const MigrationLayout& layout, const backend::Nest& nest, const Event& event,
                  const Schedule& schedule, std::string name, const backend::Context& context);

  void solve(const double* in, const double* rates, double* out, bool keep_stages);

  /// Either of the slopes may be null, for zero.
  void tangent(const double* in_slope, const double* rates, const double* rate_slopes,
               double* out_slope);

  /// Either of the adjoints that it writes may be null, if it is not wanted.
  void adjoint(const double* out_adjoint, const double* rates, double* in_adjoint,
               double* rate_adjoints);

 private:
  using System = migration::System;

  template <class T>
  const T* upload(std::vector<T> table);
  migration::Boundary upload(Boundary boundary);
  migration::Step upload(ModeSet set);
  void run(System::Reading reading, const double* from, const double* rates, double* to,
           const double* rate_slopes = nullptr, double* rate_adjoints = nullptr) const;

  const backend::Context& context_;
  std::string name_;
  std::vector<std::shared_ptr<const void>> tables_;
  std::shared_ptr<migration::Stages[]> stages_;
  System shape_{};  // all that the readings share
};

}  // namespace driftfit::sfs
