#include "device_check.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>
#include <numeric>

#include "backend/context.hpp"
#include "backend/offload.hpp"
#include "driftfit/errors.hpp"
#include "sfs/neutral/neutral_spectrum.hpp"
#include "support/text.hpp"

namespace driftfit {
namespace {

constexpr std::array<std::string_view, 3> kNames{"cpu", "cuda", "emulated"};

// A sum that is long enough to be cut into parts.
std::vector<double> long_sum(const Execution& execution) {
  constexpr Index kLength = 1000;
  const backend::Context context(execution.device, execution);
  std::vector<double> numbers(kLength), staged;
  std::iota(numbers.begin(), numbers.end(), 1);
  const auto placed = context.adopt(std::move(numbers));
  const auto total = context.allocate<double>(1);
  const backend::Nest squares{{{kLength, {0, 1, 1}}}, {}};
  context.contract<double>({total.get(), placed.get(), placed.get(), &squares, false}, 1);
  return {*context.read(total.get(), 1, staged)};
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
  Rows positions;
  const auto spectrum =
      neutral_spectrum(model, {{0}, {1}, {2}, {3}},
                       std::make_shared<TrueCells>(cells, std::vector<Emission>(4), positions),
                       {.execution = execution});
  const auto solution = spectrum->solve(std::array{3e-5}, {1e-11, 1e-11}, true);
  results.emplace_back("spectrum", solution->values());
  results.emplace_back("gradient", solution->gradient(solution->values()));
  results.emplace_back("Jacobian", solution->jacobian());
}

// Two loci, through one dense transition matrix of one panel.
std::vector<double> short_chain(Device device) {
  constexpr Index kStates = backend::PanelMatrix::kPanelRows;
  std::vector<double> numbers(kStates * kStates), logliks(2);
  std::iota(numbers.begin(), numbers.end(), 1);
  const Rows first{0}, offsets{0, kStates}, emitted{0, 1, 3, 2}, last{1, 1};
  const backend::PanelMatrix matrix{numbers.data(), first.data(), offsets.data()};
  backend::chain_logliks(device, {kStates, 2, 2, &matrix, numbers.data(), emitted.data(),
                                  last.data(), numbers.data(), logliks.data()});
  return logliks;
}

}  // namespace

Examples solve_examples(Device device) {
  const Execution execution{.threads = 1, .device = device};
  Examples results{{"sum", long_sum(execution)}, {"scan", short_chain(device)}};
  add_spectrum(execution, results);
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
  static std::mutex mutex;
  static std::array<bool, kNames.size()> sound{};
  const std::scoped_lock lock(mutex);
  bool& checked = sound.at(static_cast<std::size_t>(device));
  if (!checked) compare_with_cpu(device);
  checked = true;
}

}  // namespace driftfit
