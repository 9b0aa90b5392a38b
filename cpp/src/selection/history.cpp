#include "selection/history.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "driftfit/errors.hpp"
#include "model/size_curve.hpp"
#include "support/text.hpp"

namespace driftfit::selection {
namespace {

constexpr std::size_t kMostPlateaus = 1'000'000;

sfs::Number size_in(const Epoch& epoch, double time) {
  const auto& [start_time, end_time, start_size, end_size, linear] = epoch;
  return sfs::SizeCurve(start_time, end_time, start_size, end_size, linear, start_size != end_size)
      .at({time, 1});
}

void slice(const Epoch& epoch, double older, double younger, double longest, double most_change,
           std::vector<Plateau>& plateaus) {
  const double duration = older - younger, middle = (older + younger) / 2;
  const double change = std::log(size_in(epoch, older).value / size_in(epoch, younger).value);
  if (plateaus.size() > kMostPlateaus) throw LimitError("the changing size needs too many steps");
  if (duration > longest || std::abs(change) > most_change) {
    slice(epoch, older, middle, longest, most_change, plateaus);
    slice(epoch, middle, younger, longest, most_change, plateaus);
    return;
  }
  const double gauss_offset = duration / 2 * std::numbers::inv_sqrt3;
  const double first = 1 / size_in(epoch, middle + gauss_offset).value;
  const double second = 1 / size_in(epoch, middle - gauss_offset).value;
  const double mean = (first + second) / 2, tilt = (first - second) * std::numbers::inv_sqrt3;
  plateaus.push_back({duration / 2, mean + tilt});
  plateaus.push_back({duration / 2, mean - tilt});
}

}  // namespace

void check_history(const SizeHistory& history) {
  for (std::size_t i = 0; i < history.size(); ++i) {
    const Epoch& epoch = history[i];
    const bool sized = epoch.start_size > 0 && epoch.end_size > 0 &&
                       std::isfinite(epoch.start_size + epoch.end_size);
    const bool timed =
        epoch.start_time > epoch.end_time &&
        (i == 0 || epoch.start_time == history[i - 1].end_time) &&
        (epoch.start_size == epoch.end_size || std::isfinite(epoch.start_time - epoch.end_time));
    require<ModelError>(sized && timed, "epoch ", i,
                        " needs positive sizes, and must start where the one ",
                        "before it ends; only a constant size may last for ever");
  }
}

void check_covers(const SizeHistory& history, double older, double younger) {
  if (history.empty()) return;
  if (older > history.front().start_time || younger < history.back().end_time) {
    throw ModelError(text("the population is needed from ", older, " to ", younger,
                          " generations ago, but its history runs from ",
                          history.front().start_time, " to ", history.back().end_time));
  }
}

sfs::Number size_at(const SizeHistory& history, double time) {
  if (history.empty()) return {1, 0};
  const auto epoch = std::find_if(history.begin(), history.end() - 1,
                                  [time](const Epoch& e) { return e.end_time < time; });
  return size_in(*epoch, time);
}

std::vector<Plateau> plateaus_between(const SizeHistory& history, double older, double younger,
                                      double longest, int refinement) {
  if (history.empty()) return {{older - younger, 1}};
  std::vector<Plateau> plateaus;
  for (const Epoch& epoch : history) {
    const double from = std::min(older, epoch.start_time), to = std::max(younger, epoch.end_time);
    if (from <= to) continue;
    if (epoch.start_size == epoch.end_size) {
      plateaus.push_back({from - to, 1 / epoch.end_size});
    } else {
      slice(epoch, from, to, std::min(longest, from - to) / refinement * (1 + 1e-9),
            0.3 / refinement, plateaus);
    }
  }
  return plateaus;
}

}  // namespace driftfit::selection
