#include "backend/cpu/primitives.hpp"
#include "backend/cpu/selection.hpp"

extern "C" __attribute__((visibility("default"))) const driftfit::backend::Kernels*
DRIFTFIT_ENTRY() {
  namespace cpu = driftfit::backend::cpu;
  static constexpr driftfit::backend::Kernels kTable{
      .name = DRIFTFIT_ISA,
      .contract = cpu::contract,
      .migrate = cpu::migrate,
      .weighted_logs = cpu::weighted_logs,
      .multiply = cpu::multiply,
      .selection = cpu::kSelection,
  };
  return &kTable;
}
