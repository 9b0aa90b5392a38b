// The kernels of the one-step process. Every argument is a plain array.
#pragma once

#include <cstddef>
#include <cstdint>

namespace driftfit::backend {

/// Repeated steps of R(A), the (7, 8) Pade approximant of exp(A), on one vector. A is the
/// birth-death generator (A u)_i = birth_i (u_{i+1} - u_i) + death_i (u_{i-1} - u_i).
struct PadeSteps {
  std::ptrdiff_t states;
  int steps;
  const double* birth;  ///< times the length of one step; the last is 0
  const double* death;  ///< likewise; the first is 0
};

/// A square matrix with a ragged band, in panels of kPanelRows rows. Panel p holds the columns
/// from first[p] on, one after another, in values[kPanelRows * offset[p]] up to offset[p + 1].
struct PanelMatrix {
  static constexpr std::ptrdiff_t kPanelRows = 4;
  const double* values;
  const std::int32_t* first;
  const std::int32_t* offset;
};

/// The likelihoods of many loci under one hidden Markov chain. Each locus starts from a vector of
/// ones, multiplies it by its emission of step 0, by transitions[0], by its emission of step 1
/// and so on. After the emission of its last step, the sum against `weights` is its likelihood.
struct ChainBatch {
  std::ptrdiff_t states;  ///< a multiple of kPanelRows
  std::ptrdiff_t steps;
  std::ptrdiff_t loci;
  const PanelMatrix* transitions;    ///< steps - 1
  const double* emissions;           ///< any number of rows of `states`
  const std::int32_t* emission_row;  ///< loci x steps
  const std::int32_t* last_step;     ///< loci
  const double* weights;             ///< states
  double* logliks;                   ///< loci; not finite where the sum is not positive
};

/// out[t] = left * diag(factors[t]) * right for each of `times` rows of factors, all row-major.
struct SpectralBatch {
  std::ptrdiff_t states;
  std::ptrdiff_t modes;
  std::ptrdiff_t times;
  const double* left;     ///< states x modes
  const double* right;    ///< modes x states
  const double* factors;  ///< times x modes
  double* out;            ///< times x states x states
};

struct SelectionKernels {
  /// Replaces each of `count` consecutive vectors u by R^steps u.
  void (*pade_apply)(const PadeSteps&, double* vectors, std::ptrdiff_t count);

  /// Replaces `left` by left R^steps, and gives the derivatives of left R^steps right in the rates.
  void (*pade_adjoint)(const PadeSteps&, double* left, const double* right, double* d_birth,
                       double* d_death);

  void (*chain_logliks)(const ChainBatch&);
  void (*spectral_products)(const SpectralBatch&);
};

}  // namespace driftfit::backend
