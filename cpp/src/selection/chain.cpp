#include "selection/chain.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backend/kernels.hpp"

namespace driftfit::selection {
namespace {

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// Divides by the largest magnitude, and returns its logarithm.
double normalise(std::vector<double>& vector) {
  double largest = 0;
  for (const double value : vector) largest = std::max(largest, std::abs(value));
  const double scale = 1 / largest;
  for (double& value : vector) value *= scale;
  return std::log(largest);
}

/// The derivative in x of the samples' log-probability, for 0 < x < 1.
double sampling_slope(std::span<const Sample> samples, double x) {
  double slope = 0;
  for (const auto& [time, size, derived] : samples)
    slope += derived / x - (size - derived) / (1 - x);
  return slope;
}

double derivative_of_dot(const std::vector<Perturbed>& weights, const std::vector<double>& values) {
  double sum = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    sum += weights[i].imag() / kPerturbation * values[i];
  }
  return sum;
}

}  // namespace

Chain::Chain(const Timeline& timeline, const Lattice& lattice, const Parameters& parameters,
             bool keep, const Execution& execution)
    : timeline_(timeline), lattice_(lattice), parameters_(parameters), execution_(execution) {
  const std::vector<double>& z = lattice.frequencies.values();
  Vector u(z.size(), 1.0), birth(z.size()), death(z.size());
  if (timeline.ends_segregating && !timeline.stretches.empty()) u.front() = u.back() = 0;
  if (keep) kept_.resize(timeline.stretches.size());

  for (std::size_t k = timeline.stretches.size(); k-- > 0;) {
    execution.check_interrupt();
    const Stretch& stretch = timeline.stretches[k];
    observe(stretch.samples, u);
    value_.log += normalise(u);
    if (keep) kept_[k] = u;
    fill_rates(stretch, birth, death);
    backend::kernels().selection.pade_apply(
        {std::ssize(z), stretch.steps, birth.data(), death.data()}, u.data(), 1);
  }
  at_start_ = std::move(u);

  weights_ = timeline.start ? point_weights(z, *timeline.start) : uniform_weights(z);
  const double total = dot(first_distribution(), at_start_);
  value_ = {value_.log + std::log(std::abs(total)), total < 0};
  if (!timeline.start) return;
  for (const auto& [time, size, derived] : timeline.first_samples) {
    value_.log += log_binomial_coefficient(size, derived) + derived * std::log(*timeline.start) +
                  (size - derived) * std::log1p(-*timeline.start);
  }
}

void Chain::fill_rates(const Stretch& stretch, Vector& birth, Vector& death) const {
  const double step = stretch.duration / stretch.steps;
  const double drift = stretch.inverse_2n * step, s = parameters_.s[stretch.period] * step;
  const double h = parameters_.h;
  for (std::size_t i = 0; i < birth.size(); ++i) {
    birth[i] = lattice_.rates[i].birth.at(drift, s, h);
    death[i] = lattice_.rates[i].death.at(drift, s, h);
  }
}

void Chain::observe(std::span<const Sample> samples, Vector& vector) const {
  for (const Sample& sample : samples) {
    lattice_.frequencies.multiply_by_binomial(sample.size, sample.derived, vector.data());
  }
}

/// From a known frequency the first samples are only a constant factor, which is left out.
Chain::Vector Chain::first_distribution() const {
  Vector left = weights_;
  if (!timeline_.start) observe(timeline_.first_samples, left);
  return left;
}

template <class Visit>
void Chain::forward(const Visit& visit) const {
  const std::size_t states = weights_.size();
  Vector left = first_distribution(), birth(states), death(states), d_birth(states),
         d_death(states);
  for (std::size_t k = 0; k < timeline_.stretches.size(); ++k) {
    execution_.check_interrupt();
    const Stretch& stretch = timeline_.stretches[k];
    // Paths that are lost or fixed where the data forbid it would make the others underflow.
    if (kept_[k].front() == 0) left.front() = 0;
    if (kept_[k].back() == 0) left.back() = 0;
    normalise(left);
    fill_rates(stretch, birth, death);
    backend::kernels().selection.pade_adjoint(
        {std::ssize(left), stretch.steps, birth.data(), death.data()}, left.data(), kept_[k].data(),
        d_birth.data(), d_death.data());
    visit(k, left, d_birth, d_death);
    observe(stretch.samples, left);
  }
}

/// The change in left . right as the grid's motion changes the samples' probabilities.
double Chain::sampling_motion(std::span<const Sample> samples, const Vector& left,
                              const Vector& right) const {
  double sum = 0;
  for (std::size_t i = 1; i + 1 < lattice_.moving.size(); ++i) {
    const Perturbed z = lattice_.moving[i];
    sum += left[i] * right[i] * sampling_slope(samples, z.real()) * (z.imag() / kPerturbation);
  }
  return sum;
}

void Chain::differentiate_start(ChainGradient& gradient) const {
  const Vector left = first_distribution();
  const Vector& u = at_start_;
  const double total = dot(left, u);
  const auto& moving = lattice_.moving;
  if (!timeline_.start) {
    if (moving.empty()) return;
    Vector observed = u;
    observe(timeline_.first_samples, observed);
    gradient.grid += (derivative_of_dot(uniform_weights(moving), observed) +
                      sampling_motion(timeline_.first_samples, left, u)) /
                     total;
    return;
  }
  const double x = *timeline_.start;
  const Vector& z = lattice_.frequencies.values();
  const std::vector<Perturbed> still(z.begin(), z.end());
  gradient.start_frequency =
      derivative_of_dot(point_weights(still, {x, kPerturbation}), u) / total +
      sampling_slope(timeline_.first_samples, x);
  if (!moving.empty()) gradient.grid += derivative_of_dot(point_weights(moving, {x}), u) / total;

  // An earlier start applies the generator once more.
  if (timeline_.stretches.empty()) return;
  const double s = parameters_.s[timeline_.stretches.front().period], h = parameters_.h;
  for (std::size_t i = 1; i + 1 < z.size(); ++i) {
    const auto& [birth, death] = lattice_.rates[i];
    gradient.start_time += left[i] / total *
                           (birth.at(timeline_.one_copy, s, h) * (u[i + 1] - u[i]) +
                            death.at(timeline_.one_copy, s, h) * (u[i - 1] - u[i]));
  }
}

ChainGradient Chain::gradient() const {
  ChainGradient gradient;
  gradient.s.resize(parameters_.s.size());
  differentiate_start(gradient);
  const double h = parameters_.h;
  const auto moving_rates = state_rates(lattice_.moving);

  forward([&](std::size_t k, const Vector& left, const Vector& d_birth, const Vector& d_death) {
    const Stretch& stretch = timeline_.stretches[k];
    const double s = parameters_.s[stretch.period], total = dot(left, kept_[k]);
    const double scale = stretch.duration / stretch.steps / total;
    RateTerms<double> sums{};
    for (std::size_t i = 0; i < left.size(); ++i) {
      const auto& [birth, death] = lattice_.rates[i];
      sums.drift += d_birth[i] * birth.drift + d_death[i] * death.drift;
      sums.selection += d_birth[i] * birth.selection + d_death[i] * death.selection;
      sums.dominance += d_birth[i] * birth.dominance + d_death[i] * death.dominance;
    }
    gradient.log_ne -= scale * stretch.inverse_2n * sums.drift;
    gradient.s[stretch.period] += scale * (sums.selection + h * sums.dominance);
    gradient.h += scale * s * sums.dominance;
    for (std::size_t i = 0; i < moving_rates.size(); ++i) {
      const Perturbed change = d_birth[i] * moving_rates[i].birth.at(stretch.inverse_2n, s, h) +
                               d_death[i] * moving_rates[i].death.at(stretch.inverse_2n, s, h);
      gradient.grid += scale * change.imag() / kPerturbation;
    }
    gradient.grid += sampling_motion(stretch.samples, left, kept_[k]) / total;
  });
  return gradient;
}

void Chain::posterior(const std::function<void(const Stretch*, std::vector<double>)>& use) const {
  const auto product = [](Vector left, const Vector& right) {
    const double total = dot(left, right);
    for (std::size_t i = 0; i < left.size(); ++i) left[i] *= right[i] / total;
    return left;
  };
  if (!timeline_.start) use(nullptr, product(first_distribution(), at_start_));
  forward([&](std::size_t k, const Vector& left, const Vector&, const Vector&) {
    use(&timeline_.stretches[k], product(left, kept_[k]));
  });
}

}  // namespace driftfit::selection
