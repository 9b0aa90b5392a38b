// The operations that make each factor of a network from its tables.
#pragma once

#include <optional>

#include "sfs/neutral/program/builder.hpp"

namespace driftfit::sfs {

class FactorBuilder : public Builder {
 public:
  FactorBuilder(const Timeline& timeline, const Truncation& truncation, const Network& network,
                const CellIndex& index);

  /// The factor, with the labels in `tail` as its last axes.
  Tensor make(const Factor& factor, const Labels& tail);

  /// The product of a migration's factor with the moments above it, by solving for each column.
  Tensor migrate(const Factor& factor, const Tensor& moments, const Labels& tail);

  [[nodiscard]] std::vector<Axis> axes_of(const Labels& labels) const;

 protected:
  const Network& network_;
  const CellIndex& index_;

 private:
  /// A branch's effect on its modes. The root has no damping.
  struct Drift {
    Tensor source;
    std::optional<Tensor> damping;
  };

  Drift drift(int branch);
  Tensor drifted(const Tensor& tensor, int branch, const Labels& tail);
  Tensor migration_matrix(const Factor& factor, const Labels& tail);
  Tensor solve(const Factor& factor, const Tensor& above, const Labels& labels, const Labels& tail);

  const Timeline& timeline_;
  const Truncation& truncation_;
};

}  // namespace driftfit::sfs
