// The modes that each time step of a migration keeps, and how moments pass in, along and out.
// These are the tables that the structures of backend/migration/job.hpp describe and point to.
#pragma once

#include <vector>

#include "backend/migration/job.hpp"
#include "sfs/program.hpp"

namespace driftfit::sfs {

struct ModeSet {
  using Links = backend::MigrationStep::Links;

  std::vector<backend::MigrationStep::Flow> flows;
  Rows colour_starts;
  std::vector<std::uint16_t> modes;
  Rows two_below;
  std::vector<Links> links;
  std::vector<float> weights, influx;
  Rows previous;
  Index rates;

  [[nodiscard]] std::int32_t size() const { return colour_starts.back(); }
};

struct Gateway {
  std::vector<backend::Gateway::Place> places;
  std::vector<backend::Gateway::Pair> pairs;
  Rows pair_starts{0};
};

struct ModeSets {
  std::vector<ModeSet> steps;  ///< from ancient to recent
  Gateway entry, exit;

  ModeSets(const Event& event, const Schedule& schedule, const Transport& layout);
};

}  // namespace driftfit::sfs
