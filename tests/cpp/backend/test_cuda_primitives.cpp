// The CUDA primitives against their definitions, on the device that DRIFTFIT_DEVICE names or else
// in the emulator.
#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <vector>

#include "backend/cuda/launches.hpp"
#include "backend/offload.hpp"
#include "devices.hpp"
#include "random_nest.hpp"

using namespace driftfit;
using namespace driftfit::backend;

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
