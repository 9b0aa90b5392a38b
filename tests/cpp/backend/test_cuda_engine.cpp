// Whole evaluations on the CUDA tier, and what happens when its device misbehaves.
#include <boost/test/unit_test.hpp>
#include <set>
#include <string>

#include "backend/cuda/workspace.hpp"
#include "device_check.hpp"
#include "devices.hpp"
#include "driftfit/errors.hpp"
#include "driftfit/sfs/expectation.hpp"

namespace {

using namespace driftfit;
using namespace driftfit::backend::cuda;
using namespace driftfit::sfs;
using Numbers = std::vector<double>;

// A rate of 1e-2 is strong enough to need BiCGStab.
std::vector<Numbers> solve(Device device, double rate) {
  const Quantity size = Quantity::parameter(0), flow = Quantity::parameter(1);
  const Demography model{.demes = {{"A", {{0, 900, 900}}},
                                   {"B", {{0, 400, size}}, 700, {0}, {1.0}},
                                   {"C", {{50, 300, 300}}, 2000, {0}, {1.0}}},
                         .pulses = {{{2}, 1, 800.0 / 3, {0.2}}},
                         .migrations = {{0, 1, flow}, {1, 0, flow, 400}},
                         .parameter_count = 2};
  const Cells cells{.sizes = {3, 2, 2}, .derived = {1, 0, 0, 0, 1, 0, 0, 0, 1, 2, 1, 1, 3, 2, 0}};
  const Expectation expectation(model, {{0}, {1}, {2}}, cells,
                                {.execution = {.threads = 1, .device = device}});
  const Numbers at{1500, rate}, values = expectation.values(at);
  return {values, expectation.gradient(at, values), expectation.jacobian(at)};
}

/// While it lives, the emulated device is made of these queues.
template <class Replacement, auto... Arguments>
struct Replaced {
  Replaced() { use<Replacement>(Arguments...); }
  Replaced(const Replaced&) = delete;
  Replaced& operator=(const Replaced&) = delete;
  ~Replaced() { use<EmulatedQueue>(); }  // NOLINT(bugprone-exception-escape)

  template <class Made>
  static void use(auto... arguments) {
    Workspace::use_queues(Device::kEmulated, [=] { return std::make_unique<Made>(arguments...); });
  }
};

auto says(const std::string& part) {
  return [=](const Error& error) { return std::string(error.what()).find(part) != part.npos; };
}

struct Watched : EmulatedQueue {
  static inline std::set<std::size_t> kernels, joined;
  static inline bool several_columns = false;

  void launch(const Kernel& kernel, LaunchShape shape) override {
    (shape.joined ? joined : kernels).insert(kernel.index());
    several_columns |= std::holds_alternative<MigrationKernel<true>>(kernel) && shape.groups() > 1;
    EmulatedQueue::launch(kernel, shape);
  }
};

struct Inexact : EmulatedQueue {
  void download(void* to, const void* from, std::size_t bytes) override {
    EmulatedQueue::download(to, from, bytes);
    if (bytes == sizeof(double)) *static_cast<double*>(to) *= 1 + 1e-8;
  }
};

struct Small : EmulatedQueue {
  void* allocate(std::size_t bytes) override {
    return bytes > 100'000 ? nullptr : EmulatedQueue::allocate(bytes);
  }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(cuda_engine)

BOOST_AUTO_TEST_CASE(values_and_derivatives_match_the_cpu) {
  for (const double rate : {2e-4, 1e-2}) {
    const auto found = solve(tested_device(), rate), expected = solve(Device::kCpu, rate);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      BOOST_TEST(relative_difference(found[i], expected[i]) < 1e-10);
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(emulated_device)

// A race between two threads of a phase would show as a difference.
BOOST_AUTO_TEST_CASE(the_order_of_threads_changes_no_bit) {
  const auto backwards = solve(Device::kEmulated, 1e-2);
  const auto examples = solve_examples(Device::kEmulated);
  const Replaced<EmulatedQueue, false> forwards;
  BOOST_TEST((solve(Device::kEmulated, 1e-2) == backwards));
  BOOST_TEST((solve_examples(Device::kEmulated) == examples));
}

BOOST_AUTO_TEST_CASE(the_self_check_launches_every_kernel_in_every_way) {
  check_device(Device::kEmulated);
  const Replaced<Watched> watched;
  solve_examples(Device::kEmulated);
  BOOST_TEST(Watched::kernels.size() == std::variant_size_v<Kernel>);
  BOOST_TEST(Watched::joined.size() == 2);
  BOOST_TEST(Watched::several_columns);
}

BOOST_AUTO_TEST_CASE(the_self_check_refuses_an_inexact_device) {
  check_device(Device::kEmulated);
  const Replaced<Inexact> inexact;
  BOOST_CHECK_EXCEPTION(compare_with_cpu(Device::kEmulated), DeviceError, says("differs"));
}

BOOST_AUTO_TEST_CASE(a_full_device_is_named) {
  const Replaced<Small> small;
  BOOST_CHECK_EXCEPTION(solve(Device::kEmulated, 2e-4), DeviceError, says("too little memory"));
}

BOOST_AUTO_TEST_SUITE_END()
