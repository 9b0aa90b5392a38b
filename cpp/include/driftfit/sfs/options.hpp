#pragma once

#include "driftfit/execution.hpp"

namespace driftfit::sfs {

struct Options {
  /// Trades accuracy for time. It is the relative error allowed in an entry of a spectrum; a
  /// log-likelihood is allowed 1000 times as much. docs/method.md gives the bounds with migration.
  double tolerance = 1e-6;

  /// The bytes that an evaluation may work in. Larger jobs run in chunks, or are refused.
  double memory = 2e9;

  Execution execution{};
};

}  // namespace driftfit::sfs
