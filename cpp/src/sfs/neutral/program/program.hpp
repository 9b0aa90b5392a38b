// The flat list of operations that a plan becomes. The value, the tangents and the adjoint are
// three readings of it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "backend/contraction.hpp"
#include "migration/mode_sets.hpp"
#include "sfs/neutral/plan/planner.hpp"

namespace driftfit::sfs {

/// A small array that the model and the data fix.
struct Table {
  enum class Kind : std::uint8_t {
    kOnes,
    kIdentity,      ///< with `modes` rows
    kSampling,      ///< of the sample that is event `owner`, with `modes` modes
    kNodeValues,    ///< of the nodal basis of `modes` nodes
    kProjection,    ///< of the same
    kDrift,         ///< of stretch `part` of branch `owner`
    kSubstitution,  ///< of the pulse that is event `owner`
    kRates,         ///< of the migration that is event `owner`
  };

  Kind kind;
  int modes = 0, owner = 0, part = 0;
  double first = 1;  ///< replaces the first of the ones
};

struct Buffer {
  Index size;
  std::optional<Table> table{};   ///< if none, operations write it, and it starts as zero
  std::vector<int> parameters{};  ///< that the table depends on
  bool varies = false;            ///< with any parameter
};

struct Operand {
  int buffer;
  Index offset = 0;
};

/// Adds left * right to its first operand; a migration adds its solution from the moments in left,
/// at the rates in right. All that write a buffer come before all that read it.
struct Operation {
  std::array<Operand, 3> operands;
  backend::Nest nest;  ///< for a migration: over the columns, of which the first gets new mutations
  std::optional<MigrationLayout> migration;
  int event;  ///< that it serves
};

struct Program {
  static constexpr int kResult = 0;  ///< the buffer with a branch length for each cell

  std::vector<Buffer> buffers;
  std::vector<Operation> operations;
  std::vector<SharedGrouping> groupings;  ///< that the operations' terms point into
};

Program lower(const Timeline& timeline, const Truncation& truncation, const Network& network,
              const CellIndex& index, const Plan& plan);

}  // namespace driftfit::sfs
