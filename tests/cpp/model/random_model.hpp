// Seeded random models. Times come from a short list, so that they often tie.
#pragma once

#include <cmath>
#include <random>
#include <string>

#include "driftfit/sfs/cells.hpp"
#include "model/validate.hpp"

namespace driftfit::sfs {

/// Every cell of a spectrum, with the last axis running fastest.
inline Cells dense_cells(const std::vector<std::int32_t>& sizes) {
  Cells cells{sizes, {}};
  int count = 1;
  for (const int size : sizes) count *= size + 1;
  for (int cell = 0; cell < count; ++cell) {
    int stride = count;
    for (const int size : sizes) cells.derived.push_back(cell / (stride /= size + 1) % (size + 1));
  }
  return cells;
}

struct RandomModel {
  Demography demography;
  std::vector<Sample> samples;
  std::vector<std::int32_t> sizes;

  RandomModel(int seed, bool migration) {
    std::mt19937 random(seed);
    const auto below = [&](int count) { return static_cast<int>(random() % count); };
    const auto size = [&] { return 300 * std::pow(1.5, below(10)); };
    const auto share = [&] { return (1 + below(9)) / 21.0; };
    const int count = 2 + below(3);
    const auto other_than = [&](int deme) { return (deme + 1 + below(count - 1)) % count; };
    for (int i = 0; i < count; ++i) {  // each starts after those before it, and lives on
      const double first = size();
      const auto function = below(2) == 0 ? SizeFunction::kLinear : SizeFunction::kExponential;
      Deme deme{std::string(1, static_cast<char>('A' + i)),
                {{100.0 * (1 + below(3)), first, first}, {0, size(), size(), function}}};
      if (i > 0) deme = {deme.name, deme.epochs, 400.0 * (count - i), {below(i)}, {1.0}};
      if (i > 1 && below(2) == 0) {
        const double part = share();
        deme.ancestors.push_back((deme.ancestors[0] + 1) % i);
        deme.proportions = {part, 1 - part};
      }
      demography.demes.push_back(deme);
    }
    for (int left = below(3); left > 0; --left) {
      const int dest = below(count);
      demography.pulses.push_back({{other_than(dest)}, dest, 100.0 * (1 + below(3)), {share()}});
    }
    for (int left = migration ? 1 + below(3) : 0; left > 0; --left) {
      const int dest = below(count);
      demography.migrations.push_back({other_than(dest), dest, share() * 1e-3});
      if (below(2) == 0) demography.migrations.back().end_time = 100.0 * below(3);
      if (below(2) == 0) demography.migrations.back().start_time = 300;
    }
    for (int left = 1 + below(3); left > 0; --left) {
      samples.push_back({below(count), below(3) == 0 ? 100.0 * below(4) : 0});
      sizes.push_back(2 + below(2));
    }
    check_structure(demography, samples);
    check_values(demography, samples, {});
  }
};

}  // namespace driftfit::sfs
