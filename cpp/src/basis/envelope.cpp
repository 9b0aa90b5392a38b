#include "basis/envelope.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "basis/modes.hpp"

namespace driftfit::sfs {

Envelope::Envelope(std::vector<double> attenuation, double limit)
    : attenuation_(std::move(attenuation)), limit_(limit) {
  if (attenuation_.size() < 2) attenuation_.resize(2, limit);
  for (std::size_t k = attenuation_.size() - 1; k > 0; --k)
    attenuation_[k - 1] = std::min(attenuation_[k - 1], attenuation_[k]);
  while (attenuation_.size() > 2 && !(attenuation_.back() <= limit)) attenuation_.pop_back();
  attenuation_[1] = std::min(attenuation_[1], limit);
}

Envelope Envelope::of_sample(int size, double limit) {
  std::vector<double> attenuation{0};
  for (int k = 0; k < size && attenuation.back() <= limit; ++k) {
    attenuation.push_back(attenuation.back() +
                          std::log(static_cast<double>(size + k) / (size - k)) / 2);
  }
  return {std::move(attenuation), limit};
}

Envelope Envelope::damped(double clock, bool relative) const {
  std::vector<double> attenuation = attenuation_;
  for (int k = 2; k < modes(); ++k)
    attenuation[k] += (decay(k) - (relative ? decay(2) : 0)) * clock;
  if (modes() > 2) attenuation[2] = std::min(attenuation[2], limit_);
  return {std::move(attenuation), limit_};
}

Envelope Envelope::thinned(double share, bool differentiable) const {
  std::vector<double> log_factorial(2 * attenuation_.size()), attenuation{0};
  for (std::size_t i = 2; i < log_factorial.size(); ++i)
    log_factorial[i] = log_factorial[i - 1] + std::log(i);
  const double rarity = -std::log(std::max(share, std::numeric_limits<double>::min()));
  for (int j = 1; j < modes() && attenuation.back() <= limit_; ++j) {
    const double base = rarity * (differentiable ? j - 1 : j) + log_factorial[2 * j];
    double least = std::numeric_limits<double>::infinity();
    for (int k = j; k < modes(); ++k) {
      least = std::min(least, attenuation_[k] + std::max(0.0, base - log_factorial[k + j] +
                                                                  log_factorial[k - j]));
    }
    attenuation.push_back(least);
  }
  return {std::move(attenuation), limit_};
}

Envelope Envelope::times(const Envelope& other) const {
  std::vector<double> attenuation(modes() + other.modes() - 1,
                                  std::numeric_limits<double>::infinity());
  for (int i = 0; i < modes(); ++i) {
    const double own = attenuation_[i];
    for (int j = 0; j < other.modes(); ++j)
      attenuation[i + j] = std::min(attenuation[i + j], own + other.attenuation_[j]);
  }
  return {std::move(attenuation), limit_};
}

Envelope Envelope::within(const Envelope& other) const {
  std::vector<double> attenuation(std::min(modes(), other.modes()));
  for (std::size_t k = 0; k < attenuation.size(); ++k)
    attenuation[k] = std::max(attenuation_[k], other.attenuation_[k]);
  return {std::move(attenuation), limit_};
}

}  // namespace driftfit::sfs
