#include "selection/transitions.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "driftfit/errors.hpp"
#include "selection/history.hpp"
#include "support/text.hpp"

namespace driftfit::selection {
namespace {

constexpr std::array<int, Transitions::kLevels> kStates{16,  24,  32,  44,  60,  84, 120,
                                                        168, 236, 332, 464, 648, 908};
constexpr std::ptrdiff_t kReach = 5;
constexpr int kSpareLevels = 7;
constexpr std::size_t kMostCachedBytes = std::size_t{1} << 30;

void check(const ScanDesign& design) {
  std::size_t columns = 0;
  check_history(design.sizes);
  for (const auto& times : design.times) {
    const auto out_of_order = [](double a, double b) { return !(a > b && std::isfinite(a - b)); };
    require<InputError>(
        !times.empty() && std::ranges::adjacent_find(times, out_of_order) == times.end(),
        "each replicate needs times that are finite, distinct and oldest first");
    check_covers(design.sizes, times.front(), times.back());
    const double size = design.ne * size_at(design.sizes, times.front()).value;
    require<ModelError>(size >= 1 && std::isfinite(size), "Ne is ", size,
                        ", but must be finite and at least 1");
    columns += times.size();
  }
  require<InputError>(columns > 0 && columns == design.typical_sizes.size(),
                      "a scan needs one typical size for each of its sampling times");
  require<InputError>(design.s_max > 0 && design.s_max <= 10, "s_max is ", design.s_max,
                      ", but must be above 0 and at most 10");
  require<ModelError>(std::abs(design.h) <= 100, "h is ", design.h,
                      ", but must be from -100 to 100");
  const double start = design.start.value_or(0.5);
  require<ModelError>(start > 0 && start < 1, "start is ", start, ", but must be between 0 and 1");
}

/// Clenshaw-Curtis weights, which integrate polynomials on the sine grid exactly.
std::vector<double> quadrature_weights(int intervals) {
  std::vector<double> cosines(intervals), weights(intervals + 1);
  for (int i = 0; i < intervals; ++i) cosines[i] = std::cos(2 * std::numbers::pi * i / intervals);
  for (int i = 0; i <= intervals; ++i) {
    double sum = 1;
    for (int k = 1, angle = i % intervals; 2 * k <= intervals; ++k) {
      sum -= (2 * k == intervals ? 1 : 2) * cosines[angle] / (4.0 * k * k - 1);
      angle += i - (angle + i >= intervals ? intervals : 0);
    }
    weights[i] = sum / intervals / (i == 0 || i == intervals ? 2 : 1);
  }
  return weights;
}

/// The diffusion's generator, applied to the polynomial through each state's neighbours.
Band generator(const std::vector<double>& z, double drift, double selection, double h) {
  const auto states = std::ssize(z);
  Band band(states, 2 * kReach);
  for (std::ptrdiff_t i = 1; i + 1 < states; ++i) {
    const auto first = std::clamp<std::ptrdiff_t>(i - kReach, 0, states - 2 * kReach - 1);
    const auto end = first + 2 * kReach + 1;
    const double x = z[i], variance = drift * x * (1 - x);
    const double mean = selection * x * (1 - x) * (x + h * (1 - 2 * x));
    for (auto j = first; j < end; ++j) {
      if (j == i) continue;
      // The slope at x of state j's Lagrange polynomial, and half its curvature over its slope.
      double slope = 1 / (z[j] - x), bend = 0;
      for (auto k = first; k < end; ++k) {
        if (k == i || k == j) continue;
        slope *= (x - z[k]) / (z[j] - z[k]);
        bend += 1 / (x - z[k]);
      }
      band.at(i, j) = slope * (mean + variance * bend);
      band.at(i, i) -= band.at(i, j);
    }
  }
  return band;
}

}  // namespace

Transitions::Transitions(ScanDesign design) : design_(std::move(design)) {
  check(design_);
  for (const int states : kStates) {
    std::vector<double> z = sine_grid(states - 1);
    auto weights =
        design_.start ? point_weights(z, *design_.start) : quadrature_weights(states - 1);
    grids_.push_back({Frequencies(std::move(z)), std::move(weights)});
  }

  // Even steps where s changes the log-odds by a few units over the study, then ever longer ones.
  // The more the data can tell, the shorter the steps must be for interpolation between them.
  double span = 0;
  for (const auto& times : design_.times) span = std::max(span, times.front() - times.back());
  const double unit = std::min(design_.s_max, 6 / (span * selection_speed(1, design_.h)));
  const double information = sharpness(0) * double(design_.times.size());
  const double step = 0.2 * std::clamp(std::pow(300 / information, 0.25), 0.3, 1.0);
  const double reach = std::asinh(design_.s_max / unit);
  const int side = std::ceil(reach / step);
  for (int i = -side; i <= side; ++i) s_values_.push_back(unit * std::sinh(reach * i / side));
  s_values_.front() = -design_.s_max;
  s_values_.back() = design_.s_max;
}

double Transitions::sharpness(double s) const {
  double sharpest = 1;
  auto size = design_.typical_sizes.rbegin();
  for (auto times = design_.times.rbegin(); times != design_.times.rend(); ++times) {
    double sharpness = 1;
    for (std::size_t i = times->size(); i-- > 0;) {
      sharpest = std::max(sharpest, sharpness += *size++);
      if (i == 0) break;
      const double older = (*times)[i - 1], ne = design_.ne * size_at(design_.sizes, older).value;
      sharpness = earlier_sharpness(sharpness, older - (*times)[i], 0.5 / ne,
                                    selection_speed(s, design_.h));
    }
  }
  return sharpest;
}

int Transitions::resolving_level(double s) const {
  const double states = 3 * std::sqrt(sharpness(s));
  const auto level = std::lower_bound(kStates.begin(), kStates.end(), states) - kStates.begin();
  return std::min<int>(level, kLevels - 4);
}

std::pair<int, int> Transitions::levels(std::size_t point) const {
  return {resolving_level(0), std::min(kLevels, resolving_level(s_values_[point]) + kSpareLevels)};
}

MatrixSet Transitions::build(std::size_t point, int level) const {
  // The band widens with the level, so that two levels cannot agree by dropping the same jumps.
  const double s = s_values_[point];
  const int digits = 7 + (level - resolving_level(0)) + 3 * std::max(0, level - resolving_level(s));
  const double negligible = std::pow(10.0, -digits);
  const std::vector<double>& z = grids_[level].frequencies.values();
  MatrixSet set;
  std::map<std::vector<std::pair<float, float>>, const Panels*> known;  // floats hide rounding

  for (const auto& times : design_.times) {
    auto& matrices = set.of_replicate.emplace_back();
    for (std::size_t i = times.size() - 1; i > 0; --i) {
      const double smaller = std::min(size_at(design_.sizes, times[i - 1]).value,
                                      size_at(design_.sizes, times[i]).value);
      const double longest = std::min(1 / selection_speed(s, design_.h), design_.ne * smaller / 5);
      const auto plateaus = plateaus_between(design_.sizes, times[i - 1], times[i], longest, 1);
      std::vector<std::pair<float, float>> key;
      key.reserve(plateaus.size());
      for (const Plateau& plateau : plateaus)
        key.emplace_back(plateau.duration, plateau.inverse_size);

      const Panels*& panels = known[key];
      if (panels == nullptr) {
        const auto exponential = [&](const Plateau& plateau) {
          const double drift = plateau.duration * plateau.inverse_size / (2 * design_.ne);
          return generator(z, drift, s * plateau.duration, design_.h).exponential(negligible);
        };
        Band product = exponential(plateaus.front());
        for (const Plateau& plateau : std::span(plateaus).subspan(1)) {
          product = product.times(exponential(plateau), negligible);
        }
        panels = set.distinct.emplace_back(std::make_unique<Panels>(product, negligible)).get();
      }
      matrices.push_back(panels->view());
    }
  }
  return set;
}

std::shared_ptr<const MatrixSet> Transitions::matrices(std::size_t point, int level) {
  std::shared_ptr<Slot> slot;
  {
    const std::scoped_lock lock(mutex_);
    if (cached_bytes_ > kMostCachedBytes) {
      cache_.clear();
      cached_bytes_ = 0;
    }
    auto& cached = cache_[{point, level}];
    if (!cached) cached = std::make_shared<Slot>();
    slot = cached;
  }
  std::call_once(slot->built, [&] {
    slot->matrices = build(point, level);
    const std::scoped_lock lock(mutex_);
    for (const auto& panels : slot->matrices.distinct) cached_bytes_ += panels->bytes();
  });
  return {slot, &slot->matrices};
}

}  // namespace driftfit::selection
