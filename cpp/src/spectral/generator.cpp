#include <algorithm>
#include <cmath>
#include <numbers>

#include "driftfit/errors.hpp"
#include "driftfit/spectral.hpp"
#include "support/text.hpp"

namespace driftfit::spectral {

void Generator::check() const {
  require<InputError>(birth.size() == death.size() && states() >= 2,
                      "birth and death need one rate for each of two or more states, not ",
                      birth.size(), " and ", death.size());
  require<LimitError>(states() <= kMaxStates, states(), " states are more than the limit of ",
                      kMaxStates);
  for (std::size_t i = 0; i < states(); ++i) {
    require<InputError>(birth[i] >= 0 && death[i] >= 0 && std::isfinite(birth[i] + death[i]),
                        "state ", i, " has birth rate ", birth[i], " and death rate ", death[i],
                        ", but rates must be finite and not negative");
  }
  require<InputError>(death.front() == 0 && birth.back() == 0,
                      "the first death rate and the last birth rate must be 0: they lead nowhere");
}

double Symmetrised::digits_lost() const {
  if (log_scale.empty()) return 0;
  const auto [least, most] = std::minmax_element(log_scale.begin(), log_scale.end());
  return (*most - *least) / std::numbers::ln10;
}

Symmetrised symmetrise(const Generator& generator) {
  generator.check();
  const auto& [birth, death] = generator;
  const std::size_t first = birth.front() == 0 ? 1 : 0;
  const std::size_t end = generator.states() - (death.back() == 0 ? 1 : 0);
  Symmetrised result{first, {}, {}, {}};
  double log_scale = 0;
  for (std::size_t i = first; i < end; ++i) {
    if (i > first) {
      require<InputError>(birth[i - 1] != 0 && death[i] != 0, "a rate between states ", i - 1,
                          " and ", i, " is 0, so the generator cannot be symmetrised; use Pade");
      result.off_diagonal.push_back(std::sqrt(birth[i - 1]) * std::sqrt(death[i]));
      log_scale += (std::log(death[i]) - std::log(birth[i - 1])) / 2;
    }
    result.diagonal.push_back(-(birth[i] + death[i]));
    result.log_scale.push_back(log_scale);
  }
  return result;
}

}  // namespace driftfit::spectral
