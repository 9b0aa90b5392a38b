#include "sfs/neutral/plan/planner.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <ranges>

namespace driftfit::sfs {
namespace {

// The search stops before its trials, at kWorkPerTrial multiply-adds each, cost more than the work
// that it could save; or after rounds that gain under 3%. These bear on time and memory alone.
constexpr double kWorkPerTrial = 1500;
constexpr double kMostTrials = 1.5e6;
constexpr double kHottest = 0.8;  // the temperature at which a round starts
constexpr int kMostIdleRounds = 3;
constexpr std::size_t kMostOrders = 512;  // that are remembered

double rounded_up(double number, double steps_per_octave) {
  int exponent = 0;
  const double steps = 2 * steps_per_octave;
  const double fraction = std::ceil(std::frexp(number, &exponent) * steps) / steps;
  return std::ldexp(fraction, exponent);
}

// The samples, and the factors before `cut`, go up, each onto those below it. The others go down
// from the root, and then meet the tensors from below, widest first.
ProductOrder cut_order(const Network& network, int cut) {
  const auto count = static_cast<int>(network.factors.size());
  ProductOrder order;
  std::vector<int> parent(2 * count - 1, -1);
  const auto whole = [&](int subtree) {
    while (parent[subtree] >= 0) subtree = parent[subtree];
    return subtree;
  };
  const auto join = [&](int a, int b) {
    if (a < 0 || a == b) return b;
    order.push_back({a, b});
    return parent[a] = parent[b] = count + static_cast<int>(order.size()) - 1;
  };
  std::vector<std::vector<int>> waiting(network.extents.size());
  const auto goes_up = [&](int i) { return i < cut || network.factors[i].sample >= 0; };
  for (const int i : std::views::iota(0, count) | std::views::filter(goes_up)) {
    int below = -1;
    for (const int label : network.factors[i].below) {
      for (const int factor : std::exchange(waiting[label], {})) below = join(below, whole(factor));
    }
    join(below, i);
    for (const int label : network.factors[i].above) waiting[label].push_back(i);
  }
  std::map<int, double> widths;
  for (std::size_t label = 0; label < waiting.size(); ++label) {
    for (const int factor : waiting[label]) {
      widths.try_emplace(whole(factor), 1).first->second *= network.extents[label];
    }
  }
  std::vector<std::pair<int, double>> rising(widths.begin(), widths.end());
  std::ranges::stable_sort(rising, std::greater<>(),
                           [](const auto& subtree) { return subtree.second; });
  int above = -1;
  for (int i = count - 1; i >= 0; --i) {
    if (!goes_up(i)) above = join(above, i);
  }
  for (const auto& [subtree, width] : rising) above = join(above, subtree);
  return order;
}

// A rotation that multiplies the local score by r is taken with probability r^(-1/temperature).
void sweep_once(ProductTree& tree, double temperature, std::minstd_rand& random) {
  for (int product = tree.factor_count(); product < std::ssize(tree.subtrees); ++product) {
    const std::uint32_t draw = random();
    const float uniform = static_cast<float>(draw) / std::minstd_rand::modulus;
    tree.try_rotation(product, (draw & 1) != 0 ? 1 : 0, (draw & 2) != 0 ? 1 : 0,
                      std::pow(uniform, static_cast<float>(-temperature)));
  }
}

ProductOrder best_order(const Network& network, const CellIndex& index, double elements) {
  ProductTree tree(network, index, elements);
  ProductOrder best;
  double best_score = 0, unavoidable = 0, trials = 0;
  const auto keep_if_better = [&] {
    const double score = tree.score();
    if (!best.empty() && !(score < best_score)) return;
    best_score = score;
    best = tree.order();
  };
  const std::vector<Factor>& factors = network.factors;
  for (int cut = tree.factor_count(); cut > 0; --cut) {
    unavoidable += factors[cut - 1].solve.work;
    if (cut < tree.factor_count() && factors[cut].event == factors[cut - 1].event) continue;
    tree.set_order(cut_order(network, cut));
    keep_if_better();
  }
  std::minstd_rand random;
  for (int sweeps = 16, idle = 0; idle < kMostIdleRounds; sweeps *= 2) {
    const double before = best_score;
    tree.set_order(best);
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      const double cooling = std::max(0.0, 1 - 1.15 * sweep / sweeps);
      sweep_once(tree, kHottest * cooling * cooling, random);
      keep_if_better();
    }
    idle = best_score < 0.97 * before ? 0 : idle + 1;
    trials += sweeps * tree.factor_count();
    if (2 * trials > std::min(kMostTrials, (best_score - unavoidable) / kWorkPerTrial)) break;
  }
  return best;
}

// A product is charged to a migration that it takes in, or else to the more recent of its parts.
int charge(int subtree, const Network& network, Plan& plan) {
  if (subtree < std::ssize(network.factors))
    return plan.events[subtree] = network.factors[subtree].event;
  const auto [a, b] = plan.subtrees[subtree].parts;
  plan.events[subtree] = std::min(charge(a, network, plan), charge(b, network, plan));
  for (const int part : {a, b}) {
    if (part < std::ssize(network.factors) && network.factors[part].solve.work > 0) {
      plan.events[subtree] = plan.events[part];
    }
  }
  return plan.events[subtree];
}

}  // namespace

ProductOrder Planner::order(Network network, double elements) const {
  std::vector<double> key{elements};
  for (double& extent : network.extents) key.push_back(extent = rounded_up(extent, 4));
  for (Factor& factor : network.factors) {
    factor.solve = {rounded_up(factor.solve.work, 1), rounded_up(factor.solve.elements, 1)};
    key.insert(key.end(), {factor.solve.work, factor.solve.elements, -2.0 - factor.sample});
    key.insert(key.end(), factor.above.begin(), factor.above.end());
    key.push_back(-1);
    key.insert(key.end(), factor.below.begin(), factor.below.end());
    key.push_back(-1.0 - factor.event);
  }
  const std::scoped_lock lock(mutex_);
  if (const auto found = orders_.find(key); found != orders_.end()) return found->second;
  if (orders_.size() == kMostOrders) orders_.clear();
  return orders_[key] = best_order(network, index_, elements);
}

Plan Planner::plan(const Network& network, double elements) const {
  ProductTree tree(network, index_, elements);
  tree.set_order(order(network, elements));
  Plan plan{std::move(tree.subtrees), std::vector<int>(2 * network.factors.size() - 1)};
  charge(static_cast<int>(plan.subtrees.size()) - 1, network, plan);
  std::vector<Cost> by_event(network.factors.back().event + 1);
  for (std::size_t i = 0; i < plan.subtrees.size(); ++i) {
    const Subtree& subtree = plan.subtrees[i];
    const double by_row = (subtree.rows - 1) * subtree.width;
    const Cost fixed{subtree.cost.work, std::max(subtree.cost.elements - by_row, 0.0)};
    by_event[plan.events[i]] = by_event[plan.events[i]] + fixed;
    plan.work += fixed.work;
    plan.fixed_elements += fixed.elements;
    plan.row_elements += by_row;
  }
  const auto most = [&](auto measure) {
    return static_cast<int>(std::ranges::max_element(by_event, {}, measure) - by_event.begin());
  };
  plan.largest = most(&Cost::elements);
  plan.slowest = most(&Cost::work);
  return plan;
}

}  // namespace driftfit::sfs
