#include <Eigen/Core>

#include "backend/cpu/primitives.hpp"

namespace driftfit::backend::cpu {

double weighted_logs(const double* weights, const double* values, Index count) {
  // Blocks of a fixed size keep the order of the sum independent of where the arrays lie.
  constexpr Index kBlock = 64;
  using Block = Eigen::Array<double, kBlock, 1>;
  Block total = Block::Zero();
  Index done = 0;
  for (; done + kBlock <= count; done += kBlock)
    total += Block::Map(weights + done) * Block::Map(values + done).log();
  for (Index i = done; i < count; ++i) total[i - done] += weights[i] * std::log(values[i]);
  return total.sum();
}

}  // namespace driftfit::backend::cpu
