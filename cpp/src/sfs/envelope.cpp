#include "sfs/envelope.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "sfs/basis.hpp"

namespace driftfit::sfs {

Envelope::Envelope(std::vector<double> cost, double limit) : cost_(std::move(cost)), limit_(limit) {
  if (cost_.size() < 2) cost_.resize(2, limit);
  for (std::size_t k = cost_.size() - 1; k > 0; --k)
    cost_[k - 1] = std::min(cost_[k - 1], cost_[k]);
  while (cost_.size() > 2 && !(cost_.back() <= limit)) cost_.pop_back();
  cost_[1] = std::min(cost_[1], limit);
}

Envelope Envelope::of_sample(int size, double limit) {
  std::vector<double> cost{0};
  for (int k = 0; k < size && cost.back() <= limit; ++k) {
    cost.push_back(cost.back() + std::log(static_cast<double>(size + k) / (size - k)) / 2);
  }
  return {std::move(cost), limit};
}

Envelope Envelope::damped(double clock, bool relative) const {
  std::vector<double> cost = cost_;
  for (int k = 2; k < modes(); ++k) cost[k] += (decay(k) - (relative ? decay(2) : 0)) * clock;
  if (modes() > 2) cost[2] = std::min(cost[2], limit_);
  return {std::move(cost), limit_};
}

// Mode j of P_k(share * y + a constant) is at most min(1, share^j C(k + j, 2j)).
Envelope Envelope::thinned(double share, bool differentiable) const {
  std::vector<double> log_factorial(2 * cost_.size()), cost{0};
  for (std::size_t i = 2; i < log_factorial.size(); ++i)
    log_factorial[i] = log_factorial[i - 1] + std::log(i);
  const double rarity = -std::log(std::max(share, std::numeric_limits<double>::min()));
  for (int j = 1; j < modes() && cost.back() <= limit_; ++j) {
    const double base = rarity * (differentiable ? j - 1 : j) + log_factorial[2 * j];
    double least = std::numeric_limits<double>::infinity();
    for (int k = j; k < modes(); ++k) {
      least = std::min(
          least, cost_[k] + std::max(0.0, base - log_factorial[k + j] + log_factorial[k - j]));
    }
    cost.push_back(least);
  }
  return {std::move(cost), limit_};
}

Envelope Envelope::times(const Envelope& other) const {
  std::vector<double> cost(modes() + other.modes() - 1, std::numeric_limits<double>::infinity());
  for (int i = 0; i < modes(); ++i) {
    const double own = cost_[i];
    for (int j = 0; j < other.modes(); ++j)
      cost[i + j] = std::min(cost[i + j], own + other.cost_[j]);
  }
  return {std::move(cost), limit_};
}

Envelope Envelope::within(const Envelope& other) const {
  std::vector<double> cost(std::min(modes(), other.modes()));
  for (std::size_t k = 0; k < cost.size(); ++k) cost[k] = std::max(cost_[k], other.cost_[k]);
  return {std::move(cost), limit_};
}

}  // namespace driftfit::sfs
