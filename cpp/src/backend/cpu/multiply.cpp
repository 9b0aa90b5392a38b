#include <Eigen/Core>

#include "backend/cpu/primitives.hpp"

namespace driftfit::backend::cpu {
namespace {

template <int Order>
using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Order>;
using Step = Eigen::OuterStride<>;

template <class Use>
void with_map(Strided<const double> matrix, Index rows, Index columns, const Use& use) {
  if (matrix.column_step == 1) {
    use(Eigen::Map<const Matrix<Eigen::RowMajor>, 0, Step>(matrix.data, rows, columns,
                                                           Step(matrix.row_step)));
  } else {
    use(Eigen::Map<const Matrix<Eigen::ColMajor>, 0, Step>(matrix.data, rows, columns,
                                                           Step(matrix.column_step)));
  }
}

}  // namespace

void multiply(const Product<double>& product) {
  Eigen::Map<Matrix<Eigen::RowMajor>, 0, Step> out(product.out.data, product.rows, product.columns,
                                                   Step(product.out.row_step));
  if (!product.accumulate) out.setZero();
  with_map(product.left, product.rows, product.depth, [&](const auto& left) {
    with_map(product.right, product.depth, product.columns,
             [&](const auto& right) { out.noalias() += left * right; });
  });
}

}  // namespace driftfit::backend::cpu
