#pragma once

#include <span>
#include <vector>

#include "driftfit/sfs/demography.hpp"
#include "driftfit/sfs/options.hpp"

namespace driftfit::sfs {

/// The rules that hold whatever the parameter values: indices in range, one root, and so on.
void check_structure(const Demography& demography, const std::vector<Sample>& samples);

/// The demes specification's rules for each time, size, proportion and rate. Migrations that
/// overlap add up.
void check_values(const Demography& demography, const std::vector<Sample>& samples,
                  std::span<const double> parameters);

void check_quantity(const Quantity& quantity, int parameter_count);
void check_options(const Options& options);

}  // namespace driftfit::sfs
