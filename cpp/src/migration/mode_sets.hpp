// The modes that each time step of a migration keeps, and how moments pass in, along and out.
// These are the tables that the structures of solver/system.hpp describe and point to.
//
// A mode is a vector k with an entry for each deme, and its degree is their sum. It is kept if the
// demes' attenuations at k add up to at most the limit, and the degree's envelope has its degree.
// Attenuation never falls as k rises, so with a mode all lower ones are kept.
//
// Its colour is the sum of (i + 1) k_i modulo the number of demes, with i counted from 0. The move
// of a lineage from deme i to deme j changes that by j - i. So no two modes of one degree and
// colour are coupled, and a sweep may take them in any order, or at once.
//
// New mutations arise in each deme where all frequencies are 0. They feed a mode by the sum of the
// slopes there of its product of polynomials. At 0, mode 0 is 1; mode 1, which is 2x - 1 here, is
// -1 with slope 2; and a curved mode, k > 1, is 0 with slope (-1)^(k+1) 2(2k - 1). So the influx is
// (-1)^(degree+1) 2 times: the degree, if no mode is curved; 2k - 1, if one is; and else 0.
#pragma once

#include <vector>

#include "migration/schedule.hpp"
#include "migration/solver/system.hpp"

namespace driftfit::sfs {

/// Where each deme's modes lie in the tensors at the two ends of a migration event.
struct MigrationLayout {
  struct Axis {
    Index extent, stride;
  };

  std::vector<Axis> ancient, recent;
};

struct ModeSet {
  std::vector<migration::Step::Flow> flows;
  Rows colour_starts;
  std::vector<std::uint16_t> modes;
  Rows two_below;
  std::vector<migration::Step::Links> links;
  std::vector<float> weights, influx;
  Rows previous;
  Index rates;

  [[nodiscard]] std::int32_t size() const { return colour_starts.back(); }
};

struct Boundary {
  std::vector<migration::Boundary::Element> elements;
  std::vector<migration::Boundary::Pair> pairs;
  Rows pair_starts{0};
};

struct ModeSets {
  std::vector<ModeSet> steps;  ///< from ancient to recent
  Boundary entry, exit;

  ModeSets(const Event& event, const Schedule& schedule, const MigrationLayout& layout);
};

}  // namespace driftfit::sfs
