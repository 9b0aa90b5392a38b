// The neutral spectrum of a demography. docs/architecture.md follows one evaluation through the
// folders below this one.
#pragma once

#include "observe/true_cells.hpp"
#include "sfs/spectrum_model.hpp"

namespace driftfit::sfs {

/// Checks the model's structure and the options, but not whether the device is sound.
std::shared_ptr<const SpectrumModel> neutral_spectrum(Demography demography,
                                                      std::vector<Sample> samples,
                                                      std::shared_ptr<const TrueCells> cells,
                                                      Options options);

}  // namespace driftfit::sfs
