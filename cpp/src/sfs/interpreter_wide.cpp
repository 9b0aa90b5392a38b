#include "sfs/machine.hpp"
#include "spectral/wide.hpp"

namespace driftfit::sfs {

std::unique_ptr<Interpreter> interpret_wide(const Job& job, spectral::Precision precision) {
  return spectral::with_wide_scalar(precision, [&](auto scalar) -> std::unique_ptr<Interpreter> {
    return std::make_unique<Machine<typename decltype(scalar)::type>>(job, nullptr);
  });
}

}  // namespace driftfit::sfs
