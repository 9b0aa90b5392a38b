#include <cstdlib>
#include <string>

#include "backend/kernels.hpp"
#include "driftfit/errors.hpp"
#include "driftfit/execution.hpp"

extern "C" {
const driftfit::backend::Kernels* driftfit_kernels_baseline();
const driftfit::backend::Kernels* driftfit_kernels_avx2();
const driftfit::backend::Kernels* driftfit_kernels_avx512();
}

namespace driftfit::backend {

const std::vector<const Kernels*>& available_kernels() {
  static const auto available = [] {
    std::vector<const Kernels*> found;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl")) {
      found.push_back(driftfit_kernels_avx512());
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
      found.push_back(driftfit_kernels_avx2());
    }
#endif
    found.push_back(driftfit_kernels_baseline());
    return found;
  }();
  return available;
}

const Kernels& kernels() {
  static const Kernels* const chosen = [] {
    const char* wanted = std::getenv("DRIFTFIT_ISA");
    std::string names;
    for (const Kernels* candidate : available_kernels()) {
      if (wanted == nullptr || std::string(wanted) == candidate->name) return candidate;
      names += std::string(" ") + candidate->name;
    }
    throw InputError("DRIFTFIT_ISA is '" + std::string(wanted) + "', but this CPU runs:" + names);
  }();
  return *chosen;
}

}  // namespace driftfit::backend

const char* driftfit::instruction_set() { return backend::kernels().name; }
