#include <algorithm>
#include <numeric>

#include "backend/cuda/launches.hpp"

namespace driftfit::backend::cuda {
namespace {

constexpr Index kEnoughThreads = Index{1} << 17;  // to fill the largest GPUs
constexpr Index kLeastPart = 64, kMostParts = 1024;

// The terms in order of their rows, then where each row's terms start, then their number.
std::vector<std::int32_t> bundle_terms(Workspace::Indices rows) {
  std::vector<std::int32_t> bundles(rows.size());
  std::iota(bundles.begin(), bundles.end(), 0);
  std::ranges::stable_sort(bundles, {}, [&](std::int32_t term) { return rows[term]; });
  for (std::int32_t i = 0; i < std::ssize(rows); ++i) {
    if (i == 0 || rows[bundles[i]] != rows[bundles[i - 1]]) bundles.push_back(i);
  }
  bundles.push_back(static_cast<std::int32_t>(rows.size()));
  return bundles;
}

Counter::Digit digit_of(const Loop& loop) {
  return {loop.extent, {loop.stride[kOut], loop.stride[kLeft], loop.stride[kRight]}};
}

// Neighbouring threads write neighbouring elements, and the longest sum needs no division.
void assign_loops(std::vector<Loop> loops, ContractKernel& kernel) {
  std::ranges::stable_sort(
      loops, {}, [](const Loop& loop) { return std::pair(loop.stride[kOut], -loop.extent); });
  kernel.inner = {1, {}};
  kernel.depth = kernel.outputs.count = 1;
  for (const Loop& loop : loops) {
    const bool summed = loop.stride[kOut] == 0;
    (summed ? kernel.depth : kernel.outputs.count) *= loop.extent;
    if (summed && &loop == loops.data()) {
      kernel.inner = digit_of(loop);
    } else {
      Counter& counter = summed ? kernel.outer : kernel.outputs.loops;
      counter.digits[counter.count++] = digit_of(loop);
    }
  }
}

}  // namespace

void contract(Workspace& workspace, const Contraction<double>& contraction) {
  if (contraction.nest->work() == 0) return;
  const Terms& terms = contraction.nest->terms;
  const Index term_count = terms.end - terms.begin;
  const auto table = [&](int operand) {
    return Workspace::Indices(terms.row.at(operand) + terms.begin, term_count);
  };
  const auto rows = [&](int operand) {
    return RowLookup{
        terms.row.at(operand) == nullptr ? nullptr : workspace.resident(table(operand)),
        terms.stride.at(operand)};
  };
  const auto skipped = [&](int operand) {
    return terms.row.at(operand) == nullptr ? terms.begin * terms.stride.at(operand) : 0;
  };

  ContractKernel kernel{};
  assign_loops(contraction.nest->loops, kernel);
  kernel.left = contraction.left + skipped(kLeft);
  kernel.right = contraction.right + skipped(kRight);
  kernel.left_rows = rows(kLeft);
  kernel.right_rows = rows(kRight);

  Outputs& outputs = kernel.outputs;
  outputs.out = contraction.out + skipped(kOut);
  outputs.accumulate = contraction.accumulate;
  outputs.rows = rows(kOut);
  outputs.bundle_size = terms.stride[kOut] == 0 ? term_count : 1;
  Index bundles = term_count / outputs.bundle_size;
  if (terms.stride[kOut] != 0 && terms.row[kOut] != nullptr) {
    const Workspace::Indices bundled = workspace.resident(table(kOut), bundle_terms);
    outputs.order = bundled.data();
    outputs.starts = bundled.data() + term_count;
    bundles = std::ssize(bundled) - term_count - 1;
  }
  outputs.count *= bundles;

  const Index typical_sum = kernel.depth * term_count / bundles;
  kernel.parts = std::clamp<Index>(
      std::min(kEnoughThreads / outputs.count, typical_sum / kLeastPart), 1, kMostParts);
  Queue& queue = workspace.queue();
  if (kernel.parts == 1) return queue.launch(kernel, LaunchShape::covering(outputs.count));
  const auto sums = workspace.allocate<double>(kernel.parts * outputs.count);
  kernel.partial_sums = sums.get();
  queue.launch(kernel, LaunchShape::covering(kernel.parts * outputs.count));
  queue.launch(AddPartsKernel{outputs, kernel.parts, sums.get()},
               LaunchShape::covering(outputs.count));
}

}  // namespace driftfit::backend::cuda
