// A generator's decomposition in one of the ladder's scalars, behind an interface in double.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "driftfit/spectral.hpp"
#include "support/precision.hpp"

namespace driftfit::spectral {

/// The methods are those of Decomposition, without its checks.
class Eigensystem {
 public:
  virtual ~Eigensystem() = default;
  [[nodiscard]] virtual std::vector<double> expm(std::span<const double> times,
                                                 const Execution& execution) const = 0;
  [[nodiscard]] virtual std::vector<double> eigenvalues() const = 0;
  [[nodiscard]] virtual std::vector<double> eigenvectors() const = 0;
  [[nodiscard]] virtual double instability(const Execution& execution) const = 0;
  [[nodiscard]] virtual Precision precision() const = 0;
};

std::shared_ptr<const Eigensystem> decompose(const Generator& generator, Precision precision,
                                             const Execution& execution);

}  // namespace driftfit::spectral
