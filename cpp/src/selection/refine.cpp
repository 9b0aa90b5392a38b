#include "selection/refine.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>

#include "driftfit/errors.hpp"
#include "support/text.hpp"

namespace driftfit::selection {
namespace {

constexpr int kLevels = 24;          // the last has 73,728 intervals
constexpr std::size_t kWindow = 5;   // the most grids in one extrapolation
constexpr double kMostWork = 6e8;    // states x steps, at about 6 ns each
constexpr double kMostStored = 6e7;  // states x stretches
constexpr int kMostRefinement = 2048;
constexpr double kNearUnderflow = -700;
constexpr int kMostUnderflows = 3;  // in a row; a finer grid only makes the tails thinner
constexpr double kPaperTolerance = 1e-8;

int intervals_of(int level) { return (level % 2 == 0 ? 24 : 36) << (level / 2); }

int level_with(double states) {
  int level = 0;
  while (level + 1 < kLevels && intervals_of(level) < states) ++level;
  return level;
}

std::shared_ptr<const Lattice> sine_lattice(int level) {
  static std::array<std::once_flag, kLevels> built;
  static std::array<std::shared_ptr<const Lattice>, kLevels> lattices;
  std::call_once(built.at(level), [level] {
    lattices.at(level) = std::make_shared<Lattice>(sine_grid(intervals_of(level)));
  });
  return lattices.at(level);
}

/// The weights that extrapolate values on these grids to a spacing of zero.
std::vector<double> romberg_weights(const std::vector<std::shared_ptr<const Lattice>>& lattices) {
  std::vector<double> weights;
  for (const auto& own : lattices) {
    double weight = 1;
    for (const auto& other : lattices) {
      const double ratio = double(other->rates.size() - 1) / double(own->rates.size() - 1);
      if (own != other) weight /= 1 - ratio * ratio;
    }
    weights.push_back(weight);
  }
  return weights;
}

class Refiner {
 public:
  Refiner(std::span<const Sample> samples, const Parameters& parameters, const Options& options,
          Tolerance tolerance, const Execution& execution)
      : samples_(samples),
        parameters_(parameters),
        options_(options),
        tolerance_(tolerance),
        execution_(execution) {}

  Resolution on_paper_grid(Grid grid) {
    auto moving = paper_grid(grid, options_.states, {timeline_.one_copy, kPerturbation});
    std::vector<double> z;
    z.reserve(moving.size());
    for (const Perturbed node : moving) z.push_back(node.real());
    const auto lattice = std::make_shared<Lattice>(z);
    lattice->moving = std::move(moving);

    // Rates are linear in gamma, so they are positive throughout if they are at its extremes.
    double least = 0, most = 0;
    for (const Stretch& stretch : timeline_.stretches) {
      least = std::min(least, parameters_.s[stretch.period] / stretch.inverse_2n);
      most = std::max(most, parameters_.s[stretch.period] / stretch.inverse_2n);
    }
    for (const double gamma : {least, most}) make_generator(z, gamma, parameters_.h);

    const SignedLog value = settle_steps(*lattice, 1, true);
    if (!value.usable()) throw too_hard();
    return {refinement_, {lattice}, {1.0}, value.log};
  }

  Resolution to_diffusion() {
    Resolution best;
    std::vector<double> values;
    int underflows = 0;
    for (int level = first_level(), unchecked = 0; level < kLevels; ++level, --unchecked) {
      const auto lattice = sine_lattice(level);
      const int before = refinement_;
      const bool checks = values.empty() || unchecked <= 0;
      if (checks) unchecked = 3;
      const SignedLog value =
          checks ? settle_steps(*lattice, 1.0 / 20, false) : run(timeline_, *lattice);
      if (!value.usable() || refinement_ != before) values.clear();
      underflows = !value.usable() && near_underflow_ ? underflows + 1 : 0;
      if (underflows == kMostUnderflows) break;
      if (!value.usable()) continue;

      values.push_back(value.log);
      if (values.size() > kWindow) values.erase(values.begin());
      const double previous = best.loglik;
      best = extrapolate(values, level);
      if (values.size() > 2 && std::abs(best.loglik - previous) < tolerance_.at(best.loglik) / 3)
        return best;
    }
    throw too_hard();
  }

 private:
  [[nodiscard]] Resolution extrapolate(const std::vector<double>& values, int last_level) const {
    Resolution result{refinement_, {}, {}, 0};
    for (int back = int(values.size()) - 1; back >= 0; --back) {
      result.lattices.push_back(sine_lattice(last_level - back));
    }
    result.weights = romberg_weights(result.lattices);
    for (std::size_t i = 0; i < values.size(); ++i) result.loglik += result.weights[i] * values[i];
    return result;
  }

  /// The first grid that resolves the samples, and the layer that a short life leaves at an end
  /// where the allele may not be.
  [[nodiscard]] int first_level() const {
    double sharpness = 1, sharpest = 0, drift = 0;
    const auto add = [&](std::span<const Sample> samples) {
      for (const Sample& sample : samples) sharpness += sample.size;
      sharpest = std::max(sharpest, sharpness);
    };
    for (auto it = timeline_.stretches.rbegin(); it != timeline_.stretches.rend(); ++it) {
      add(it->samples);
      sharpness = earlier_sharpness(sharpness, it->duration, it->inverse_2n,
                                    selection_speed(parameters_.s[it->period], parameters_.h));
      drift += it->duration * it->inverse_2n;
    }
    add(timeline_.first_samples);
    const double layer = timeline_.ends_segregating && drift > 0 ? 2 / drift : 0;
    return level_with(3 * std::sqrt(sharpest + layer));
  }

  SignedLog run(const Timeline& timeline, const Lattice& lattice) {
    const auto states = double(lattice.rates.size());
    work_ += states * (timeline.work + 10);
    if (work_ > kMostWork || states * double(timeline.stretches.size()) > kMostStored) {
      throw too_hard();
    }
    const SignedLog value = Chain(timeline, lattice, parameters_, false, execution_).value();
    near_underflow_ = !(value.log > kNearUnderflow);
    return value;
  }

  /// Halves the time steps until that no longer changes the value, and keeps those steps.
  ///
  /// With negative rates, rounding noise can swamp a small likelihood. It never settles, and only a
  /// finer grid is rid of it. So unless `persist`, this gives up when halving stops helping.
  SignedLog settle_steps(const Lattice& lattice, double share_of_error, bool persist) {
    SignedLog value = run(timeline_, lattice);
    Timeline timeline = timeline_;
    double last_change = HUGE_VAL;
    for (int refinement = refinement_; refinement < kMostRefinement; refinement *= 2) {
      Timeline finer = make_timeline(samples_, parameters_, options_, 2 * refinement);
      const SignedLog check = run(finer, lattice);
      const double fall = value.log - check.log;
      const double change = check.negative == value.negative ? std::abs(fall) : HUGE_VAL;
      if (change < share_of_error * tolerance_.at(check.log)) {
        timeline_ = std::move(timeline);
        refinement_ = refinement;
        return value;
      }
      const bool helped = fall > 3 || change < last_change / 3 || refinement == refinement_;
      if (!helped && !persist) break;
      last_change = fall > 3 ? HUGE_VAL : change;
      timeline = std::move(finer);
      value = check;
    }
    return {NAN};
  }

  [[nodiscard]] LimitError too_hard() const {
    return LimitError{text("the likelihood at Ne = ", parameters_.ne, ", s = ", parameters_.s[0],
                           " needs too fine a grid: selection is too strong, or the data are ",
                           "all but impossible under these values")};
  }

  std::span<const Sample> samples_;
  const Parameters& parameters_;
  const Options& options_;
  Tolerance tolerance_;
  const Execution& execution_;
  int refinement_ = 1;
  double work_ = 0;
  bool near_underflow_ = false;  // in the last run
  Timeline timeline_ = make_timeline(samples_, parameters_, options_, refinement_);
};

}  // namespace

Resolution resolve(std::span<const Sample> samples, const Parameters& parameters,
                   const Options& options, Tolerance tolerance, const Execution& execution) {
  Refiner refiner(samples, parameters, options,
                  options.grid ? Tolerance{kPaperTolerance} : tolerance, execution);
  return options.grid ? refiner.on_paper_grid(*options.grid) : refiner.to_diffusion();
}

std::shared_ptr<const Lattice> sine_lattice_with(double states) {
  return sine_lattice(level_with(states));
}

}  // namespace driftfit::selection
