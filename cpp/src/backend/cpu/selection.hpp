// The CPU's kernels for the one-step process.
#pragma once

#include "backend/selection_kernels.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace driftfit::backend::cpu {

void pade_apply(const PadeSteps& pade, double* vectors, std::ptrdiff_t count);
void pade_adjoint(const PadeSteps& pade, double* left, const double* right, double* d_birth,
                  double* d_death);
void chain_logliks(const ChainBatch& batch);
void spectral_products(const SpectralBatch& batch);

inline constexpr SelectionKernels kSelection{pade_apply, pade_adjoint, chain_logliks,
                                             spectral_products};

/// While one lives, this thread rounds subnormal numbers to zero. The tails of a probability
/// vector are full of them, and x86 takes up to a hundred times longer over each.
class FlushSubnormals {
#ifdef __x86_64__
 public:
  FlushSubnormals() { _mm_setcsr(saved_ | kFlushResults | kFlushInputs); }
  ~FlushSubnormals() { _mm_setcsr(saved_); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
  static constexpr unsigned kFlushResults = 0x8000, kFlushInputs = 0x40;
  unsigned saved_ = _mm_getcsr();
#endif
};

}  // namespace driftfit::backend::cpu
