// The exponential of a birth-death generator (Malaspinas et al. 2012, File S1, section S1.2).
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "driftfit/execution.hpp"

namespace driftfit::spectral {

inline constexpr std::size_t kMaxStates = 5000;

/// The tridiagonal Q with Q(i, i+1) = birth[i], Q(i, i-1) = death[i] and rows that sum to zero.
/// death[0] and the last birth are 0. An end with no way out is absorbing.
struct Generator {
  std::vector<double> birth;
  std::vector<double> death;

  [[nodiscard]] std::size_t states() const { return birth.size(); }

  /// Throws InputError unless the rates are finite, not negative, and as described above.
  void check() const;
};

/// S = d^-1 q d, where q is Q without its absorbing ends and d is diagonal (eq. 12).
struct Symmetrised {
  std::size_t first;  ///< the state of Q that is row 0
  std::vector<double> diagonal;
  std::vector<double> off_diagonal;
  std::vector<double> log_scale;  ///< ln d, since d itself can overflow

  /// log10(max d / min d): about how many digits the spectral exponential loses.
  [[nodiscard]] double digits_lost() const;
};

/// Throws InputError if a rate between two states that are not absorbing is zero.
Symmetrised symmetrise(const Generator& generator);

class Eigensystem;

/// Q = (D O) T (D O)^-1, found once and reused for any time (eq. 22). It is held in double or,
/// where that would lose too much, in a wider scalar.
class Decomposition {
 public:
  /// With `digits` = 0 the precision is chosen, and raised later if a result fails its check.
  /// Otherwise it is the first of 16, 31, 128 and 512 digits that reaches `digits`, and stays.
  explicit Decomposition(Generator generator, int digits = 0, Execution execution = {});

  /// exp(Q t) for each time: times x states x states, row-major.
  std::vector<double> expm(std::span<const double> times);

  /// The eigenvalues of Q without its absorbing ends, largest first.
  [[nodiscard]] std::vector<double> eigenvalues() const;

  /// The matching right eigenvectors of Q, as the columns of a states x modes row-major matrix.
  [[nodiscard]] std::vector<double> eigenvectors() const;

  /// Eq. 23: how far (D O)(O' D^-1) is from the identity. The paper distrusts more than 1e-5.
  [[nodiscard]] double instability() const;

  [[nodiscard]] int digits() const;

 private:
  Generator generator_;
  bool adaptive_;
  Execution execution_;
  std::shared_ptr<const Eigensystem> system_;
};

enum class Method : std::uint8_t {
  kAuto,            ///< spectral where double precision is enough, else Pade
  kSpectral,        ///< in the precision that it needs
  kMultiprecision,  ///< the same, but never in double
  kPade,            ///< scaling and squaring
};

/// exp(Q t) for each time: times x states x states, row-major, each entry within 1e-10.
std::vector<double> expm(const Generator& generator, std::span<const double> times,
                         Method method = Method::kAuto, const Execution& execution = {});

}  // namespace driftfit::spectral
