// Runs a contraction in place on its operands. The matrices here have sides of 3 to 50 and
// scattered rows, where a general product spends more on copying than on arithmetic.
//
// One loop becomes the vector loop. If a factor is constant along it and the other is reused, the
// nest runs as register tiles of a matrix product; otherwise as a stream of vector operations.
#include <algorithm>
#include <cstdint>

#include "backend/cpu/offsets.hpp"
#include "backend/cpu/primitives.hpp"
#include "backend/cpu/simd.hpp"

namespace driftfit::backend::cpu {
namespace {

constexpr Index kPanel = 3072;  // doubles of the streamed factor that stay in the first cache
constexpr int kTileRows = kWidth == 8 ? 8 : 4;

enum class Form : std::uint8_t {
  kTiles,      // out[m, v] += scalar[m, k] * vector[k, v]
  kScaled,     // out[v] += scalar[k] * vector[k, v]
  kPointwise,  // out[v] += scalar[k, v] * vector[k, v]
  kDot,        // out += scalar[k, v] * vector[k, v]
};

struct Pointers {
  double* out;
  const double* scalar;
  const double* vector;
};

struct Layout {
  Form form = Form::kDot;
  Loop along{1, {}};  // the vector loop
  int scalar = kLeft, vector = kRight;
  bool by_runs = false;
  Offsets batch, rows, depth;
};

struct Tile {
  const Index *out_row, *scalar_row, *scalar_depth, *vector_depth;
  Index depth;
  bool accumulate;
};

// The last vector starts at `last`, and so may overlap the one before it.
template <int W, int Rows, int Vectors>
[[gnu::always_inline]] inline void tile(const Pointers& p, const Tile& t, Index row, Index last) {
  const auto column = [&](int v) { return v == Vectors - 1 ? last : Index{v} * W; };
  Vector<W> total[Rows][Vectors];
  const double* scalar[Rows];
#pragma GCC unroll 8
  for (int m = 0; m < Rows; ++m) {
    scalar[m] = p.scalar + t.scalar_row[row + m];
#pragma GCC unroll 3
    for (int v = 0; v < Vectors; ++v) {
      total[m][v] = t.accumulate ? load<W>(p.out + t.out_row[row + m] + column(v)) : Vector<W>{};
    }
  }
  for (Index k = 0; k < t.depth; ++k) {
    Vector<W> vector[Vectors];
#pragma GCC unroll 3
    for (int v = 0; v < Vectors; ++v) vector[v] = load<W>(p.vector + t.vector_depth[k] + column(v));
#pragma GCC unroll 8
    for (int m = 0; m < Rows; ++m) {
      const double factor = scalar[m][t.scalar_depth[k]];
#pragma GCC unroll 3
      for (int v = 0; v < Vectors; ++v) total[m][v] += factor * vector[v];
    }
  }
#pragma GCC unroll 8
  for (int m = 0; m < Rows; ++m) {
    double* const out = p.out + t.out_row[row + m];
#pragma GCC unroll 3
    for (int v = 0; v < Vectors; ++v) store<W>(out + column(v), total[m][v]);
  }
}

template <int W, int Rows>
[[gnu::noinline]] void tile_strip(Pointers p, const Tile t, Index row, Index width) {
  if (width == W) return tile<W, Rows, 1>(p, t, row, 0);
  while (width > 0) {  // never leaves a single vector, which could not hold the overlap
    const bool three = width > 4 * W || (width > 2 * W && width <= 3 * W);
    const Index taken = std::min<Index>(width, three ? 3 * W : 2 * W);
    three ? tile<W, Rows, 3>(p, t, row, taken - W) : tile<W, Rows, 2>(p, t, row, taken - W);
    p.out += taken;
    p.vector += taken;
    width -= taken;
  }
}

template <int W, int Rows = kTileRows>
void tile_rows(const Pointers& p, const Tile& t, Index row, Index rows, Index width) {
  for (; row + Rows <= rows; row += Rows) tile_strip<W, Rows>(p, t, row, width);
  if constexpr (Rows > 1) {
    if (row < rows) tile_rows<W, Rows == 8 ? 4 : Rows - 1>(p, t, row, rows, width);
  }
}

template <int W>
void tiles(const Pointers& p, Layout& layout, bool accumulate) {
  const Index extent = layout.along.extent, stride = layout.along.stride[layout.vector];
  for (Index k = 0; k < layout.depth.size(); k += Offsets::kBlock) {
    Tile t{layout.rows.at[kOut],           layout.rows.at[layout.scalar],
           layout.depth.at[layout.scalar], layout.depth.at[layout.vector],
           layout.depth.load(k),           accumulate || k > 0};
    const Index panel = extent * t.depth <= kPanel
                            ? extent
                            : std::max<Index>(1, kPanel / (3 * W * t.depth)) * 3 * W;
    const bool pack = stride != 1 || (t.depth > 8 && panel < extent && layout.rows.size() > 16);
    alignas(64) double packed[kPanel + Offsets::kBlock * 4 * W];
    Index packed_depth[Offsets::kBlock];
    for (Index start = 0, width = 0; start < extent; start += width) {
      width = extent - start < panel + W ? extent - start : panel;
      Pointers part{p.out + start, p.scalar, p.vector + start * stride};
      if (pack) {
        for (Index j = 0; j < t.depth; ++j) {
          const double* const from = part.vector + layout.depth.at[layout.vector][j];
          packed_depth[j] = j * width;
          for (Index v = 0; v < width; ++v) packed[j * width + v] = from[v * stride];
        }
        part.vector = packed;
        t.vector_depth = packed_depth;
      }
      for (Index m = 0; m < layout.rows.size(); m += Offsets::kBlock) {
        tile_rows<W>(part, t, 0, layout.rows.load(m), width);
      }
    }
  }
}

// Only with W = 1 may the vector loop have strides other than 1.
template <int W, Form F>
[[gnu::always_inline]] inline void stream(const Pointers& p, const Layout& layout, Index depth,
                                          bool accumulate) {
  const Index *scalar_at = layout.depth.at[layout.scalar],
              *vector_at = layout.depth.at[layout.vector];
  const auto stride = [&](int operand) { return W == 1 ? layout.along.stride[operand] : 1; };
  const auto add_terms = [&](Vector<W> total, Index v) {
    const double* const vector = p.vector + v * stride(layout.vector);
    for (Index k = 0; k < depth; ++k) {
      if constexpr (F == Form::kScaled) {
        total += p.scalar[scalar_at[k]] * load<W>(vector + vector_at[k]);
      } else {
        total += load<W>(p.scalar + scalar_at[k] + v * stride(layout.scalar)) *
                 load<W>(vector + vector_at[k]);
      }
    }
    return total;
  };
  const Index last = layout.along.extent - W;
  if constexpr (F == Form::kDot) {
    static constexpr double kMask[16] = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1};
    Vector<W> total = add_terms(Vector<W>{}, last) * load<W>(kMask + 8 - (W - last % W) % W);
    for (Index v = 0; v < last; v += W) total += add_terms(Vector<W>{}, v);
    *p.out = (accumulate ? *p.out : 0) + sum<W>(total);
  } else {
    const auto result = [&](Index v) {
      return add_terms(accumulate ? load<W>(p.out + v * stride(kOut)) : Vector<W>{}, v);
    };
    const Vector<W> tail = result(last);
    for (Index v = 0; v < last; v += W) store<W>(p.out + v * stride(kOut), result(v));
    store<W>(p.out + last * stride(kOut), tail);
  }
}

template <int W, Form F>
void run(const Contraction<double>& contraction, Layout& layout) {
  const Terms terms = contraction.nest->terms;
  const double* const factor[3] = {nullptr, contraction.left, contraction.right};
  const int scalar = layout.scalar, vector = layout.vector;
  const auto pointers = [&](Index out_at, Index scalar_at, Index vector_at) {
    return Pointers{contraction.out + out_at, factor[scalar] + scalar_at,
                    factor[vector] + vector_at};
  };
  if constexpr (F != Form::kTiles) {
    if (layout.batch.size() == 1 && layout.depth.size() == 1) {  // one vector operation a term
      layout.depth.load(0);
      for (Index r = terms.begin; r < terms.end; ++r) {
        stream<W, F>(
            pointers(terms.offset(kOut, r), terms.offset(scalar, r), terms.offset(vector, r)),
            layout, 1, contraction.accumulate);
      }
      return;
    }
  }
  const Index units = layout.by_runs ? std::ssize(terms.runs) - 1 : terms.end - terms.begin;
  for (Index unit = 0; unit < units; ++unit) {
    const Index term = layout.by_runs ? terms.runs[unit] : terms.begin + unit;
    if (layout.by_runs) {
      (terms.shared == kOut ? layout.depth : layout.rows)
          .set_run(terms, term, terms.runs[unit + 1]);
    }
    Index base[3];
    for (int operand = 0; operand < 3; ++operand) {
      base[operand] = layout.by_runs && operand != terms.shared ? 0 : terms.offset(operand, term);
    }
    const auto at = [&](Index b) {
      const auto& batch = layout.batch.at;
      return pointers(base[kOut] + batch[kOut][b], base[scalar] + batch[scalar][b],
                      base[vector] + batch[vector][b]);
    };
    for (Index start = 0; start < layout.batch.size(); start += Offsets::kBlock) {
      const Index length = layout.batch.load(start);
      if constexpr (F == Form::kTiles) {
        for (Index b = 0; b < length; ++b) tiles<W>(at(b), layout, contraction.accumulate);
      } else {
        for (Index k = 0; k < layout.depth.size(); k += Offsets::kBlock) {
          const Index depth = layout.depth.load(k);
          for (Index b = 0; b < length; ++b)
            stream<W, F>(at(b), layout, depth, contraction.accumulate || k > 0);
        }
      }
    }
  }
}

template <int W = kWidth>
void run_at_width(const Contraction<double>& contraction, Layout& layout, Index most) {
  if constexpr (W > 1) {
    if (most < W) return run_at_width<W / 2>(contraction, layout, most);
  }
  switch (layout.form) {
    case Form::kTiles:
      return run<W, Form::kTiles>(contraction, layout);
    case Form::kScaled:
      return run<W, Form::kScaled>(contraction, layout);
    case Form::kPointwise:
      return run<W, Form::kPointwise>(contraction, layout);
    case Form::kDot:
      return run<W, Form::kDot>(contraction, layout);
  }
}

// Picks the form and returns the vector loop, or null if there are no loops. Tiles are set up for
// 128 multiply-adds or more, and an operand is packed for four uses or more. Both set time alone.
const Loop* choose(const Nest& nest, Layout& layout) {
  const Loop *dense_out = nullptr, *dense_sum = nullptr, *longest = nullptr;
  for (const Loop& loop : nest.loops) {
    if (loop.stride[kOut] == 1) dense_out = &loop;
    if (loop.stride == std::array<Index, 3>{0, 1, 1}) dense_sum = &loop;
    if (longest == nullptr || loop.extent > longest->extent) longest = &loop;
  }
  if (dense_out != nullptr && (dense_out->stride[kLeft] == 0) != (dense_out->stride[kRight] == 0)) {
    if (dense_out->stride[kRight] == 0) std::swap(layout.scalar, layout.vector);
    const Terms& terms = nest.terms;
    const Index mean_run =
        terms.runs.empty() ? 1 : (terms.end - terms.begin) / (std::ssize(terms.runs) - 1);
    Index reuse = 1, depth = 1;
    for (const Loop& loop : nest.loops) {
      if (loop.stride[kOut] == 0)
        depth *= loop.extent;
      else if (loop.stride[layout.vector] == 0)
        reuse *= loop.extent;
    }
    const Index work = reuse * depth * dense_out->extent;
    const bool by_runs = !terms.runs.empty() && terms.shared != layout.scalar &&
                         work * (mean_run - 1) + work / 8 >= 128;
    if (by_runs && terms.shared == layout.vector) reuse *= mean_run;
    const bool dense = dense_out->stride[layout.vector] == 1;
    if (dense || reuse >= 4) {
      layout.by_runs = by_runs;
      layout.form = by_runs || !dense || work >= 128 || (reuse > 1 && depth > 1) ? Form::kTiles
                                                                                 : Form::kScaled;
      return dense_out;
    }
  } else if (dense_out != nullptr && dense_out->stride[kLeft] == 1 &&
             dense_out->stride[kRight] == 1) {
    layout.form = Form::kPointwise;
    return dense_out;
  }
  const Loop* const along = dense_sum != nullptr   ? dense_sum
                            : dense_out != nullptr ? dense_out
                                                   : longest;
  layout.form = along == nullptr || along->stride[kOut] == 0 ? Form::kDot : Form::kPointwise;
  return along;
}

}  // namespace

void contract(const Contraction<double>& contraction) {
  Layout layout;
  const std::vector<Loop>& loops = contraction.nest->loops;
  const Loop* const along = choose(*contraction.nest, layout);
  if (along != nullptr) layout.along = *along;
  for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
    if (&*loop == along) continue;
    const bool reuses = layout.form == Form::kTiles && loop->stride[layout.vector] == 0;
    (loop->stride[kOut] == 0 ? layout.depth : reuses ? layout.rows : layout.batch).add(*loop);
  }
  const auto& stride = layout.along.stride;
  const bool dense = layout.form == Form::kTiles || layout.form == Form::kScaled ||
                     (stride[kOut] <= 1 && stride[kLeft] == 1 && stride[kRight] == 1);
  run_at_width(contraction, layout, dense ? layout.along.extent : 1);
}

}  // namespace driftfit::backend::cpu
