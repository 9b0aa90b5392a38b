// Turns a plan into operations, and lays out each tensor for the kernels.
//
// A product runs fastest along labels that are contiguous in its result and in the operands that
// have them. So each product asks its parts for a `tail` of labels as their last axes.
#include <algorithm>
#include <tuple>

#include "sfs/neutral/program/factors.hpp"

namespace driftfit::sfs {
namespace {

constexpr double kLongEnough = 8;  // contiguous elements, to fill the vector registers
constexpr double kTooShort = 4;

bool has(const Labels& labels, int label) { return std::ranges::count(labels, label) > 0; }

bool has(const Subtree& subtree, int label) {
  return std::ranges::binary_search(subtree.ends, label, {}, &Subtree::End::label);
}

// Whether a subtree is a matrix product for each value of `label`, which is slow as its last axis.
bool batches_over(const Subtree& subtree, int label, const Plan& plan) {
  if (subtree.depth < kTooShort || subtree.solves >= 0) return false;
  const Subtree &a = plan.subtrees[subtree.parts[0]], &b = plan.subtrees[subtree.parts[1]];
  return has(a, label) && has(b, label) && a.width != b.width;
}

// The labels of a product, by where they occur. Each list ends with the best to run along.
struct Roles {
  Labels batch;               // everywhere
  Labels summed;              // in both parts only
  std::array<Labels, 2> own;  // in one part and the result

  Roles(const Subtree& out, const Subtree& a, const Subtree& b, const Network& network,
        const Plan& plan) {
    for (const auto& end : a.ends) {
      (!has(b, end.label) ? own[0] : has(out, end.label) ? batch : summed).push_back(end.label);
    }
    for (const auto& end : b.ends) {
      if (!has(a, end.label)) own[1].push_back(end.label);
    }
    for (Labels* labels : {&batch, &summed, &own[0], &own[1]}) {
      std::ranges::sort(*labels, {}, [&](int label) {
        const bool slow = batches_over(a, label, plan) || batches_over(b, label, plan);
        return std::tuple(!slow, network.extents[label], label);
      });
    }
  }
};

struct Computed {
  Tensor tensor;
  SharedGrouping grouping;  // null if it has no rows
};

class Lowering : FactorBuilder {
 public:
  Lowering(const Timeline& timeline, const Truncation& truncation, const Network& network,
           const CellIndex& index, const Plan& plan)
      : FactorBuilder(timeline, truncation, network, index), plan_(plan) {}

  Program run() {
    const auto [tensor, grouping] = compute(static_cast<int>(plan_.subtrees.size()) - 1, {});
    if (tensor.at.buffer != Program::kResult) {
      const backend::Terms terms{.end = grouping->rows(), .row = {grouping->cell_of_row.data()}};
      add(result(), tensor, one(), &terms);
    }
    return std::move(program);
  }

 private:
  Computed compute(int index, const Labels& tail) {
    const Subtree& subtree = plan_.subtrees[index];
    if (index < std::ssize(network_.factors)) {
      const Factor& factor = network_.factors[index];
      return {make(factor, tail), factor.sample < 0 ? nullptr : index_.leaf(factor.sample)};
    }
    if (!tail.empty() && batches_over(subtree, tail.back(), plan_)) {
      const auto [tensor, grouping] = multiply(index, {});
      return {arranged(tensor, tail), grouping};
    }
    if (subtree.solves < 0) return multiply(index, tail);
    const Tensor moments =
        compute(subtree.parts[subtree.parts[0] == subtree.solves ? 1 : 0], {}).tensor;
    return {migrate(network_.factors[subtree.solves], moments, tail), nullptr};
  }

  // The labels to run along if none are asked for: those of the operand that is reused most.
  [[nodiscard]] Labels best_tail(const Roles& roles, const Subtree& wide,
                                 const Subtree& narrow) const {
    const bool paired = wide.samples.any() && narrow.samples.any();
    const int reused = paired || wide.rows * wide.width < narrow.rows * narrow.width ? 0 : 1;
    std::array choices{&roles.own.at(reused), &roles.own.at(1 - reused), &roles.batch};
    if (roles.summed.empty()) std::ranges::rotate(choices, choices.begin() + 2);
    return **std::ranges::max_element(choices, {}, [&](const Labels* labels) {
      return std::min(network_.width(*labels), kLongEnough);
    });
  }

  [[nodiscard]] std::array<Labels, 2> tails_of_parts(const Roles& roles, const Labels& tail) const {
    const int side = !tail.empty() && has(roles.own[1], tail.back()) ? 1 : 0;
    const bool pointwise = !tail.empty() && has(roles.batch, tail.back());
    const Labels& group = pointwise ? roles.batch : roles.own.at(side);
    auto first = tail.end();
    while (first != tail.begin() && has(group, *(first - 1))) --first;
    const Labels run(first, tail.end());
    if (network_.width(run) < std::min(kTooShort, network_.width(roles.summed))) {
      return {roles.summed, roles.summed};
    }
    std::array tails{run, run};
    // The other part is read one number at a time. Its adjoint is written along its last axis.
    if (!pointwise) tails.at(1 - side) = roles.batch.empty() ? Labels() : roles.summed;
    return tails;
  }

  Computed multiply(int index, Labels tail) {
    auto [wide, narrow] = plan_.subtrees[index].parts;
    const auto size = [&](int i) {
      return std::pair(plan_.subtrees[i].width, plan_.subtrees[i].rows);
    };
    if (size(wide) < size(narrow)) std::swap(wide, narrow);
    const Roles roles(plan_.subtrees[index], plan_.subtrees[wide], plan_.subtrees[narrow], network_,
                      plan_);
    if (tail.empty()) tail = best_tail(roles, plan_.subtrees[wide], plan_.subtrees[narrow]);
    const auto tails = tails_of_parts(roles, tail);
    const Computed left = compute(wide, tails[0]), right = compute(narrow, tails[1]);
    event = plan_.events[index];

    // The result keeps its parts' order of axes, so that their loops fuse.
    std::vector<Axis> axes = axes_of(roles.batch);
    const int last = !tail.empty() && has(roles.own[1], tail.back()) ? 1 : 0;
    for (const int side : {1 - last, last}) {
      std::ranges::copy_if((side == 0 ? left : right).tensor.axes, std::back_inserter(axes),
                           [&](const Axis& axis) { return has(roles.own.at(side), axis.label); });
    }
    axes = ending_in(axes, tail);
    if (!left.grouping || !right.grouping) {
      const SharedGrouping& grouping = left.grouping ? left.grouping : right.grouping;
      if (grouping) axes.insert(axes.begin(), {kRow, grouping->rows()});
      return {product(axes, left.tensor, right.tensor), grouping};
    }
    const SharedGrouping joined = index_.join(left.grouping, right.grouping);
    program.groupings.push_back(joined);
    const bool whole = index + 1 == std::ssize(plan_.subtrees);
    const backend::Terms terms{.end = joined->rows(),
                               .row = {whole ? joined->cell_of_row.data() : nullptr,
                                       joined->left.data(), joined->right.data()},
                               .runs = joined->runs,
                               .shared = backend::kLeft};
    axes.insert(axes.begin(), {kRow, joined->rows()});
    const Tensor out = whole ? result() : allocate(axes);
    add(out, left.tensor, right.tensor, &terms);
    return {out, joined};
  }

  const Plan& plan_;
};

}  // namespace

Program lower(const Timeline& timeline, const Truncation& truncation, const Network& network,
              const CellIndex& index, const Plan& plan) {
  return Lowering(timeline, truncation, network, index, plan).run();
}

}  // namespace driftfit::sfs
