#include <algorithm>
#include <cmath>

#include "driftfit/errors.hpp"
#include "selection/chain.hpp"
#include "selection/history.hpp"
#include "support/text.hpp"

namespace driftfit::selection {
namespace {

constexpr int kStepsPerStretch = 16;  // bounds the adjoint's memory and the vector's decay
constexpr double kMostSteps = 2e6;

/// The approximant shrinks the stiffest modes only fifty-fold a step, and the condition of still
/// segregating is a jump at each end of the grid, which is full of them.
constexpr int kStepsAfterJump = 6;

/// Removes the leading samples that are at least `time` old, and returns them.
std::span<const Sample> take_from(std::span<const Sample>& samples, double time) {
  const auto end = std::find_if(samples.begin(), samples.end(),
                                [time](const Sample& sample) { return sample.time < time; });
  const auto taken = samples.first(end - samples.begin());
  samples = samples.subspan(taken.size());
  return taken;
}

}  // namespace

Timeline make_timeline(std::span<const Sample> samples, const Parameters& parameters,
                       const Options& options, int refinement) {
  double time = parameters.age.value_or(samples.front().time);
  const double one_copy = 0.5 / (parameters.ne * size_at(options.sizes, time).value);
  Timeline timeline{one_copy, parameters.start, {}, {}, parameters.age && options.conditioned};
  if (parameters.age) {
    take_from(samples, std::nextafter(time, HUGE_VAL));
    timeline.start = one_copy;
  }
  timeline.first_samples = take_from(samples, time);

  const auto& changes = options.s_changes;
  double chromosomes = 1, total_steps = 0;
  for (const Sample& sample : samples) chromosomes += sample.size;
  while (!samples.empty()) {
    const std::size_t period =
        std::count_if(changes.begin(), changes.end(), [time](double t) { return t >= time; });
    double end = samples.front().time;
    if (period < changes.size()) end = std::max(end, changes[period]);
    const double speed = selection_speed(parameters.s[period], parameters.h);
    const auto plateaus = plateaus_between(options.sizes, time, end, 1 / speed, refinement);

    for (const Plateau& plateau : plateaus) {
      const double inverse_2n = plateau.inverse_size / (2 * parameters.ne);
      const double drift = plateau.duration * inverse_2n;
      double steps = speed * plateau.duration + drift / 2 +
                     std::min(3.0, std::sqrt(drift * chromosomes)) / double(plateaus.size());
      steps = std::max(1.0, std::ceil(steps)) * refinement;
      if (timeline.ends_segregating && end == samples.back().time && &plateau == &plateaus.back()) {
        steps += kStepsAfterJump * refinement;
      }
      total_steps += steps;
      require<LimitError>(total_steps <= kMostSteps,
                          "selection or drift is too strong to follow over so many generations");
      const int parts = std::ceil(steps / kStepsPerStretch), each = std::ceil(steps / parts);
      for (int part = 0; part < parts; ++part) {
        time -= plateau.duration / parts;
        timeline.stretches.push_back({time, plateau.duration / parts, inverse_2n, period, each});
      }
      timeline.work += parts * (each + 1);
    }
    timeline.stretches.back().end_time = time = end;
    timeline.stretches.back().samples = take_from(samples, time);
  }
  return timeline;
}

}  // namespace driftfit::selection
