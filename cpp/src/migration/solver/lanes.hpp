// Arithmetic on all the stages of a time step at once.
#pragma once

#include "migration/solver/system.hpp"

#define DRIFTFIT_INLINE [[gnu::always_inline]] DRIFTFIT_PORTABLE

namespace driftfit::migration {

/// `Simd` names the widest vector of doubles as `Part`, and has `load`, `store` and `sum` for it.
template <class Simd>
struct Lanes {
  using Part = typename Simd::Part;
  static constexpr int kParts = sizeof(Stages) / sizeof(Part), kWidth = kStages / kParts;
  Part part[kParts];

  template <class Make>
  DRIFTFIT_INLINE static Lanes each(const Make& make) {
    Lanes lanes;
    DRIFTFIT_UNROLL
    for (int i = 0; i < kParts; ++i) lanes.part[i] = make(i);
    return lanes;
  }
  DRIFTFIT_INLINE static Lanes of(const double* from) {
    return each([&](int i) { return Simd::load(from + i * kWidth); });
  }
  DRIFTFIT_INLINE static Lanes of(const Stages& from) { return of(from.at); }
  DRIFTFIT_INLINE static Lanes all(double value) {
    return each([&](int) { return value - Part{}; });
  }
  DRIFTFIT_INLINE void to(Stages& stages) const {
    DRIFTFIT_UNROLL
    for (int i = 0; i < kParts; ++i) Simd::store(stages.at + i * kWidth, part[i]);
  }

  DRIFTFIT_PORTABLE friend Lanes operator+(const Lanes& a, const Lanes& b) {
    return each([&](int i) { return a.part[i] + b.part[i]; });
  }
  DRIFTFIT_PORTABLE friend Lanes operator-(const Lanes& a, const Lanes& b) {
    return each([&](int i) { return a.part[i] - b.part[i]; });
  }
  DRIFTFIT_PORTABLE friend Lanes operator*(const Lanes& a, const Lanes& b) {
    return each([&](int i) { return a.part[i] * b.part[i]; });
  }
  DRIFTFIT_PORTABLE friend Lanes operator*(double a, const Lanes& b) {
    return each([&](int i) { return a * b.part[i]; });
  }
  DRIFTFIT_PORTABLE Lanes& operator+=(const Lanes& other) { return *this = *this + other; }
  DRIFTFIT_PORTABLE void add_to(Stages& stages) const { (of(stages) + *this).to(stages); }

  [[nodiscard]] DRIFTFIT_PORTABLE double total() const {
    Part added = part[0];
    DRIFTFIT_UNROLL
    for (int i = 1; i < kParts; ++i) added += part[i];
    return Simd::sum(added);
  }

  /// The matrix with these columns, times this vector.
  [[nodiscard]] DRIFTFIT_INLINE Lanes transformed(const Stages* columns) const {
    Stages parts;
    to(parts);
#ifndef __CUDACC__
    if constexpr (kWidth > 1) asm("" : "+m"(parts));  // broadcasts from memory beat shuffles
#endif
    Lanes even = parts.at[0] * of(columns[0]), odd = parts.at[1] * of(columns[1]);
    DRIFTFIT_UNROLL
    for (int s = 2; s < kStages; s += 2) {
      even += parts.at[s] * of(columns[s]);
      odd += parts.at[s + 1] * of(columns[s + 1]);
    }
    return even + odd;
  }
};

template <class Simd>
DRIFTFIT_PORTABLE double total_of(const Lanes<Simd>& lanes) {
  return lanes.total();
}
DRIFTFIT_PORTABLE inline double total_of(double value) { return value; }

}  // namespace driftfit::migration
