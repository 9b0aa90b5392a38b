// The maximum likelihood estimate of s at each of many loci that share their sampling times.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "driftfit/execution.hpp"
#include "driftfit/selection/process.hpp"

namespace driftfit::selection {

struct ScanDesign {
  /// Each replicate's sampling times: generations ago, distinct, oldest first. One after another
  /// they are the columns of the counts.
  std::vector<std::vector<double>> times;

  /// A typical sample size for each column. It affects only which grids are tried.
  std::vector<double> typical_sizes;

  double ne = 0;
  SizeHistory sizes;
  double h = 0.5;
  std::optional<double> start;  ///< uniform if absent
  double s_max = 0;             ///< the search runs from -s_max to s_max
};

/// Row-major arrays of loci x columns. A size of -1 means that the locus has no such sample: a
/// chain starts at the oldest sample that it has, even one of size 0.
struct ScanCounts {
  std::span<const std::int32_t> sizes;
  std::span<const std::int32_t> derived;
};

/// An interval holds the values of s whose log-likelihood is within a drop of the maximum. Each
/// locus has a drop at each knot. It is linear between the knots, and constant beyond them.
struct Drops {
  std::span<const double> knots;   ///< one or more values of s, increasing
  std::span<const double> values;  ///< loci x knots
};

/// All are NaN for a locus whose likelihood is out of reach on the way from s = 0.
struct LocusEstimate {
  double s;  ///< exactly -s_max or s_max if the likelihood is highest there
  double loglik;
  double loglik_neutral;
  double s_low;  ///< infinite if the interval reaches the end of the search
  double s_high;
};

class Transitions;

/// A locus's result depends neither on the other loci nor on the threads. The transition matrices
/// are built as loci need them and kept, so reuse the object. Many threads may share it.
class Scanner {
 public:
  explicit Scanner(ScanDesign design);

  /// Log-likelihoods are within 0.01 of the diffusion's.
  [[nodiscard]] std::vector<LocusEstimate> scan(const ScanCounts& counts, const Drops& drops,
                                                const Execution& execution = {}) const;

  /// Twice the fall in log-likelihood from the nearest maximum to `s`, to about 0.02. It is several
  /// times faster than `scan`, and meant for the simulations that calibrate one. It is NaN for a
  /// locus that only the slow single-locus method could do.
  [[nodiscard]] std::vector<double> likelihood_ratios(const ScanCounts& counts, double s,
                                                      const Execution& execution = {}) const;

  /// The log-likelihoods at s = 0 alone.
  [[nodiscard]] std::vector<double> neutral_logliks(const ScanCounts& counts,
                                                    const Execution& execution = {}) const;

 private:
  std::shared_ptr<Transitions> transitions_;
};

}  // namespace driftfit::selection
