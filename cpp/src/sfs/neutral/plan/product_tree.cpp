#include "sfs/neutral/plan/product_tree.hpp"

#include <algorithm>

namespace driftfit::sfs {
namespace {

// This file's numbers are a rough model of the kernels, in multiply-adds of a large matrix product.
// They choose among orders that all give the same result up to rounding.
constexpr double kWorkPerPairedRow = 60;
constexpr double kCachedElements = 1e5;  // about a second-level cache
constexpr double kLargestShare = 0.25;   // of the budget, for one row of one tensor
constexpr double kPenalty = 1e3;         // so that an order which fits beats any that does not

// From 0, for a tensor that stays in the cache, to 1.
double uncached(double elements) { return elements / (elements + kCachedElements); }

Cost writing(double elements) { return {elements * (5 + 20 * uncached(elements / 5)), elements}; }

// The kernels reuse what they load only across the axes that the other operand lacks. Where both
// have rows, each row of the wider is paired with a run of rows of the narrower.
Cost multiplying(const Subtree& out, const Subtree& a, const Subtree& b) {
  const auto [narrow, wide] = std::ranges::minmax(
      a, b, {}, [](const Subtree& subtree) { return std::pair(subtree.width, subtree.rows); });
  const bool paired = a.samples.any() && b.samples.any();
  const double span = out.width * out.depth, own = span / narrow.width;
  const double batch = narrow.width * wide.width / span / out.depth;
  const double vector = out.width < 4 ? span : std::max(own, batch);
  const double wide_reads = (paired && own < 2 ? out.rows : wide.rows) * wide.width;
  const double narrow_reads = (paired ? out.rows : narrow.rows) * narrow.width;
  return writing(out.rows * out.width) +
         Cost{out.rows * (span * (1 + 3 / vector) + (paired ? kWorkPerPairedRow : 0)) + wide_reads +
              narrow_reads * (1 + 3 * uncached(narrow.rows * narrow.width))};
}

}  // namespace

ProductTree::ProductTree(const Network& network, const CellIndex& index, double elements)
    : subtrees(2 * network.factors.size() - 1),
      network_(network),
      index_(index),
      elements_(elements),
      below_counts_(network.extents.size()) {
  for (int i = 0; const Factor& factor : network.factors) {
    Subtree& subtree = subtrees[i++];
    for (const int label : factor.below) subtree.ends.push_back({label, 1, 0});
    for (const int label : factor.above) {
      subtree.ends.push_back({label, 0, 1});
      ++below_counts_[label];
    }
    std::ranges::sort(subtree.ends, {}, &Subtree::End::label);
    subtree.width = network.width(factor.above) * network.width(factor.below);
    subtree.holds_moments = factor.above.empty() && factor.sample < 0;
    subtree.cost = factor.set_up;
    if (factor.sample < 0) continue;
    subtree.rows = index.estimate_rows(subtree.samples.set(factor.sample));
    subtree.cost = writing(subtree.rows * 2 * subtree.width);
  }
}

ProductOrder ProductTree::order() const {
  ProductOrder order;
  for (std::size_t i = factor_count(); i < subtrees.size(); ++i) order.push_back(subtrees[i].parts);
  return order;
}

void ProductTree::set_order(const ProductOrder& order) {
  for (std::size_t i = 0; i < order.size(); ++i) subtrees[factor_count() + i].parts = order[i];
  build(static_cast<int>(subtrees.size()) - 1);
}

double ProductTree::score() const {
  double total = 0;
  for (const Subtree& subtree : subtrees) total += subtree.score;
  return total;
}

void ProductTree::try_rotation(int product, int side, int inner, double allowance) {
  const int outside = subtrees[product].parts.at(side),
            middle = subtrees[product].parts.at(1 - side);
  if (middle < factor_count()) return;
  const int leaving = subtrees[middle].parts.at(inner),
            staying = subtrees[middle].parts.at(1 - inner);
  const double most = allowance * (subtrees[product].score + subtrees[middle].score);
  inner_.parts = {outside, staying};
  multiply(inner_, subtrees[outside], subtrees[staying]);
  if (inner_.rows * inner_.width > most) return;  // before the rows are counted, which is slow
  if (subtrees[outside].samples.any() && subtrees[staying].samples.any()) {
    inner_.rows = std::max(inner_.rows, index_.estimate_rows(inner_.samples));
  }
  price(inner_, subtrees[outside], subtrees[staying]);
  if (inner_.score > most) return;
  outer_.parts = {leaving, middle};
  multiply(outer_, subtrees[leaving], inner_);
  outer_.rows = subtrees[product].rows;
  price(outer_, subtrees[leaving], inner_);
  if (!(inner_.score + outer_.score <= most)) return;
  std::swap(subtrees[middle], inner_);
  std::swap(subtrees[product], outer_);
}

void ProductTree::build(int product) {
  if (product < factor_count()) return;
  Subtree& out = subtrees[product];
  for (const int part : out.parts) build(part);
  const Subtree &a = subtrees[out.parts[0]], &b = subtrees[out.parts[1]];
  multiply(out, a, b);
  if (a.samples.any() && b.samples.any()) {
    out.rows = std::max(out.rows, index_.estimate_rows(out.samples));
  }
  price(out, a, b);
}

// Gives `out` the rows of its larger part, which it has at least.
void ProductTree::multiply(Subtree& out, const Subtree& a, const Subtree& b) const {
  out.ends.clear();
  out.samples = a.samples | b.samples;
  out.rows = std::max(a.rows, b.rows);
  out.width = out.depth = 1;
  out.holds_moments = out.samples.none();
  for (auto i = a.ends.begin(), j = b.ends.begin(); i != a.ends.end() || j != b.ends.end();) {
    Subtree::End end =
        j == b.ends.end() || (i != a.ends.end() && i->label <= j->label) ? *i++ : *j++;
    if (j != b.ends.end() && j->label == end.label) {
      end.above += j->above;
      end.below += j++->below;
    }
    const bool closed = end.above == 1 && end.below == below_counts_[end.label];
    (closed ? out.depth : out.width) *= network_.extents[end.label];
    if (!closed) out.ends.push_back(end);
    out.holds_moments &= end.above == 1;
  }
}

void ProductTree::price(Subtree& out, const Subtree& a, const Subtree& b) const {
  out.cost = multiplying(out, a, b);
  out.solves = -1;
  double fixed = out.width;
  for (const int side : {0, 1}) {
    if (out.parts.at(side) >= factor_count()) continue;
    const Factor& factor = network_.factors[out.parts.at(side)];
    if (factor.kind != Factor::Kind::kMigration) continue;
    const Subtree &own = side == 0 ? a : b, &other = side == 0 ? b : a;
    const double modes = network_.width(factor.above);
    const Cost matrix = factor.solve * modes + writing(modes * modes + 2 * own.width);
    const Cost direct = factor.solve * (other.width / modes) + writing(out.width);
    out.cost = out.cost + matrix;
    fixed += matrix.elements;
    if (out.holds_moments && other.holds_moments && direct.work < out.cost.work) {
      out.cost = direct;
      out.solves = out.parts.at(side);
      fixed = direct.elements;
    }
  }
  const double excess = fixed / (kLargestShare * elements_);
  out.score = std::min(out.cost.work * (excess > 1 ? kPenalty * excess : 1), 1e200);
}

}  // namespace driftfit::sfs
