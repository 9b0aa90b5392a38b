#include "self_check.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>
#include <numeric>

#include "backend/site.hpp"
#include "driftfit/errors.hpp"
#include "driftfit/selection/scan.hpp"
#include "driftfit/sfs/expectation.hpp"
#include "driftfit/spectral.hpp"
#include "support/text.hpp"

namespace driftfit {
namespace {

constexpr std::array<std::string_view, 3> kNames{"cpu", "cuda", "emulated"};

// A sum that is long enough to be cut into parts.
std::vector<double> long_sum(const Execution& execution) {
  constexpr backend::Index kLength = 1000;
  const backend::Site site(execution.device, execution);
  std::vector<double> numbers(kLength), staged;
  std::iota(numbers.begin(), numbers.end(), 1);
  const auto placed = site.adopt(std::move(numbers));
  const auto total = site.allocate<double>(1);
  const backend::Nest squares{{{kLength, {0, 1, 1}}}, {}};
  site.contract<double>({total.get(), placed.get(), placed.get(), &squares, false}, 1);
  return {*site.read(total.get(), 1, staged)};
}

// Four demes exchange migrants in one large column, and before that two in many small ones.
void add_spectrum(const Execution& execution, Examples& results) {
  using namespace sfs;
  const Quantity rate = Quantity::parameter(0);
  const Demography model{.demes = {{"A", {{0, 9000, 9000}}},
                                   {"B", {{0, 5000, 8000}}, 600, {0}, {1.0}},
                                   {"C", {{0, 7000, 7000}}, 500, {1}, {1.0}},
                                   {"D", {{0, 8000, 8000}}, 400, {0}, {1.0}}},
                         .migrations = {{0, 1, rate}, {1, 2, 1e-5, 300}, {2, 3, 1e-5, 300}},
                         .parameter_count = 1};
  const Cells cells{.sizes = {3, 3, 3, 3}, .derived = {1, 0, 0, 0, 0, 0, 0, 1, 2, 1, 1, 3}};
  const Expectation expectation(model, {{0}, {1}, {2}, {3}}, cells, {.execution = execution});
  const std::array parameters{3e-5};
  const std::vector<double> values = expectation.values(parameters);
  results.emplace_back("spectrum", values);
  results.emplace_back("gradient", expectation.gradient(parameters, values));
  results.emplace_back("Jacobian", expectation.jacobian(parameters));
}

}  // namespace

Examples solve_examples(Device device) {
  const Execution execution{.threads = 1, .device = device};
  Examples results{{"sum", long_sum(execution)}};
  add_spectrum(execution, results);

  selection::ScanDesign design;
  design.times = {{60, 20, 0}};
  design.typical_sizes = {10, 10, 10};
  design.ne = 200;
  design.s_max = 0.1;
  const std::array sizes{10, 10, 10, -1, 8, 12}, derived{2, 5, 7, 0, 1, 3};
  results.emplace_back("scan",
                       selection::Scanner(design).neutral_logliks({sizes, derived}, execution));
  results.emplace_back("exponential", spectral::expm({{1, 2, 0}, {0, 3, 4}}, std::array{0.1, 0.5},
                                                     spectral::Method::kAuto, execution));
  return results;
}

void compare_with_cpu(Device device) {
  const Examples found = solve_examples(device), expected = solve_examples(Device::kCpu);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const auto& [name, values] = expected[i];
    const auto magnitude = [](double value) { return std::abs(value); };
    const double allowed = 1e-9 * std::abs(std::ranges::max(values, {}, magnitude));
    const auto close = [&](double a, double b) { return std::abs(a - b) <= allowed; };
    require<DeviceError>(std::ranges::equal(values, found[i].second, close), "the GPU's ", name,
                         " of a small test problem differs from the CPU's, so it will not be used");
  }
}

Device device_named(std::string_view name) {
  const auto* const found = std::ranges::find(kNames, name);
  require<InputError>(found != kNames.end(), "device is '", name, "', but must be cpu or cuda");
  return static_cast<Device>(found - kNames.begin());
}

void check_device(Device device) {
  if (device == Device::kCpu) return;
  enum class State : std::uint8_t { kUnchecked, kChecking, kSound };
  static std::recursive_mutex mutex;  // the check's own problems come back here
  static std::array<State, kNames.size()> states{};
  const std::scoped_lock lock(mutex);
  State& state = states.at(static_cast<std::size_t>(device));
  if (state != State::kUnchecked) return;
  state = State::kChecking;
  try {
    compare_with_cpu(device);
  } catch (...) {
    state = State::kUnchecked;
    throw;
  }
  state = State::kSound;
}

}  // namespace driftfit
