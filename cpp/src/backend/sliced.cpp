#include "backend/sliced.hpp"

#include <algorithm>

namespace driftfit::backend {
namespace {

constexpr double kSliceWork = 5e5;     // enough to repay waking a thread
constexpr double kLongestSlice = 1e9;  // short enough for Ctrl-C
constexpr double kUsualSlices = 32;
constexpr double kWorkPerCopiedElement = 400;
constexpr double kMostCopiedElements = 4e6;
constexpr Index kShortestStretch = 96;  // of a loop that a kernel may vectorise or tile

Index units(const Terms& terms) {
  return terms.runs.empty() ? terms.end - terms.begin : std::ssize(terms.runs) - 1;
}

}  // namespace

Slicing::Slicing(const Nest& nest, double work, Index out_size) {
  const double wanted = std::min(work / kSliceWork, std::max(kUsualSlices, work / kLongestSlice));
  if (wanted < 2) return;
  const auto size = static_cast<double>(out_size);
  const double copies = std::min(work / kWorkPerCopiedElement, kMostCopiedElements) / size;
  const auto consider = [&](Index units_to_cut, int which, bool apart) {
    const auto slices = static_cast<Index>(
        std::min({wanted, static_cast<double>(units_to_cut), apart ? wanted : copies}));
    if (slices > count * (apart || !separate ? 1 : 2) && (count == 1 || slices >= 2 * count)) {
      count = slices;
      loop = which;
      separate = apart;
    }
  };
  const Terms& terms = nest.terms;
  consider(units(terms), -1,
           terms.shared == kOut || (terms.row[kOut] == nullptr && terms.stride[kOut] != 0));
  for (int i = 0; i < std::ssize(nest.loops); ++i) {
    const auto& [extent, stride] = nest.loops[i];
    const bool independent = stride[kOut] > 1 && stride[kLeft] > 1 && stride[kRight] > 1;
    const bool outermost = i == 0 && nest.loops.size() > 3;
    consider(independent || outermost ? extent : extent / kShortestStretch, i, stride[kOut] != 0);
  }
}

std::array<Index, 3> Slicing::narrow(Nest& nest, Index slice) const {
  const Index extent = loop < 0 ? units(nest.terms) : nest.loops[loop].extent;
  const Index first = extent * slice / count, length = extent * (slice + 1) / count - first;
  if (loop >= 0) {
    Loop& cut = nest.loops[loop];
    cut.extent = length;
    return {first * cut.stride[kOut], first * cut.stride[kLeft], first * cut.stride[kRight]};
  }
  Terms& terms = nest.terms;
  if (terms.runs.empty()) {
    terms.begin += first;
    terms.end = terms.begin + length;
  } else {
    terms.runs = terms.runs.subspan(first, length + 1);
    terms.begin = terms.runs.front();
    terms.end = terms.runs.back();
  }
  return {};
}

}  // namespace driftfit::backend
