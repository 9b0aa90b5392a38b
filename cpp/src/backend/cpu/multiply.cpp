#include <Eigen/Core>

#include "backend/cpu/primitives.hpp"

namespace driftfit::backend::cpu {
namespace {

template <int Order>
using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Order>;
using Stride = Eigen::OuterStride<>;

template <class Use>
void with_map(Strided<const double> matrix, Index rows, Index columns, const Use& use) {
  if (matrix.column_stride == 1) {
    use(Eigen::Map<const Matrix<Eigen::RowMajor>, 0, Stride>(matrix.data, rows, columns,
                                                             Stride(matrix.row_stride)));
  } else {
    use(Eigen::Map<const Matrix<Eigen::ColMajor>, 0, Stride>(matrix.data, rows, columns,
                                                             Stride(matrix.column_stride)));
  }
}

}  // namespace

void multiply(const MatrixProduct& product) {
  Eigen::Map<Matrix<Eigen::RowMajor>, 0, Stride> out(
      product.out.data, product.rows, product.columns, Stride(product.out.row_stride));
  if (!product.accumulate) out.setZero();
  with_map(product.left, product.rows, product.depth, [&](const auto& left) {
    with_map(product.right, product.depth, product.columns,
             [&](const auto& right) { out.noalias() += left * right; });
  });
}

}  // namespace driftfit::backend::cpu
