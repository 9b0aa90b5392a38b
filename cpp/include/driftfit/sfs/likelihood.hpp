#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "driftfit/sfs/cells.hpp"
#include "driftfit/sfs/demography.hpp"
#include "driftfit/sfs/genotyping.hpp"
#include "driftfit/sfs/options.hpp"

namespace driftfit::sfs {

/// An observed spectrum. Its cells, observed or masked, are distinct and polymorphic. If it is
/// folded, they hold at most half of the alleles called; a cell with exactly half and its mirror
/// image each stand for the mean of the two, as in dadi.
struct Observations {
  Cells cells;
  std::vector<double> counts;  ///< may be fractional or 0
  Cells masked{};
  bool folded = false;
  Quantity misidentification{};  ///< the share of sites with the wrong ancestral allele
  std::optional<double> mutations_per_generation{};  ///< mutation rate x sequence length

  std::vector<Genotyping> genotyping{};  ///< one for each sample, or none

  /// depth_shares[n][c] is the share in class c of the sites with n chromosomes called in all. The
  /// last list serves any larger n. With none, there is one class.
  std::vector<std::vector<double>> depth_shares{};

  /// A site with fewer copies of its minor allele than this was kept only if some individual
  /// showed that allele beyond doubt, and never if the alleles were equally common.
  int sure_copies = 0;

  /// If not empty, a site was kept only if it varies within these samples together.
  std::vector<int> ascertained_in{};
};

/// The branch length that each of the observations' cells expects, then the total of each pattern
/// of sample sizes, in ascending order. Counts are ignored, and errors are absolute: about 1e-9 of
/// the total. The false calls that a site would get with no mutation are subtracted, so where
/// `sure_copies` does not exclude them, a length may be negative.
std::vector<double> observed_lengths(Demography demography, std::vector<Sample> samples,
                                     const Observations& observations,
                                     std::span<const double> parameters, Options options = {});

/// Each level includes those before it.
enum class Derivatives : std::uint8_t { kNone, kGradient, kInformation, kScores };

/// Below, m is a cell's branch length, and T the total over the unmasked cells of its sample sizes.
struct Evaluation {
  double loglik = 0;
  double error_bound = 0;          ///< an estimate, on the high side, of the error in `loglik`
  std::string doubt;               ///< if that bound is too wide: the cells that are to blame
  int widened = 0;                 ///< cells that needed more than double precision
  double total_branch_length = 0;  ///< T; with missing calls, its harmonic mean over the sites
  double expected_sites = 0;       ///< the observed number when there is no mutation rate

  std::vector<double> gradient;

  std::vector<double> information;  ///< the sum of count * score * score', and the Poisson term
  std::vector<double> total_score;  ///< the gradient of ln(total_branch_length)

  std::vector<double> probabilities;  ///< m / T for each cell
  std::vector<double> scores;         ///< the gradient of ln(m / T), one parameter after another
};

/// The Poisson composite log-likelihood that dadi and moments print. Without a mutation rate, the
/// model is scaled to the observed total. Safe to evaluate from several threads. Throws as
/// Expectation does, and LimitError for an observed cell that the model all but rules out.
class Likelihood {
 public:
  Likelihood(Demography demography, std::vector<Sample> samples, Observations observations,
             Options options = {});

  /// Other counts of the same cells, as in a bootstrap. The copy shares the prepared cells and the
  /// plans, so it is ready at once.
  [[nodiscard]] Likelihood with_counts(std::vector<double> counts) const;

  /// Another model of the same observations, which shares them likewise. It can have a
  /// misidentification only if this one has.
  [[nodiscard]] Likelihood with_model(Demography demography, std::vector<Sample> samples,
                                      Options options = {}, Quantity misidentification = {}) const;

  [[nodiscard]] int parameter_count() const;

  /// With `searching`, cells too rare for the first pass get a smooth floor and are not refined.
  /// That keeps a search fast far from the optimum; the value is then not one to report.
  [[nodiscard]] Evaluation evaluate(std::span<const double> parameters,
                                    Derivatives derivatives = Derivatives::kNone,
                                    bool searching = false) const;

  [[nodiscard]] std::string plan(std::span<const double> parameters) const;

 private:
  class Impl;
  explicit Likelihood(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const Impl> impl_;
};

}  // namespace driftfit::sfs
