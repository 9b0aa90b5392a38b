// The likelihood of allele counts through time, and the exponential of a birth-death generator.
#include <cstdio>
#include <driftfit/selection/likelihood.hpp>
#include <driftfit/spectral.hpp>
#include <exception>
#include <vector>

using namespace driftfit;

int main() try {
  // Generations ago, chromosomes sampled, derived alleles among them.
  const selection::Replicate counts{{100, 20, 2}, {50, 20, 7}, {0, 30, 19}};
  const selection::Likelihood likelihood({counts});
  const auto [loglik, gradient] = likelihood.value_and_gradient({.ne = 500, .s = {0.02}});
  std::printf("loglik %.17g\ngradient %.17g %.17g\n", loglik, gradient.ne, gradient.s[0]);

  const spectral::Generator generator{.birth = {1, 2, 0}, .death = {0, 3, 4}};
  const std::vector<double> matrix = spectral::expm(generator, std::vector{0.5});
  std::printf("first_row %.17g %.17g %.17g\n", matrix[0], matrix[1], matrix[2]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
