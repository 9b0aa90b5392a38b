// The expected SFS of two demes that split and then exchange migrants, and a likelihood.
#include <cstdio>
#include <driftfit/sfs/expectation.hpp>
#include <driftfit/sfs/likelihood.hpp>
#include <exception>
#include <vector>

namespace {

using namespace driftfit::sfs;

void print(const char* name, const std::vector<double>& values) {
  std::printf("%s", name);
  for (const double value : values) std::printf(" %.17g", value);
  std::printf("\n");
}

Demography split_with_migration() {
  const Quantity split_time = Quantity::parameter(0), rate = Quantity::parameter(1);
  Demography model{.parameter_count = 2};
  model.demes = {
      // The name, the epochs as {end time, start size, end size}, the start, and the ancestry.
      {"ANC", {{split_time, 5000, 5000}}},
      {"A", {{0, 8000, 8000}}, split_time, {0}, {1.0}},
      {"B", {{0, 1000, 4000}}, split_time, {0}, {1.0}},
  };
  model.migrations = {{.source = 1, .dest = 2, .rate = rate}};
  return model;
}

}  // namespace

int main() try {
  const std::vector<Sample> samples{{.deme = 1}, {.deme = 2}};
  const Cells cells{.sizes = {6, 4}, .derived = {1, 0, 0, 1, 2, 2}};
  const std::vector<double> parameters{2000, 1e-4};

  const Expectation expectation(split_with_migration(), samples, cells);
  print("branch_lengths", expectation.values(parameters));
  print("jacobian", expectation.jacobian(parameters));

  const Likelihood likelihood(split_with_migration(), samples, {cells, {120, 45, 7}});
  const Evaluation result = likelihood.evaluate(parameters, Derivatives::kGradient);
  print("loglik", {result.loglik});
  print("gradient", result.gradient);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
