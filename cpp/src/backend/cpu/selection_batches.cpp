#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "backend/cpu/primitives.hpp"
#include "backend/cpu/selection.hpp"
#include "backend/cpu/simd.hpp"

namespace driftfit::backend::cpu {
namespace {

constexpr Index kRows = PanelMatrix::kPanelRows;
constexpr Index kTileLoci = Index{2} * kWidth;

using Lanes = Vector<kWidth>;

/// One state's entry for each locus of a tile.
struct Entry {
  Lanes low, high;

  [[nodiscard]] double lane(Index k) const { return k < kWidth ? low[k] : high[k - kWidth]; }
};

void transform(const PanelMatrix& matrix, Index states, const Entry* in, Entry* out) {
  for (Index panel = 0; panel < states / kRows; ++panel) {
    const double* values = matrix.values + kRows * matrix.offset[panel];
    const Entry* column = in + matrix.first[panel];
    const Index width = matrix.offset[panel + 1] - matrix.offset[panel];
    Entry sums[kRows]{};
    for (Index j = 0; j < width; ++j, values += kRows) {
      const auto [low, high] = column[j];
      for (Index row = 0; row < kRows; ++row)
        sums[row] = {sums[row].low + values[row] * low, sums[row].high + values[row] * high};
    }
    for (const Entry& sum : sums) *out++ = sum;
  }
}

Lanes larger_magnitude(Lanes largest, Lanes value) {
  const Lanes magnitude = value < 0 ? -value : value;
  return magnitude > largest ? magnitude : largest;
}

/// out = in * emission * scale. Returns each lane's largest magnitude.
Entry emit(const std::array<const double*, kTileLoci>& rows, const Entry& scale, Index states,
           const Entry* in, Entry* out) {
  Entry largest{};
  for (Index i = 0; i < states; ++i) {
    Lanes low{}, high{};
#pragma GCC unroll 8
    for (Index k = 0; k < kWidth; ++k) {
      low[k] = rows[k][i];
      high[k] = rows[kWidth + k][i];
    }
    out[i] = {in[i].low * scale.low * low, in[i].high * scale.high * high};
    largest = {larger_magnitude(largest.low, out[i].low),
               larger_magnitude(largest.high, out[i].high)};
  }
  return largest;
}

void run_tile(const ChainBatch& batch, Index first, Entry* before, Entry* after) {
  const Index loci = std::min(kTileLoci, batch.loci - first);
  const std::int32_t* last_step = batch.last_step + first;
  const Index steps = *std::max_element(last_step, last_step + loci) + 1;
  std::array<const double*, kTileLoci> rows{};
  std::array<double, kTileLoci> log_scale{};
  Entry scale{Lanes{} + 1.0, Lanes{} + 1.0};
  std::fill_n(before, batch.states, scale);

  for (Index step = 0; step < steps; ++step) {
    if (step > 0) transform(batch.transitions[step - 1], batch.states, after, before);
    for (Index k = 0; k < kTileLoci; ++k) {
      const Index locus = first + std::min(k, loci - 1);
      rows[k] = batch.emissions + batch.states * batch.emission_row[locus * batch.steps + step];
    }
    const Entry largest = emit(rows, scale, batch.states, before, after);

    if (std::find(last_step, last_step + loci, step) != last_step + loci) {
      Entry sum{};
      for (Index i = 0; i < batch.states; ++i) {
        sum = {sum.low + batch.weights[i] * after[i].low,
               sum.high + batch.weights[i] * after[i].high};
      }
      for (Index k = 0; k < loci; ++k) {
        if (last_step[k] == step) batch.logliks[first + k] = log_scale[k] + std::log(sum.lane(k));
      }
    }
    for (Index k = 0; k < kTileLoci; ++k) {
      const bool rescale = largest.lane(k) < 1e-50;
      if (rescale) log_scale[k] += std::log(largest.lane(k));
      Lanes& half = k < kWidth ? scale.low : scale.high;  // GCC 12 with UBSan needs the name
      half[k % kWidth] = rescale ? 1 / largest.lane(k) : 1.0;
    }
  }
}

}  // namespace

void chain_logliks(const ChainBatch& batch) {
  [[maybe_unused]] const FlushSubnormals flush;
  std::vector<Entry> vectors(2 * batch.states);
  for (Index first = 0; first < batch.loci; first += kTileLoci) {
    run_tile(batch, first, vectors.data(), vectors.data() + batch.states);
  }
}

void spectral_products(const SpectralBatch& batch) {
  [[maybe_unused]] const FlushSubnormals flush;
  const Index states = batch.states, modes = batch.modes;
  std::vector<double> scaled(states * modes);
  for (Index time = 0; time < batch.times; ++time) {
    const double* factors = batch.factors + time * modes;
    for (Index i = 0; i < states; ++i) {
      for (Index k = 0; k < modes; ++k) {
        scaled[i * modes + k] = batch.left[i * modes + k] * factors[k];
      }
    }
    multiply({.rows = states,
              .columns = states,
              .depth = modes,
              .left = {scaled.data(), modes},
              .right = {batch.right, states},
              .out = {batch.out + time * states * states, states}});
  }
}

}  // namespace driftfit::backend::cpu
