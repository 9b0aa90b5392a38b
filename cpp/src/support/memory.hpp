#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <memory>

namespace driftfit {

/// Uninitialised elements. A large array asks for huge pages, which are far quicker to touch first.
template <class T>
std::unique_ptr<T[]> make_large_array(std::size_t count) {
  auto array = std::make_unique_for_overwrite<T[]>(count);
#ifdef MADV_HUGEPAGE
  constexpr std::size_t kHugePage = std::size_t{1} << 21;
  char* const start = reinterpret_cast<char*>(array.get());
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(start) % kHugePage;
  if (count * sizeof(T) >= skipped + kHugePage) {
    madvise(start + skipped, (count * sizeof(T) - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
#endif
  return array;
}

}  // namespace driftfit
