// One replicate's hidden Markov chain on one grid: its value, gradient and posterior.
//
// The pass from the last sample to the start holds u(x) = P(later samples | frequency x), and the
// likelihood is u at the starting frequency. The gradient runs the same steps the other way.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "driftfit/selection/likelihood.hpp"
#include "selection/grid.hpp"

namespace driftfit::selection {

/// A time over which the rates are constant, and the samples taken at its end.
struct Stretch {
  double end_time;
  double duration;
  double inverse_2n;
  std::size_t period;  ///< which s holds
  int steps;           ///< of the Pade approximant
  std::span<const Sample> samples{};
};

/// All that happens to a replicate, oldest first.
struct Timeline {
  double one_copy;              ///< 1 / (2 N) at the start
  std::optional<double> start;  ///< the first frequency; uniform if absent
  std::span<const Sample> first_samples;
  std::vector<Stretch> stretches;
  bool ends_segregating;
  double work = 0;  ///< in steps, with one more for the factors of each stretch
};

/// `samples` are oldest first, and must outlive the result. Those older than the allele are left
/// out. Time steps are `refinement` times shorter than a first guess.
Timeline make_timeline(std::span<const Sample> samples, const Parameters& parameters,
                       const Options& options, int refinement);

/// A grid with the rates on it.
struct Lattice {
  explicit Lattice(const std::vector<double>& z) : frequencies(z), rates(state_rates(z)) {}

  Frequencies frequencies;
  std::vector<StateRates<double>> rates;

  /// A paper's grid again, with its derivative in the frequency of one copy. Else empty.
  std::vector<Perturbed> moving;
};

/// On a grid too coarse for the selection some rates are negative, and the "likelihood" may be.
struct SignedLog {
  double log;  ///< of the magnitude
  bool negative = false;

  [[nodiscard]] bool usable() const { return !negative && std::isfinite(log); }
};

/// Derivatives of a chain's log-likelihood, each with all the others held.
struct ChainGradient {
  double log_ne = 0;  ///< through drift alone
  std::vector<double> s;
  double h = 0;
  double start_time = 0;
  double start_frequency = 0;
  double grid = 0;  ///< in the frequency of one copy, through Lattice::moving
};

class Chain {
 public:
  /// The arguments must outlive the chain. It runs the backward pass, and if `keep`, stores it.
  Chain(const Timeline& timeline, const Lattice& lattice, const Parameters& parameters, bool keep,
        const Execution& execution);

  [[nodiscard]] SignedLog value() const { return value_; }

  /// Needs `keep`.
  [[nodiscard]] ChainGradient gradient() const;

  /// Needs `keep`. Calls use(stretch, probabilities of the states) for the end of each stretch,
  /// after use(nullptr, ...) for the start if that is uniform.
  void posterior(const std::function<void(const Stretch*, std::vector<double>)>& use) const;

 private:
  using Vector = std::vector<double>;

  void fill_rates(const Stretch& stretch, Vector& birth, Vector& death) const;
  void observe(std::span<const Sample> samples, Vector& vector) const;
  [[nodiscard]] Vector first_distribution() const;
  void differentiate_start(ChainGradient& gradient) const;
  [[nodiscard]] double sampling_motion(std::span<const Sample> samples, const Vector& left,
                                       const Vector& right) const;

  /// Calls visit(stretch index, left, d_birth, d_death) after moving `left` over each stretch.
  template <class Visit>
  void forward(const Visit& visit) const;

  const Timeline& timeline_;
  const Lattice& lattice_;
  const Parameters& parameters_;
  const Execution& execution_;
  Vector weights_;            // the start, on the grid
  Vector at_start_;           // u just after the first samples
  std::vector<Vector> kept_;  // u at the end of each stretch, with its samples
  SignedLog value_{0};
};

}  // namespace driftfit::selection
