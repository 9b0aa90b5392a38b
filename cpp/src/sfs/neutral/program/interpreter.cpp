#include "sfs/neutral/program/interpreter_in.hpp"

namespace driftfit::sfs {

std::unique_ptr<Interpreter> interpret(const ProgramInputs& inputs, Storage<double>& storage) {
  return std::make_unique<InterpreterIn<double>>(inputs, &storage);
}

}  // namespace driftfit::sfs
