// The probability of a cell, as one sum over a product of small tensors.
//
// Each sample, and each side of each event, is a factor. Factors share labels: the modes at the end
// of a branch, or the nodes of the grid on which branches merge. New mutations enter as a tiny
// probability, at the rate `mutation_rate`, that a branch without the allele gains it. The root's
// factor is divided by that rate, so a polymorphic cell comes out as its branch length.
#pragma once

#include <cstdint>
#include <vector>

#include "sfs/neutral/truncation/truncation.hpp"

namespace driftfit::sfs {

/// Work is in multiply-adds of a matrix product, with memory traffic charged as such.
struct Cost {
  double work = 0, elements = 0;

  Cost operator+(const Cost& other) const { return {work + other.work, elements + other.elements}; }
  Cost operator*(double factor) const { return {work * factor, elements * factor}; }
};

struct Factor {
  /// A factor that starts a branch includes the drift along it, except for a migration.
  enum class Kind : std::uint8_t {
    kSample,      ///< with a row for each of the sample's counts
    kSource,      ///< the modes of an event's in[0] at its nodes
    kDest,        ///< those of in[1]; at a pulse, for each mode of the branch that stays
    kProjection,  ///< from the nodes to the modes of out[0]
    kMigration,   ///< can act on moments from above without being formed as a matrix
    kDrift,       ///< along a branch that a migration starts
  };

  Kind kind;
  int event;
  std::vector<int> above, below;  ///< its labels toward the root, and toward the samples
  int sample = -1;
  Cost set_up{};
  Cost solve{};  ///< of carrying one set of moments through a migration
};

struct Network {
  std::vector<Factor> factors;  ///< each comes after all that are below it
  std::vector<double> extents;  ///< of each label

  Network(const Timeline& timeline, const Truncation& truncation);

  /// A branch's own index labels the modes at its ancient end. This is the label at its recent end.
  [[nodiscard]] int recent(int branch) const { return branch + branch_count(); }
  [[nodiscard]] int branch_count() const { return static_cast<int>(extents.size() / 2); }

  [[nodiscard]] double width(const std::vector<int>& labels) const;
};

}  // namespace driftfit::sfs
