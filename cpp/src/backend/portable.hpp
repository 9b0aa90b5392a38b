#pragma once

/// Marks code that nvcc also compiles for the GPU. It may call only such code, constexpr functions
/// and <cmath>, and may not take a reference to a constant of namespace scope.
#ifdef __CUDACC__
#define DRIFTFIT_PORTABLE __host__ __device__
#else
#define DRIFTFIT_PORTABLE
#endif
