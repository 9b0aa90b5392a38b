// One migration event among demes of one size, in a ring, and its schedule.
#pragma once

#include "migration/schedule.hpp"

namespace driftfit::sfs {

struct Islands {
  static constexpr double kSize = 1000;

  Demography demography;
  std::vector<Sample> samples;
  Event event;
  Lineages lineages;  ///< at the ancient end
  Schedule schedule;

  /// Each deme starts with the envelope `start`. Lineages move to the next deme at `rate`.
  Islands(int demes, const Envelope& start, double span, double rate)
      : demography{{{"root", {{span, kSize, kSize}}}}}, lineages{{}, Envelope(start.limit()), {}} {
    for (int i = 1; i <= demes; ++i) {
      demography.demes.push_back({"island", {{0, kSize, kSize}}, span, {0}, {1.0}});
      demography.migrations.push_back({i % demes + 1, i, rate});
      samples.push_back({i});
      lineages.envelopes.push_back(start);
      lineages.degree = lineages.degree.times(start);
      lineages.means.push_back(start.modes() - 1);
    }
    event = Timeline(demography, samples, {}).events[demes];
    schedule = make_schedule(event, {}, lineages);
  }
  Islands(const Islands&) = delete;  // its event points into its demography
  Islands& operator=(const Islands&) = delete;
};

}  // namespace driftfit::sfs
