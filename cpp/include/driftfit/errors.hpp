// Failures that are the caller's to mend. Any other exception is a bug in driftfit.
#pragma once

#include <stdexcept>

namespace driftfit {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Data or options that break a stated rule.
struct InputError : Error {
  using Error::Error;
};

/// A model, or parameter values, that are invalid or that driftfit cannot represent.
struct ModelError : Error {
  using Error::Error;
};

/// A valid request that needs more memory, time or precision than is allowed.
struct LimitError : Error {
  using Error::Error;
};

/// A GPU that is missing, full or faulty.
struct DeviceError : Error {
  using Error::Error;
};

}  // namespace driftfit
