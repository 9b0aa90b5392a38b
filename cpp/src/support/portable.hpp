#pragma once

/// Marks code that nvcc also compiles for the GPU. It may call only such code, constexpr functions
/// and <cmath>, and may not take a reference to a constant of namespace scope.
#ifdef __CUDACC__
#define DRIFTFIT_PORTABLE __host__ __device__
#else
#define DRIFTFIT_PORTABLE
#endif

#if defined(__CUDA_ARCH__)
#define DRIFTFIT_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define DRIFTFIT_UNROLL
#else
#define DRIFTFIT_UNROLL _Pragma("GCC unroll 8")
#endif
