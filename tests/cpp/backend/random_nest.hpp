#pragma once

#include <algorithm>
#include <random>
#include <vector>

#include "backend/contraction.hpp"

namespace driftfit::backend {

using Numbers = std::vector<double>;
using Rows = std::vector<std::int32_t>;

class Random {
 public:
  int below(Index end) { return static_cast<int>(engine_() % end); }

  Numbers numbers(Index count, double least = -1) {
    Numbers drawn(count);
    for (double& x : drawn) x = std::uniform_real_distribution<>(least, 1)(engine_);
    return drawn;
  }

  Rows rows(Index count, Index end) {
    Rows drawn(count);
    for (auto& row : drawn) row = below(end);
    return drawn;
  }

 private:
  std::mt19937 engine_{7};
};

// Each operand has some of the loops, in its own order, and its rows in one of three ways.
struct RandomNest {
  Nest nest;
  std::array<Index, 3> sizes{1, 1, 1};
  std::array<Rows, 3> tables;

  explicit RandomNest(Random& random, int longest = 5) {
    for (int i = random.below(5); i > 0; --i)
      nest.loops.push_back({2 + random.below(longest - 1), {}});
    nest.terms.begin = random.below(3);
    nest.terms.end = nest.terms.begin + 1 + random.below(random.below(4) == 0 ? 150 : 6);
    for (const int operand : {kOut, kLeft, kRight}) {
      std::ranges::rotate(nest.loops, nest.loops.begin() + random.below(nest.loops.size() + 1));
      for (Loop& loop : nest.loops) {
        if (random.below(3) == 0) continue;
        loop.stride.at(operand) = sizes.at(operand);
        sizes.at(operand) *= loop.extent;
      }
      const int way = random.below(3);
      if (way == 0) continue;
      const Index rows = way == 1 ? nest.terms.end : 1 + random.below(nest.terms.end);
      tables.at(operand) = random.rows(nest.terms.end, rows);
      if (way == 2) nest.terms.row.at(operand) = tables.at(operand).data();
      nest.terms.stride.at(operand) = sizes.at(operand);
      sizes.at(operand) *= rows;
    }
  }
};

}  // namespace driftfit::backend
