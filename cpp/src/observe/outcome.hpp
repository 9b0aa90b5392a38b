// What one sample can show at a site. The chance of each is a polynomial in its deme's frequency.
#pragma once

#include <cstdint>

namespace driftfit::sfs {

/// A true cell holds, in place of each sample's derived count, the code of an outcome. A plain
/// count is its own code.
struct Outcome {
  /// The allele, if any, that no individual shows beyond doubt.
  enum class Weak : std::uint8_t { kNeither, kDerived, kAncestral };

  int size;
  int derived;  ///< or size + 1, for any count at all
  Weak weak = Weak::kNeither;
  bool centred = false;  ///< less its chance where the allele is absent
  int depth_class = 0;

  static Outcome any(int size) { return {size, size + 1}; }
  static Outcome of(int size, int code) {
    const int variant = code / (size + 2);
    return {size, code % (size + 2), static_cast<Weak>(variant / 2 % 3), variant % 2 == 1,
            variant / 6};
  }

  [[nodiscard]] bool is_any() const { return derived > size; }
  [[nodiscard]] int code() const {
    return derived +
           (size + 2) * (6 * depth_class + 2 * static_cast<int>(weak) + (centred ? 1 : 0));
  }
};

}  // namespace driftfit::sfs
