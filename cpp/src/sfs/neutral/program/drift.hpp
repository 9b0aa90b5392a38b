// What one stretch of an isolated deme does to each mode: it damps what came before, and adds
//
//     source[k] = b_k'(0) * the integral over t of exp(-k(k - 1)/4 * clock(t))
//
// for the mutations that arise in it, where clock(t) integrates 1/N from the recent end to t.
#pragma once

#include <algorithm>
#include <vector>

#include "basis/lobatto.hpp"
#include "model/timeline.hpp"

namespace driftfit::sfs {

/// Calls use(k, exp(-decay(k) * clock)) for k from 1, until `modes` or until it drops to `least`.
template <class T, class Use>
void for_each_damping(const Dual<T>& clock, int modes, const T& least, const Use& use) {
  const Dual<T> pair = exponential(clock.times(T(-0.5)));
  Dual<T> damping = 1, ratio = 1;
  for (int k = 1; k < modes && damping.value > least; ++k) {
    use(k, damping);
    ratio *= pair;
    damping *= ratio;
  }
}

/// The mean over a stretch of constant size of each mode's damping, as sums of positive terms.
template <class T>
void mean_damping(const Dual<T>& clock, const T& least, std::span<Dual<T>> mean) {
  const Dual<T> exponent = clock.times(T(-0.5));
  const Dual<T> pair = exponential(exponent), first = exprel(exponent);
  Dual<T> powers = 0, run = 0;  // sums of the first k(k - 1)/2 and k - 1 powers of `pair`
  std::size_t k = 2;
  const auto add_mode = [&] { mean[k] = first * powers.times(T(2) / (T(k) * (k - 1))); };
  for_each_damping(clock, static_cast<int>(mean.size()) - 1, least,
                   [&](int, const Dual<T>& damping) {
                     run = 1 + run * pair;
                     powers += damping * run;
                     add_mode();
                     ++k;
                   });
  for (; k < mean.size(); ++k) add_mode();
  mean[1] = 1;
}

/// Adds up mutations at quadrature nodes. That is itself the exact spectrum of some model, so the
/// nodes need no more than double precision however much the modes cancel.
template <class T>
void integrate_damping(const SizeCurve& size, const Number& recent, const Number& span,
                       const T& least, std::span<Dual<T>> integral) {
  const int modes = static_cast<int>(integral.size());
  // 17 nodes integrate exp(-16 t) over [0, 1] to rounding, which sets the first panel's length.
  // A cell that needs wide precision may be a high power of the mutation's age.
  const auto rule =
      NodalBasis<double>::of(std::is_same_v<T, double> ? 17 : std::min(17 + modes, 200));
  const double resolved = 16 / decay(modes);
  constexpr double kForgotten = 120;  // the clock at which mode 2 is down to 1e-26
  for (double from = 0; from < 1;) {
    const double time = recent.value + from * span.value;
    const double clock = size.clock(recent.value, from * span.value).value;
    if (clock > kForgotten) {
      integral[1] += widen<T>(span.times(1 - from));
      return;
    }
    // Over a panel the size changes at most twofold, and the clock fourfold.
    const double reach =
        std::min(std::max(resolved, 2 * clock) * size.at(time).value, size.steady_span(time));
    const double to =
        reach < span.value ? std::min(1.0, from + std::max(reach / span.value, 1e-15 * from)) : 1;
    for (std::size_t q = 0; q < rule->nodes.size(); ++q) {
      const Dual<T> weight = widen<T>(span.times((to - from) * rule->weights[q]));
      const Number elapsed = span.times(from + (to - from) * rule->nodes[q]);
      for_each_damping(widen<T>(size.clock(recent, elapsed)), modes, least,
                       [&](int k, const Dual<T>& damping) { integral[k] += weight * damping; });
    }
    from = to;
  }
}

/// The source for `modes` modes, followed by the damping for `kept`. In the root's branch the
/// source is divided by the mutation rate, and includes the certainty of no allele.
template <class T>
std::vector<Dual<T>> drift_table(const Stretch& stretch, const Point& point, int modes, int kept,
                                 bool in_root) {
  std::vector<Dual<T>> table(modes + kept);
  const std::span<Dual<T>> source(table.data(), modes);
  const T least = std::numeric_limits<T>::epsilon() / 1e8;  // a damping that no sum can feel
  const SizeCurve size(stretch.era, point);
  const Number recent = point(*stretch.recent);
  if (stretch.endless()) {
    source[0] = 1 / mutation_rate<T>();
    const Dual<T> root_size = widen<T>(size.at(recent));
    for (int k = 2; k < modes; ++k) source[k] = root_size.times(1 / T(decay(k)));
  } else {
    const Number span = point(*stretch.ancient) - recent;
    Dual<T> clock;
    if (stretch.era.constant()) {
      clock = widen<T>(span) / widen<T>(size.at(recent));
      mean_damping(clock, least, source);
      for (Dual<T>& mean : source) mean *= widen<T>(span);
    } else {
      clock = widen<T>(size.clock(recent, span));
      integrate_damping(size, recent, span, least, source);
    }
    if (kept > 0) table[modes] = 1;
    for_each_damping(clock, kept, T(0),
                     [&](int k, const Dual<T>& damping) { table[modes + k] = damping; });
  }
  const T rate = in_root ? T(1) : mutation_rate<T>();
  for (int k = 1; k < modes; ++k) source[k] = source[k].times(rate * influx(k));
  return table;
}

}  // namespace driftfit::sfs
