#include "backend/cpu/primitives.hpp"

extern "C" __attribute__((visibility("default"))) const driftfit::backend::Kernels*
DRIFTFIT_ENTRY() {
  namespace cpu = driftfit::backend::cpu;
  static constexpr driftfit::backend::Kernels kTable{
      .name = DRIFTFIT_ISA,
      .multiply = cpu::multiply,
  };
  return &kTable;
}
