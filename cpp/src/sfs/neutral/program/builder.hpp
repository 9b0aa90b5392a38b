// Writes operations in the manner of einsum: axes with one label are matched, and labels that the
// result lacks are summed over. Matched axes run over the shortest of their extents, and an axis
// that is left out of a tensor stays at index 0.
#pragma once

#include <vector>

#include "sfs/neutral/program/program.hpp"

namespace driftfit::sfs {

/// A network's labels are not negative. These name the other axes; spare labels count downwards.
inline constexpr int kRow = -2, kFirstSpare = -3;

using Labels = std::vector<int>;

struct Axis {
  int label;
  Index extent, stride = 0;
};

struct Tensor {
  Operand at;
  std::vector<Axis> axes;

  [[nodiscard]] const Axis* find(int label) const;

  [[nodiscard]] Tensor without(int label) const;
  [[nodiscard]] Tensor truncated(int label, Index extent) const;
};

/// The same axes, with those named in `tail` last and in its order.
std::vector<Axis> ending_in(std::vector<Axis> axes, const Labels& tail);

class Builder {
 public:
  Program program;
  int event = 0;  ///< that the next operations serve

  explicit Builder(Index cells);

  /// A dense tensor, with its last axis contiguous.
  Tensor allocate(std::vector<Axis> axes);
  Tensor table(const Table& table, std::vector<Axis> axes, std::vector<int> parameters = {});
  [[nodiscard]] const Tensor& one() const { return one_; }
  [[nodiscard]] const Tensor& result() const { return result_; }

  /// out += left * right. With `terms`, the rows of the three are matched by its tables.
  void add(const Tensor& out, const Tensor& left, const Tensor& right,
           const backend::Terms* terms = nullptr);
  Tensor product(std::vector<Axis> axes, const Tensor& left, const Tensor& right);

  /// The tensor, or if need be a copy, with the labels in `tail` as its last axes.
  Tensor arranged(const Tensor& tensor, const Labels& tail);

  void add_migration(const Tensor& out, const Tensor& in, const Tensor& rates,
                     MigrationLayout migration);

 private:
  void append(const Tensor& out, const Tensor& left, const Tensor& right, backend::Nest nest);

  Tensor result_, one_;
};

}  // namespace driftfit::sfs
