#pragma once

#include <algorithm>

#include "backend/contraction.hpp"

namespace driftfit::backend::cpu {

/// Presents several loops as one, by listing a block of its offsets into each operand.
class Offsets {
 public:
  static constexpr Index kBlock = 192;

  Index at[3][kBlock];

  /// Loops are added from the innermost outwards.
  void add(const Loop& loop) {
    loops_[count_++] = loop;
    inner_ *= loop.extent;
  }

  /// Makes the terms of one run the outermost loop.
  void set_run(const Terms& terms, Index begin, Index end) {
    terms_ = &terms;
    first_term_ = begin;
    run_ = end - begin;
    loaded_ = -1;
  }

  [[nodiscard]] Index size() const { return inner_ * run_; }

  /// Lists the block that begins at `start`, and returns its length.
  Index load(Index start) {
    const Index length = std::min(kBlock, size() - start);
    if (start != loaded_) fill(start, length);
    loaded_ = start;
    return length;
  }

 private:
  void fill(Index start, Index length) {
    if (count_ == 0 && terms_ != nullptr) {
      for (int operand = 0; operand < 3; ++operand) {
        for (Index i = 0; i < length; ++i) at[operand][i] = term_offset(operand, start + i);
      }
      return;
    }
    const Loop inner = count_ > 0 ? loops_[0] : Loop{1, {}};
    for (Index done = 0; done < length;) {
      const Index first = (start + done) % inner.extent;
      Index rest = (start + done) / inner.extent;
      std::array<Index, 3> base{};
      for (int level = 1; level < count_; ++level) {
        const Index i = rest % loops_[level].extent;
        rest /= loops_[level].extent;
        for (int operand = 0; operand < 3; ++operand) {
          base[operand] += i * loops_[level].stride[operand];
        }
      }
      const Index stretch = std::min(inner.extent - first, length - done);
      for (int operand = 0; operand < 3; ++operand) {
        Index offset = base[operand] + first * inner.stride[operand] + term_offset(operand, rest);
        for (Index i = 0; i < stretch; ++i, offset += inner.stride[operand]) {
          at[operand][done + i] = offset;
        }
      }
      done += stretch;
    }
  }

  [[nodiscard]] Index term_offset(int operand, Index member) const {
    return terms_ == nullptr || operand == terms_->shared
               ? 0
               : terms_->offset(operand, first_term_ + member);
  }

  Loop loops_[kMostLoops];
  int count_ = 0;
  Index inner_ = 1, run_ = 1, first_term_ = 0, loaded_ = -1;
  const Terms* terms_ = nullptr;
};

}  // namespace driftfit::backend::cpu
