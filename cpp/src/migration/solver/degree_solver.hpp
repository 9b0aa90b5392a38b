// Solves for the stages of the modes of one total degree.
//
// A sweep is Gauss-Seidel over the modes: each solves its own stages with a tabulated inverse, and
// takes its neighbours, and the drift that the table misses, from the latest values. Under strong
// migration sweeps converge slowly, and BiCGStab accelerates them.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "migration/solver/lanes.hpp"

namespace driftfit::migration {

template <class Team>
class DegreeSolver {
 public:
  using Lanes = typename Team::Lanes;

  struct Neighbour {
    double rate;
    Index mode;
  };

  /// Weighted sums of the rates that a sweep takes late, and on time.
  using Rates = std::array<double, 2>;

  Stages* known;          ///< the right-hand side
  Neighbour* neighbours;  ///< [mode][flow]; a missing one is the mode itself, with rate 0

  DRIFTFIT_PORTABLE DegreeSolver(const Team& team, const Radau& radau, const Step& step, int degree,
                                 Stages* scratch, bool transposed)
      : team_(team),
        colours_(step.by_colour(degree)),
        resolvents_(radau.resolvents + (transposed ? kStages : 0)),
        weights_(transposed ? nullptr : step.weights + step.first_of(degree)),
        size_(colours_.size),
        flows_(step.flow_count) {
    known = scratch;
    missed_ = scratch + size_;
    own_ = reinterpret_cast<Own*>(scratch + 2 * size_);
    krylov_ = scratch + 3 * size_;
    neighbours = reinterpret_cast<Neighbour*>(scratch + Scratch::kPerMode * size_);
  }

  /// Sets the rate at which a mode decays by drift, and by its lineages leaving.
  DRIFTFIT_INLINE void set_decay(Index mode, const Lanes& drift, double leaving,
                                 Rates& rates) const {
    constexpr int kDropped = 52 - std::countr_zero(unsigned{Radau::kBinsPerOctave});
    constexpr auto kFirst = std::bit_cast<std::uint64_t>(Radau::kLeastShift) >> kDropped;
    constexpr std::uint64_t kLast = Radau::kBinsPerOctave * Radau::kOctaves - 1;
    Stages by_stage;
    drift.to(by_stage);
    const double early = by_stage.at[1], late = by_stage.at[kStages - 2];
    const double typical = (early + late) / 2;
    const auto bits = std::bit_cast<std::uint64_t>(typical + leaving + Radau::kLeastShift);
    const std::uint64_t bin =
        std::min<std::uint64_t>(((bits + (1ULL << (kDropped - 1))) >> kDropped) - kFirst, kLast);
    const double tabulated = std::bit_cast<double>((bin + kFirst) << kDropped) - Radau::kLeastShift;
    (Lanes::all(tabulated - leaving) - drift).to(missed_[mode]);
    const double weight = weights_ == nullptr ? 1 : weights_[mode];
    own_[mode] = {resolvents_ + bin * 2 * kStages, weight * weight};
    rates[0] +=
        weight * (leaving + std::abs(early - late) + std::abs(tabulated - leaving - typical));
    rates[1] += weight * (4 + typical);
  }

  /// Improves the guess in `stages` until its weighted error is within `tolerance` times the larger
  /// of `magnitude` and its own, which is written back.
  DRIFTFIT_PORTABLE bool solve(Stages* stages, const Rates& rates, double tolerance,
                               double& magnitude) const {
    // A sweep leaves about e / (1 + e) of the error, for e = error_per_change. Past 0.8, BiCGStab's
    // two sweeps an iteration are the quicker. A sweep's own rounding is about ten units.
    constexpr double kSlow = 4, kRounding = 2e-15;
    constexpr int kMostRounds = 400;
    const double error_per_change = std::max(rates[0] / rates[1], kRounding);
    double change = sweep<true>(stages);
    const double own =
        std::sqrt(total([&](Index i) { return weighted_square(stages, i); }) / kStages);
    magnitude = std::max(magnitude, own);
    const double goal = std::max(tolerance * magnitude / error_per_change, kRounding * own);
    for (int round = 0; !(change <= goal); ++round) {
      if (round == kMostRounds || !std::isfinite(change)) return false;
      if (error_per_change > kSlow) accelerate(stages, goal);
      const double before = std::exchange(change, sweep<true>(stages));
      if (change >= before && change < 1e3 * kRounding * magnitude) break;
    }
    return true;
  }

 private:
  struct Own {
    const Stages* resolvent;
    double square_weight;
  };

  template <class Term>
  DRIFTFIT_INLINE double total(const Term& term) const {
    return team_.template sum<Lanes, 1>({size_}, [&](Index i, auto& sum) { sum[0] += term(i); })[0];
  }

  [[nodiscard]] DRIFTFIT_INLINE Lanes weighted_square(const Stages* stages, Index i) const {
    return own_[i].square_weight * (Lanes::of(stages[i]) * Lanes::of(stages[i]));
  }

  // Returns the size of the change. Without `Affine`, the right-hand side counts as zero.
  template <bool Affine>
  DRIFTFIT_PORTABLE double sweep(Stages* stages) const {
    const auto relax = [*this, stages](Index mode, std::array<Lanes, 1>& squares) {
      const Lanes old = Lanes::of(stages[mode]);
      Lanes side = Lanes::of(missed_[mode]) * old;
      if constexpr (Affine) side += Lanes::of(known[mode]);
      const Neighbour* const neighbour = neighbours + mode * flows_;
      for (Index flow = 0; flow < flows_; ++flow) {
        side += neighbour[flow].rate * Lanes::of(stages[neighbour[flow].mode]);
      }
      const Lanes fresh = side.transformed(own_[mode].resolvent);
      fresh.to(stages[mode]);
      if constexpr (Affine)
        squares[0] += own_[mode].square_weight * ((fresh - old) * (fresh - old));
    };
    return std::sqrt(team_.template sum<Lanes, 1>(colours_, relax)[0] / kStages);
  }

  // BiCGStab for the fixed point of a sweep, until the change would be `goal` or it breaks down.
  DRIFTFIT_PORTABLE void accelerate(Stages* stages, double goal) const {
    constexpr int kMostIterations = 2000;
    Stages *const r = krylov_, *const shadow = r + size_, *const p = shadow + size_,
                  *const v = p + size_, *const t = v + size_;
    const auto at = [](const Stages* vector, Index i) { return Lanes::of(vector[i]); };
    team_.each({size_}, [&](Index i) { at(stages, i).to(r[i]); });
    sweep<true>(r);
    double rho = total([&](Index i) {
      const Lanes residual = at(r, i) - at(stages, i);
      for (Index copy = 0; copy < 4; ++copy) residual.to(r[copy * size_ + i]);  // r, shadow, p, v
      return residual * residual;
    });
    for (int iteration = 0; iteration < kMostIterations; ++iteration) {
      sweep<false>(v);
      const double alpha = rho / total([&](Index i) {
                             (at(p, i) - at(v, i)).to(v[i]);
                             return at(v, i) * at(shadow, i);
                           });
      if (!std::isfinite(alpha)) return;
      team_.each({size_}, [&](Index i) {
        const Lanes half = at(r, i) - alpha * at(v, i);
        half.to(r[i]);
        half.to(t[i]);
      });
      sweep<false>(t);
      const auto [tt, rr, tr] = team_.template sum<Lanes, 3>({size_}, [&](Index i, auto& sums) {
        const Lanes image = at(r, i) - at(t, i);
        image.to(t[i]);
        sums[0] += image * image;
        sums[1] += at(r, i) * at(r, i);
        sums[2] += image * at(r, i);
      });
      // Sleijpen and van der Vorst's (1995) least angle keeps the recurrence accurate.
      const double least = 0.7 * std::sqrt(tt * rr);
      const double omega = tt > 0 ? std::copysign(std::max(std::abs(tr), least), tr) / tt : 0;
      const auto [next_rho, left] = team_.template sum<Lanes, 2>({size_}, [&](Index i, auto& sums) {
        (alpha * at(p, i) + omega * at(r, i)).add_to(stages[i]);
        (at(r, i) - omega * at(t, i)).to(r[i]);
        sums[0] += at(r, i) * at(shadow, i);
        sums[1] += weighted_square(r, i);
      });
      const double beta = next_rho / std::exchange(rho, next_rho) * alpha / omega;
      if (!std::isfinite(beta) || left <= goal * goal) return;
      team_.each({size_}, [&](Index i) {
        const Lanes direction = at(r, i) + beta * (at(p, i) - omega * at(v, i));
        direction.to(p[i]);
        direction.to(v[i]);
      });
    }
  }

  const Team& team_;
  Waves colours_;
  Stages* missed_;  // the tabulated decay less the true one
  Own* own_;
  Stages* krylov_;
  const Stages* resolvents_;
  const float* weights_;
  Index size_, flows_;
};

}  // namespace driftfit::migration
