// The modes that each time step of a migration keeps, and how moments pass in, along and out.
#pragma once

#include <vector>

#include "backend/migration.hpp"
#include "sfs/program.hpp"

namespace driftfit::sfs {

/// Where a set's modes lie in a column of a dense tensor, and the change between mode 1 as x, in
/// the tensor, and as 2x - 1, in the set.
struct Gateway {
  std::vector<std::pair<std::int32_t, Index>> places;
  std::vector<std::pair<std::int32_t, std::int32_t>>
      linear;  ///< a mode with a 1, and with a 0 there
};

struct ModeSets {
  struct Step {
    backend::ModeSet set;
    Rows previous;  ///< each mode's place in the step before, or that set's size
    Index rates;    ///< its offset in the table of rates
  };

  std::vector<Step> steps;  ///< from ancient to recent
  Gateway entry, exit;

  ModeSets(const Event& event, const Schedule& schedule, const Transport& layout);
};

}  // namespace driftfit::sfs
