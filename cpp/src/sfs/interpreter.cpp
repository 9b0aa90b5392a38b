#include "sfs/machine.hpp"

namespace driftfit::sfs {

std::unique_ptr<Interpreter> interpret(const Job& job, Storage<double>& storage) {
  return std::make_unique<Machine<double>>(job, &storage);
}

}  // namespace driftfit::sfs
