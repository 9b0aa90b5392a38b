// The CUDA primitives against their definitions, on the device that DRIFTFIT_DEVICE names or else
// in the emulator.
#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <random>
#include <vector>

#include "backend/cuda/launches.hpp"
#include "backend/placement.hpp"
#include "devices.hpp"

namespace {

using namespace driftfit;
using namespace driftfit::backend;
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

  explicit RandomNest(Random& random) {
    for (int i = random.below(5); i > 0; --i) nest.loops.push_back({2 + random.below(4), {}});
    nest.terms.begin = random.below(3);
    nest.terms.end = nest.terms.begin + 1 + random.below(random.below(4) == 0 ? 150 : 6);
    for (const int operand : {kOut, kLeft, kRight}) {
      std::ranges::rotate(nest.loops, nest.loops.begin() + random.below(nest.loops.size() + 1));
      for (Loop& loop : nest.loops) {
        if (random.below(3) == 0) continue;
        loop.step.at(operand) = sizes.at(operand);
        sizes.at(operand) *= loop.extent;
      }
      const int way = random.below(3);
      if (way == 0) continue;
      const Index rows = way == 1 ? nest.terms.end : 1 + random.below(nest.terms.end);
      tables.at(operand) = random.rows(nest.terms.end, rows);
      if (way == 2) nest.terms.row.at(operand) = tables.at(operand).data();
      nest.terms.step.at(operand) = sizes.at(operand);
      sizes.at(operand) *= rows;
    }
  }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(cuda_primitives)

BOOST_AUTO_TEST_CASE(contraction_follows_its_definition) {
  Random random;
  for (int trial = 0; trial < 300; ++trial) {
    const RandomNest made(random);
    const bool accumulate = !made.nest.fills(made.sizes[kOut]);
    const Numbers left = random.numbers(made.sizes[kLeft]);
    const Numbers right = random.numbers(made.sizes[kRight]);
    Numbers expected = random.numbers(made.sizes[kOut]), found(expected.size());

    const auto workspace = cuda::Workspace::borrow(tested_device());
    const auto out = workspace->copy_of<double>(expected);
    const auto a = workspace->copy_of<double>(left), b = workspace->copy_of<double>(right);
    cuda::contract(*workspace, {out.get(), a.get(), b.get(), &made.nest, accumulate});
    workspace->download<double>(found, out.get());
    contract_plainly<double>({expected.data(), left.data(), right.data(), &made.nest, accumulate});
    BOOST_TEST_REQUIRE(relative_difference(found, expected) < 1e-12, "trial " << trial);
  }
}

BOOST_AUTO_TEST_CASE(a_table_that_changes_in_place_is_sent_again) {
  Rows table{1, 2, 3};
  for (const int last : {3, 9}) {
    table.back() = last;
    const auto workspace = cuda::Workspace::borrow(tested_device());
    Rows found(table.size());
    workspace->download<std::int32_t>(found, workspace->resident<std::int32_t>(table));
    BOOST_TEST(found == table);
  }
}

BOOST_AUTO_TEST_CASE(chains_match_the_cpu_through_underflow) {
  constexpr Index kStates = 12, kSteps = 9, kLoci = 150, kOutcomes = 5;
  Random random;
  const Rows first{0, 2, 7}, offset{0, 6, 15, 20};
  const Numbers values = random.numbers(PanelMatrix::kPanelRows * offset.back(), 0);
  const std::vector<PanelMatrix> transitions(kSteps - 1,
                                             {values.data(), first.data(), offset.data()});
  Numbers emissions = random.numbers(kOutcomes * kStates, 0), expected(kLoci), found(kLoci);
  for (Index i = 0; i < 3 * kStates; ++i) emissions[i] *= 1e-70;
  const Rows rows = random.rows(kLoci * kSteps, kOutcomes), last_step = random.rows(kLoci, kSteps);
  const Numbers weights = random.numbers(kStates, 0);
  ChainBatch batch{
      kStates,     kSteps,           kLoci,          transitions.data(), emissions.data(),
      rows.data(), last_step.data(), weights.data(), expected.data()};
  kernels().selection.chain_logliks(batch);
  batch.logliks = found.data();
  chain_logliks(tested_device(), batch);
  BOOST_TEST(std::ranges::min(expected) < -750);
  BOOST_TEST(relative_difference(found, expected) < 1e-14);
}

BOOST_AUTO_TEST_CASE(spectral_products_match_the_cpu) {
  constexpr Index kStates = 13, kModes = 11, kTimes = 3;
  Random random;
  const Numbers left = random.numbers(kStates * kModes), right = random.numbers(kModes * kStates);
  const Numbers factors = random.numbers(kTimes * kModes);
  Numbers expected(kTimes * kStates * kStates), found(expected.size());
  SpectralBatch batch{kStates,      kModes,         kTimes,         left.data(),
                      right.data(), factors.data(), expected.data()};
  kernels().selection.spectral_products(batch);
  batch.out = found.data();
  spectral_products(tested_device(), batch);
  BOOST_TEST(relative_difference(found, expected) < 1e-14);
}

BOOST_AUTO_TEST_SUITE_END()
