// Arithmetic on all the stages of a time step at once.
#pragma once

#include "backend/cpu/simd.hpp"
#include "backend/migration.hpp"

namespace driftfit::backend::cpu {

struct Lanes {
  static constexpr int kParts = kStages / kWidth;
  Vector<kWidth> part[kParts];

  template <class Make>
  [[gnu::always_inline]] static Lanes each(const Make& make) {
    Lanes lanes;
#pragma GCC unroll 4
    for (int i = 0; i < kParts; ++i) lanes.part[i] = make(i);
    return lanes;
  }
  [[gnu::always_inline]] static Lanes of(const double* from) {
    return each([&](int i) { return load<kWidth>(from + i * kWidth); });
  }
  [[gnu::always_inline]] static Lanes of(const Stages& from) { return of(from.at); }
  [[gnu::always_inline]] static Lanes all(double value) {
    return each([&](int) { return value - Vector<kWidth>{}; });
  }
  [[gnu::always_inline]] void to(Stages& stages) const {
#pragma GCC unroll 4
    for (int i = 0; i < kParts; ++i) store<kWidth>(stages.at + i * kWidth, part[i]);
  }

  friend Lanes operator+(const Lanes& a, const Lanes& b) {
    return each([&](int i) { return a.part[i] + b.part[i]; });
  }
  friend Lanes operator-(const Lanes& a, const Lanes& b) {
    return each([&](int i) { return a.part[i] - b.part[i]; });
  }
  friend Lanes operator*(const Lanes& a, const Lanes& b) {
    return each([&](int i) { return a.part[i] * b.part[i]; });
  }
  friend Lanes operator*(double a, const Lanes& b) {
    return each([&](int i) { return a * b.part[i]; });
  }
  Lanes& operator+=(const Lanes& other) { return *this = *this + other; }
  void add_to(Stages& stages) const { (of(stages) + *this).to(stages); }

  [[nodiscard]] double total() const {
    Vector<kWidth> added = part[0];
    for (int i = 1; i < kParts; ++i) added += part[i];
    return sum<kWidth>(added);
  }
};

}  // namespace driftfit::backend::cpu
