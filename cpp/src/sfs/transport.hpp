// Carries moments through a migration event, one column of their tensor at a time.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/site.hpp"
#include "sfs/mode_sets.hpp"

namespace driftfit::sfs {

/// Every method adds to its outputs. The derivatives need the stages that `solve` has kept. All
/// the arrays lie on the site.
class TransportSolver {
 public:
  /// `name` describes the event in errors.
  TransportSolver(const Transport& layout, const backend::Nest& nest, const Timeline& timeline,
                  const Pruning& pruning, std::string name, const backend::Site& site);

  void solve(const double* in, const double* rates, double* out, bool keep_stages);

  /// Either of the slopes may be null, for zero.
  void tangent(const double* in_slope, const double* rates, const double* rate_slopes,
               double* out_slope);

  /// Either of the adjoints that it writes may be null, if it is not wanted.
  void adjoint(const double* out_adjoint, const double* rates, double* in_adjoint,
               double* rate_adjoints);

 private:
  using Job = backend::MigrationJob;

  template <class T>
  const T* place(std::vector<T> table);
  backend::Gateway place(Gateway gateway);
  backend::MigrationStep place(ModeSet set);
  [[nodiscard]] Job job(Job::Reading reading, const double* from, const double* rates,
                        double* to) const;
  void run(const Job& job) const;

  const backend::Site& site_;
  std::string name_;
  std::vector<std::shared_ptr<const void>> tables_;
  std::shared_ptr<backend::Stages[]> stages_;
  Job shape_{};  // all that the readings share
};

}  // namespace driftfit::sfs
