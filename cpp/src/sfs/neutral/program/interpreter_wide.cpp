#include "sfs/neutral/program/interpreter_in.hpp"
#include "support/wide.hpp"

namespace driftfit::sfs {

std::unique_ptr<Interpreter> interpret_wide(const ProgramInputs& inputs, Precision precision) {
  return with_wide_scalar(precision, [&](auto scalar) -> std::unique_ptr<Interpreter> {
    return std::make_unique<InterpreterIn<typename decltype(scalar)::type>>(inputs, nullptr);
  });
}

}  // namespace driftfit::sfs
