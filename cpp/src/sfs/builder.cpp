#include "sfs/builder.hpp"

#include <algorithm>
#include <stdexcept>

namespace driftfit::sfs {
namespace {

using backend::kLeft;
using backend::kOut;
using backend::kRight;
using backend::Loop;

constexpr Index kShortRun = 8;  // of contiguous elements, too few to fill the vector registers

// One loop for each label, outermost first, with neighbours fused where all three steps allow.
std::vector<Loop> loops_of(const std::array<const Tensor*, 3>& operands, bool with_rows) {
  std::vector<Loop> loops;
  const auto seen = [&](int label, int before) {
    return std::any_of(operands.begin(), operands.begin() + before,
                       [&](const Tensor* t) { return t->find(label) != nullptr; });
  };
  for (int operand = 0; operand < 3; ++operand) {
    for (const Axis& axis : operands.at(operand)->axes) {
      if (seen(axis.label, operand) || (axis.label == kRow && !with_rows)) continue;
      Loop loop{axis.extent, {}};
      for (int i = operand; i < 3; ++i) {
        if (const Axis* match = operands.at(i)->find(axis.label)) {
          loop.extent = std::min(loop.extent, match->extent);
          loop.step.at(i) = match->step;
        }
      }
      if (loop.extent != 1) loops.push_back(loop);
    }
  }
  const auto reach = [](const Loop& loop) { return std::ranges::max(loop.step); };
  std::ranges::sort(loops, [&](const Loop& a, const Loop& b) {
    return std::pair(reach(a), a.step) > std::pair(reach(b), b.step);
  });
  for (std::size_t inner = loops.size(); inner-- > 0;) {
    const auto outer = std::ranges::find_if(loops, [&](const Loop& loop) {
      const auto& [extent, step] = loops[inner];
      return loop.step == std::array{step[0] * extent, step[1] * extent, step[2] * extent};
    });
    if (outer == loops.end()) continue;
    *outer = {outer->extent * loops[inner].extent, loops[inner].step};
    loops.erase(loops.begin() + static_cast<Index>(inner));
  }
  if (loops.size() > backend::kMostLoops) throw std::logic_error("a tensor has too many axes");
  return loops;
}

}  // namespace

const Axis* Tensor::find(int label) const {
  const auto found = std::ranges::find(axes, label, &Axis::label);
  return found == axes.end() ? nullptr : &*found;
}

Index Tensor::size() const {
  Index size = 1;
  for (const Axis& axis : axes) size *= axis.extent;
  return size;
}

Tensor Tensor::renamed(int from, int to) const {
  Tensor other = *this;
  for (Axis& axis : other.axes) axis.label = axis.label == from ? to : axis.label;
  return other;
}

Tensor Tensor::without(int label) const {
  Tensor other = *this;
  std::erase_if(other.axes, [&](const Axis& axis) { return axis.label == label; });
  return other;
}

Tensor Tensor::truncated(int label, Index extent) const {
  Tensor other = *this;
  for (Axis& axis : other.axes)
    axis.extent = axis.label == label ? std::min(axis.extent, extent) : axis.extent;
  return other;
}

Tensor Tensor::edge(const Tensor& other) const {
  Tensor kept = *this;
  std::erase_if(kept.axes, [&](const Axis& axis) {
    return axis.label != kRow && other.find(axis.label) == nullptr;
  });
  return kept;
}

Builder::Builder(Index cells)
    : result_(allocate({{kRow, cells}})), one_(table({Table::Kind::kOne}, {})) {}

Tensor Builder::allocate(std::vector<Axis> axes) {
  Index size = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    axis->step = size;
    size *= axis->extent;
  }
  program.buffers.push_back({size});
  return {{static_cast<int>(program.buffers.size()) - 1}, std::move(axes)};
}

Tensor Builder::table(const Table& table, std::vector<Axis> axes, std::vector<int> parameters) {
  Tensor tensor = allocate(std::move(axes));
  Buffer& buffer = program.buffers.back();
  buffer.table = table;
  buffer.varies = !parameters.empty();
  buffer.parameters = std::move(parameters);
  return tensor;
}

void Builder::append(const Tensor& out, const Tensor& left, const Tensor& right,
                     backend::Nest nest) {
  auto& buffers = program.buffers;
  buffers[out.at.buffer].varies |=
      buffers[left.at.buffer].varies || buffers[right.at.buffer].varies;
  program.operations.push_back({{out.at, left.at, right.at}, std::move(nest), std::nullopt, event});
}

void Builder::add(const Tensor& out, const Tensor& left, const Tensor& right,
                  const backend::Terms* terms) {
  const std::array operands{&out, &left, &right};
  backend::Nest nest{loops_of(operands, terms == nullptr),
                     terms == nullptr ? backend::Terms{} : *terms};
  for (int i = 0; terms != nullptr && i < 3; ++i) {
    const Axis* const rows = operands.at(i)->find(kRow);
    nest.terms.step.at(i) = rows == nullptr ? 0 : rows->step;
  }
  append(out, left, right, std::move(nest));
}

Tensor Builder::product(std::vector<Axis> axes, const Tensor& left, const Tensor& right,
                        const backend::Terms* terms) {
  Tensor out = allocate(std::move(axes));
  add(out, left, right, terms);
  return out;
}

Tensor Builder::apply(const Tensor& matrix, const Tensor& tensor, int kept) {
  std::vector<Axis> axes, fresh;
  std::size_t place = 0;
  Index trailing = 1;
  for (const Axis& axis : tensor.axes) {
    const bool shared = matrix.find(axis.label) != nullptr;
    if (!shared || axis.label == kept) axes.push_back(axis);
    trailing = shared ? 1 : trailing * axis.extent;
    if (shared) place = axes.size();
  }
  std::ranges::copy_if(matrix.axes, std::back_inserter(fresh),
                       [&](const Axis& axis) { return tensor.find(axis.label) == nullptr; });
  std::ranges::sort(fresh, {}, &Axis::extent);
  if (!fresh.empty() && trailing < std::min(kShortRun, fresh.back().extent)) place = axes.size();
  axes.insert(axes.begin() + static_cast<Index>(place), fresh.begin(), fresh.end());
  return product(std::move(axes), tensor, matrix);
}

void Builder::transport(const Tensor& out, const Tensor& in, const Tensor& rates,
                        Transport transport) {
  append(out, in, rates, {loops_of({&out, &in, &one_}, true), {}});
  program.operations.back().transport = std::move(transport);
}

}  // namespace driftfit::sfs
