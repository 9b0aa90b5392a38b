// Short vectors of doubles, as the compiler's own vector types.
#pragma once

#include <cstring>

namespace driftfit::backend::cpu {

#if defined(__AVX512F__)
inline constexpr int kWidth = 8;
#elif defined(__AVX2__)
inline constexpr int kWidth = 4;
#else
inline constexpr int kWidth = 2;
#endif

template <int W>
struct VectorOf {
  using type [[gnu::vector_size(W * sizeof(double))]] = double;
};
template <>
struct VectorOf<1> {
  using type = double;
};
template <int W>
using Vector = typename VectorOf<W>::type;

template <int W>
[[gnu::always_inline]] inline Vector<W> load(const double* from) {
  Vector<W> value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <int W>
[[gnu::always_inline]] inline void store(double* to, Vector<W> value) {
  std::memcpy(to, &value, sizeof value);
}

template <int W>
[[gnu::always_inline]] inline double sum(Vector<W> value) {
  if constexpr (W == 1) {
    return value;
  } else {
    double lanes[W];
    store<W>(lanes, value);
    return sum<W / 2>(load<W / 2>(lanes) + load<W / 2>(lanes + W / 2));
  }
}

}  // namespace driftfit::backend::cpu
