// Solves for the stages of the modes of one total degree.
//
// A sweep is Gauss-Seidel over the modes: each solves its own stages with a tabulated inverse, and
// takes its neighbours, and the drift that the table misses, from the latest values. Under strong
// migration sweeps converge slowly, and BiCGStab accelerates them.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "backend/cpu/lanes.hpp"

namespace driftfit::backend::cpu {

class DegreeSolver {
 public:
  struct Neighbour {
    double rate;
    Index mode;
  };

  Stages* known;          ///< the right-hand side
  Neighbour* neighbours;  ///< [mode][flow]; a missing one has rate 0

  /// Takes `size` x (12 + flows) stages of scratch. `weights` may be null, for 1.
  DegreeSolver(const MigrationStep& step, Stages* scratch, Index size, const float* weights,
               bool transposed)
      : known(scratch),
        neighbours(reinterpret_cast<Neighbour*>(scratch + 12 * size)),
        missed_(scratch + size),
        own_(reinterpret_cast<Own*>(scratch + 2 * size)),
        krylov_(scratch + 3 * size),
        resolvents_(step.radau->resolvents.data() + (transposed ? kStages : 0)),
        weights_(weights),
        size_(size),
        flows_(std::ssize(step.set->flows)) {}

  /// Sets the rate at which a mode decays by drift, and by its lineages leaving.
  void set_decay(Index mode, const Lanes& drift, double leaving) {
    constexpr int kDropped = 52 - std::countr_zero(unsigned{Radau::kBinsPerOctave});
    constexpr auto kFirst = std::bit_cast<std::uint64_t>(Radau::kLeastShift) >> kDropped;
    constexpr std::uint64_t kLast = Radau::kBinsPerOctave * Radau::kOctaves - 1;
    drift.to(missed_[mode]);
    const double early = missed_[mode].at[1], late = missed_[mode].at[kStages - 2];
    const double typical = (early + late) / 2;
    const auto bits = std::bit_cast<std::uint64_t>(typical + leaving + Radau::kLeastShift);
    const std::uint64_t bin =
        std::min<std::uint64_t>(((bits + (1ULL << (kDropped - 1))) >> kDropped) - kFirst, kLast);
    const double tabulated = std::bit_cast<double>((bin + kFirst) << kDropped) - Radau::kLeastShift;
    (Lanes::all(tabulated - leaving) - drift).to(missed_[mode]);
    const double weight = weights_ == nullptr ? 1 : weights_[mode];
    own_[mode] = {resolvents_ + bin * 2 * kStages, weight * weight};
    lagged_ +=
        weight * (leaving + std::abs(early - late) + std::abs(tabulated - leaving - typical));
    held_ += weight * (4 + typical);
  }

  /// Improves the guess in `stages` until its weighted error is within `tolerance` times the larger
  /// of `magnitude` and its own, which is written back.
  bool solve(Stages* stages, double tolerance, double& magnitude) {
    constexpr double kSlow = 4, kRounding = 2e-15;
    constexpr int kMostRounds = 400;
    const double error_per_change = std::max(lagged_ / held_, kRounding);
    double change = sweep<true>(stages);
    const double own = std::sqrt(weighted_square(stages) / kStages);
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

  // Returns the size of the change. Without `Affine`, the right-hand side counts as zero.
  template <bool Affine>
  double sweep(Stages* stages) const {
    Lanes squares{};
    const Neighbour* neighbour = neighbours;
    for (Index mode = 0; mode < size_; ++mode) {
      const Lanes old = Lanes::of(stages[mode]);
      Lanes side = Lanes::of(missed_[mode]) * old;
      if constexpr (Affine) side += Lanes::of(known[mode]);
      for (Index flow = 0; flow < flows_; ++flow, ++neighbour) {
        side += neighbour->rate * Lanes::of(stages[neighbour->mode]);
      }
      Stages parts;
      side.to(parts);
      asm("" : "+m"(parts));  // broadcasts from memory are cheaper than the compiler's shuffles
      const Stages* const column = own_[mode].resolvent;
      Lanes even = parts.at[0] * Lanes::of(column[0]), odd = parts.at[1] * Lanes::of(column[1]);
#pragma GCC unroll 4
      for (int s = 2; s < kStages; s += 2) {
        even += parts.at[s] * Lanes::of(column[s]);
        odd += parts.at[s + 1] * Lanes::of(column[s + 1]);
      }
      const Lanes fresh = even + odd;
      fresh.to(stages[mode]);
      if constexpr (Affine) squares += own_[mode].square_weight * ((fresh - old) * (fresh - old));
    }
    return std::sqrt(squares.total() / kStages);
  }

  [[nodiscard]] double weighted_square(const Stages* stages) const {
    Lanes squares{};
    for (Index i = 0; i < size_; ++i)
      squares += own_[i].square_weight * (Lanes::of(stages[i]) * Lanes::of(stages[i]));
    return squares.total();
  }

  // BiCGStab for the fixed point of a sweep, until the change would be `goal` or it breaks down.
  void accelerate(Stages* stages, double goal) const {
    constexpr int kMostIterations = 2000;
    Stages *const r = krylov_, *const shadow = r + size_, *const p = shadow + size_,
                  *const v = p + size_, *const t = v + size_;
    const auto at = [](const Stages* vector, Index i) { return Lanes::of(vector[i]); };
    const auto total = [&](const auto& term) {
      Lanes sum{};
      for (Index i = 0; i < size_; ++i) sum += term(i);
      return sum.total();
    };
    std::copy_n(stages, size_, r);
    sweep<true>(r);
    double rho = total([&](Index i) {
      const Lanes residual = at(r, i) - at(stages, i);
      for (Stages* vector : {r, shadow, p, v}) residual.to(vector[i]);
      return residual * residual;
    });
    for (int iteration = 0; iteration < kMostIterations; ++iteration) {
      sweep<false>(v);
      const double alpha = rho / total([&](Index i) {
                             (at(p, i) - at(v, i)).to(v[i]);
                             return at(v, i) * at(shadow, i);
                           });
      if (!std::isfinite(alpha)) return;
      for (Index i = 0; i < size_; ++i) {
        const Lanes half = at(r, i) - alpha * at(v, i);
        half.to(r[i]);
        half.to(t[i]);
      }
      sweep<false>(t);
      Lanes tt{}, rr{};
      const double tr = total([&](Index i) {
        const Lanes image = at(r, i) - at(t, i);
        image.to(t[i]);
        tt += image * image;
        rr += at(r, i) * at(r, i);
        return image * at(r, i);
      });
      // Sleijpen and van der Vorst's (1995) least angle keeps the recurrence accurate.
      const double least = 0.7 * std::sqrt(tt.total() * rr.total());
      const double omega =
          tt.total() > 0 ? std::copysign(std::max(std::abs(tr), least), tr) / tt.total() : 0;
      const double next_rho = total([&](Index i) {
        (alpha * at(p, i) + omega * at(r, i)).add_to(stages[i]);
        (at(r, i) - omega * at(t, i)).to(r[i]);
        return at(r, i) * at(shadow, i);
      });
      const double beta = next_rho / std::exchange(rho, next_rho) * alpha / omega;
      if (!std::isfinite(beta) || weighted_square(r) <= goal * goal) return;
      for (Index i = 0; i < size_; ++i) {
        const Lanes direction = at(r, i) + beta * (at(p, i) - omega * at(v, i));
        direction.to(p[i]);
        direction.to(v[i]);
      }
    }
  }

  Stages* missed_;  // the tabulated decay less the true one
  Own* own_;
  Stages* krylov_;
  const Stages* resolvents_;
  const float* weights_;
  Index size_, flows_;
  double lagged_ = 0, held_ = 0;  // weighted sums of the rates that a sweep takes late and on time
};

}  // namespace driftfit::backend::cpu
