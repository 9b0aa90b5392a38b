// The scan's forward pass, with a thread for each locus. A warp reads each entry of a transition
// matrix together, and its loci's entries for one state lie side by side.
#pragma once

#include <cmath>

#include "backend/cuda/threads.hpp"
#include "backend/selection_kernels.hpp"

namespace driftfit::backend::cuda {

struct ChainKernel {
  ChainBatch batch;
  double *before, *after;  ///< the emission; each [state][locus]

  DRIFTFIT_PORTABLE void operator()(const Threads& threads) const {
    threads.one_each(batch.loci, [&](Index locus) {
      double scale = 1, log_scale = 0;
      for (Index step = 0;; ++step) {
        if (step > 0) transform(batch.transitions[step - 1], locus);
        const double largest = emit(locus, step, scale);
        if (step == batch.last_step[locus]) break;
        scale = largest < 1e-50 ? 1 / largest : 1;
        if (largest < 1e-50) log_scale += std::log(largest);
      }
      double sum = 0;
      for (Index i = 0; i < batch.states; ++i) {
        sum += batch.weights[i] * after[i * batch.loci + locus];
      }
      batch.logliks[locus] = log_scale + std::log(sum);
    });
  }

  /// Returns the largest magnitude.
  [[nodiscard]] DRIFTFIT_PORTABLE double emit(Index locus, Index step, double scale) const {
    const double* const row =
        batch.emissions + batch.states * batch.emission_row[locus * batch.steps + step];
    double largest = 0;
    for (Index i = 0, at = locus; i < batch.states; ++i, at += batch.loci) {
      const double value = (step == 0 ? 1 : before[at]) * scale * row[i];
      after[at] = value;
      if (std::fabs(value) > largest) largest = std::fabs(value);
    }
    return largest;
  }

  DRIFTFIT_PORTABLE void transform(const PanelMatrix matrix, Index locus) const {
    constexpr Index kRows = PanelMatrix::kPanelRows;
    for (Index panel = 0; panel < batch.states / kRows; ++panel) {
      const double* const values = matrix.values + kRows * matrix.offset[panel];
      const double* const column = after + matrix.first[panel] * batch.loci + locus;
      const Index width = matrix.offset[panel + 1] - matrix.offset[panel];
      double sums[kRows] = {};
      for (Index j = 0; j < width; ++j) {
        const double entry = column[j * batch.loci];
        for (Index row = 0; row < kRows; ++row) sums[row] += values[j * kRows + row] * entry;
      }
      for (Index row = 0; row < kRows; ++row) {
        before[(panel * kRows + row) * batch.loci + locus] = sums[row];
      }
    }
  }
};

}  // namespace driftfit::backend::cuda
