// Writes operations in the manner of einsum: axes with one label are matched, and labels that the
// result lacks are summed over. Matched axes run over the shortest of their extents, and an axis
// that is left out of a tensor stays at index 0.
#pragma once

#include <vector>

#include "sfs/program.hpp"

namespace driftfit::sfs {

/// A branch's index labels its modes. These labels name the other axes.
enum Label : std::int8_t { kRow = -2, kNode = -3, kMode = -4, kColumn = -5 };

struct Axis {
  int label;
  Index extent, step = 0;
};

struct Tensor {
  Operand at;
  std::vector<Axis> axes;

  [[nodiscard]] const Axis* find(int label) const;
  [[nodiscard]] Index size() const;
  [[nodiscard]] Tensor renamed(int from, int to) const;
  [[nodiscard]] Tensor without(int label) const;
  [[nodiscard]] Tensor truncated(int label, Index extent) const;

  /// With only its rows and the axes that `other` has.
  [[nodiscard]] Tensor edge(const Tensor& other) const;
};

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
  Tensor product(std::vector<Axis> axes, const Tensor& left, const Tensor& right,
                 const backend::Terms* terms = nullptr);

  /// Multiplies by a matrix. Of the axes that the two share, `kept` stays and the others are summed
  /// over; the matrix's remaining axes are placed where the kernels run best.
  Tensor apply(const Tensor& matrix, const Tensor& tensor, int kept = kRow);

  void transport(const Tensor& out, const Tensor& in, const Tensor& rates, Transport transport);

 private:
  void append(const Tensor& out, const Tensor& left, const Tensor& right, backend::Nest nest);

  Tensor result_, one_;
};

}  // namespace driftfit::sfs
