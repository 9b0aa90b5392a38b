// The likelihood of allele counts sampled through time at one locus.
#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "driftfit/execution.hpp"
#include "driftfit/selection/process.hpp"

namespace driftfit::selection {

/// `derived` copies among `size` chromosomes, drawn binomially `time` generations ago.
struct Sample {
  double time;
  int size;
  int derived;
};

/// One population's samples, in any order.
using Replicate = std::vector<Sample>;

/// The model's numbers, and also the shape of a gradient.
///
/// With `age`, the allele arose that many generations ago as one copy. Without, the chain starts at
/// each replicate's oldest sample, from the frequency `start` or else from a uniform distribution.
struct Parameters {
  double ne = 0;
  std::vector<double> s;  ///< one for each period between Options::s_changes, oldest first
  double h = 0.5;
  std::optional<double> age;
  std::optional<double> start;
};

struct Options {
  SizeHistory sizes;
  std::vector<double> s_changes;  ///< generations ago, oldest first

  /// With an age: P(data, segregating at the last sample) / P(segregating then), else P(data).
  bool conditioned = true;

  /// With a grid, the value is that of the paper's chain on `states` states. Without, it is the
  /// diffusion's, within `tolerance`.
  std::optional<Grid> grid;
  int states = 400;
  double tolerance = 1e-3;
};

struct Evaluation {
  double loglik;        ///< minus infinity if a sample older than the allele holds it
  Parameters gradient;  ///< zero where the data are impossible
};

/// The posterior distribution of the allele's frequency.
struct Trajectory {
  std::vector<double> mean;       ///< times
  std::vector<double> quantiles;  ///< times x probabilities
};

/// Immutable, so one object may serve many threads. Invalid parameters throw ModelError, and
/// ones that would take more than a few seconds throw LimitError.
class Likelihood {
 public:
  /// The replicates are independent populations that share every parameter.
  explicit Likelihood(std::vector<Replicate> replicates, Options options = {});

  /// Below `floor`, the error may be half of the distance to it. A search need not know how bad a
  /// bad point is, and exact values far out in the tail are slow.
  [[nodiscard]] double value(const Parameters& parameters, const Execution& execution = {},
                             double floor = -HUGE_VAL) const;

  [[nodiscard]] Evaluation value_and_gradient(const Parameters& parameters,
                                              const Execution& execution = {},
                                              double floor = -HUGE_VAL) const;

  /// `times` lie between the start of the chain and the replicate's last sample.
  [[nodiscard]] Trajectory trajectory(const Parameters& parameters, std::size_t replicate,
                                      std::span<const double> times,
                                      std::span<const double> probabilities,
                                      const Execution& execution = {}) const;

 private:
  [[nodiscard]] Evaluation evaluate(const Parameters& parameters, bool with_gradient,
                                    const Execution& execution, double floor) const;

  std::vector<Replicate> replicates_;  // each oldest first
  Options options_;
};

}  // namespace driftfit::selection
