#include "selection/band.hpp"

#include <algorithm>
#include <cmath>

#include "backend/kernels.hpp"

namespace driftfit::selection {

Band::Band(Index size, Index reach) : size_(size) {
  for (Index row = 0; row < size; row += kStripRows) {
    const Index rows = std::min(kStripRows, size - row);
    const Index first = std::max<Index>(0, row - reach), end = std::min(size, row + rows + reach);
    strips_.push_back({row, rows, first, end, std::vector<double>(rows * (end - first))});
  }
}

double& Band::at(Index row, Index column) {
  return strips_[row / kStripRows].column(column)[row % kStripRows];
}

std::pair<Index, Index> Band::Strip::extent(Index offset, Index count, double negligible) const {
  const auto matters = [&](Index j) {
    return std::any_of(column(j) + offset, column(j) + offset + count,
                       [negligible](double value) { return !(std::abs(value) < negligible); });
  };
  Index low = first, high = end;  // the diagonal always stays
  while (low < row + offset && !matters(low)) ++low;
  while (high > row + offset + count && !matters(high - 1)) --high;
  return {low, high};
}

Band Band::times(const Band& right, double negligible) const {
  Band product;
  product.size_ = size_;
  std::vector<double> sums;
  for (const Strip& own : strips_) {
    const auto begin = right.strips_.begin() + own.first / kStripRows;
    const auto end = right.strips_.begin() + (own.end - 1) / kStripRows + 1;
    Strip out{own.row, own.rows, size_, 0, std::move(sums)};
    for (auto other = begin; other != end; ++other) {
      out.first = std::min(out.first, other->first);
      out.end = std::max(out.end, other->end);
    }
    out.values.assign(out.rows * (out.end - out.first), 0.0);
    for (auto other = begin; other != end; ++other) {
      const Index from = std::max(own.first, other->row);
      const Index to = std::min(own.end, other->row + other->rows);
      // Column-major strips, so this is the product's transpose.
      backend::kernels().multiply(
          {.rows = other->end - other->first,
           .columns = own.rows,
           .depth = to - from,
           .left = {other->values.data() + (from - other->row), other->rows},
           .right = {own.column(from), own.rows},
           .out = {out.column(other->first), own.rows},
           .accumulate = true});
    }
    const auto [low, high] = out.extent(0, out.rows, negligible);
    product.strips_.push_back({out.row, out.rows, low, high, {out.column(low), out.column(high)}});
    sums = std::move(out.values);
  }
  return product;
}

void Band::scale_and_add_identity(double factor) {
  for (Strip& strip : strips_) {
    for (double& value : strip.values) value *= factor;
  }
  for (Index i = 0; i < size_; ++i) at(i, i) += 1;
}

double Band::norm() const {
  double largest = 0;
  for (const Strip& strip : strips_) {
    for (Index i = 0; i < strip.rows; ++i) {
      double sum = 0;
      for (Index j = strip.first; j < strip.end; ++j) sum += std::abs(strip.column(j)[i]);
      largest = std::max(largest, sum);
    }
  }
  return largest;
}

Band Band::exponential(double negligible) const {
  const double whole_norm = norm();
  const int squarings = std::max(0.0, std::ceil(std::log2(whole_norm)));
  const double step_norm = std::ldexp(whole_norm, -squarings);
  const double early_negligible = std::ldexp(negligible, -squarings);
  int degree = 1;
  for (double term = step_norm; term > std::max(early_negligible, 1e-17);) {
    term *= step_norm / ++degree;
  }

  Band result(size_, 0);
  result.scale_and_add_identity(0);
  for (int k = degree; k > 0; --k) {
    result = times(result, negligible);
    result.scale_and_add_identity(std::ldexp(1.0 / k, -squarings));
  }
  for (int left = squarings - 1; left >= 0; --left) {
    result = result.times(result, std::ldexp(negligible, -left));
  }
  return result;
}

Panels::Panels(const Band& band, double negligible) {
  constexpr Index kRows = backend::PanelMatrix::kPanelRows;
  for (const Band::Strip& strip : band.strips_) {
    for (Index offset = 0; offset < strip.rows; offset += kRows) {
      const auto [low, high] = strip.extent(offset, kRows, negligible);
      for (Index j = low; j < high; ++j) {
        values_.insert(values_.end(), strip.column(j) + offset, strip.column(j) + offset + kRows);
      }
      first_.push_back(low);
      offset_.push_back(offset_.back() + (high - low));
    }
  }
  values_.shrink_to_fit();
}

}  // namespace driftfit::selection
