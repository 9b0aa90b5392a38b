#include "sfs/neutral/program/builder.hpp"

#include <algorithm>
#include <stdexcept>

namespace driftfit::sfs {
namespace {

using backend::Loop;

// One loop for each label, outermost first, with neighbours fused where all three strides allow.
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
          loop.stride.at(i) = match->stride;
        }
      }
      if (loop.extent != 1) loops.push_back(loop);
    }
  }
  const auto reach = [](const Loop& loop) { return std::ranges::max(loop.stride); };
  std::ranges::sort(loops, [&](const Loop& a, const Loop& b) {
    return std::pair(reach(a), a.stride) > std::pair(reach(b), b.stride);
  });
  for (std::size_t inner = loops.size(); inner-- > 0;) {
    const auto outer = std::ranges::find_if(loops, [&](const Loop& loop) {
      const auto& [extent, stride] = loops[inner];
      return loop.stride == std::array{stride[0] * extent, stride[1] * extent, stride[2] * extent};
    });
    if (outer == loops.end()) continue;
    *outer = {outer->extent * loops[inner].extent, loops[inner].stride};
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

std::vector<Axis> ending_in(std::vector<Axis> axes, const Labels& tail) {
  for (const int label : tail) {
    const auto axis = std::ranges::find(axes, label, &Axis::label);
    std::rotate(axis, axis + 1, axes.end());
  }
  return axes;
}

Builder::Builder(Index cells)
    : result_(allocate({{kRow, cells}})), one_(table({Table::Kind::kOnes}, {})) {}

Tensor Builder::allocate(std::vector<Axis> axes) {
  Index size = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    axis->stride = size;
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
    nest.terms.stride.at(i) = rows == nullptr ? 0 : rows->stride;
  }
  append(out, left, right, std::move(nest));
}

Tensor Builder::product(std::vector<Axis> axes, const Tensor& left, const Tensor& right) {
  Tensor out = allocate(std::move(axes));
  add(out, left, right);
  return out;
}

Tensor Builder::arranged(const Tensor& tensor, const Labels& tail) {
  const std::vector<Axis> axes = ending_in(tensor.axes, tail);
  const bool same = std::ranges::equal(axes, tensor.axes, {}, &Axis::label, &Axis::label);
  return same ? tensor : product(axes, tensor, one());
}

void Builder::add_migration(const Tensor& out, const Tensor& in, const Tensor& rates,
                            MigrationLayout migration) {
  append(out, in, rates, {loops_of({&out, &in, &one_}, true), {}});
  program.operations.back().migration = std::move(migration);
}

}  // namespace driftfit::sfs
