// A demes model whose numbers depend on parameters. Times are generations before the present,
// sizes count diploids, and migration runs forward in time, all as in the demes specification.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace driftfit::sfs {

/// constant + the sum of weight * parameters[index]. This covers a fixed number, a shared or
/// inherited parameter, a time in years, and a proportion that is the remainder of others.
struct Quantity {
  using Term = std::pair<int, double>;  ///< index, weight

  double constant = 0;
  std::vector<Term> terms;

  Quantity(double fixed = 0, std::vector<Term> free = {})
      : constant(fixed), terms(std::move(free)) {}

  static Quantity parameter(int index) { return {0, {{index, 1.0}}}; }

  [[nodiscard]] double at(std::span<const double> parameters) const {
    double value = constant;
    for (const auto& [index, weight] : terms) value += weight * parameters[index];
    return value;
  }

  bool operator==(const Quantity&) const = default;
};

enum class SizeFunction : std::uint8_t { kExponential, kLinear };

/// Runs from the previous epoch's end, or the deme's start, to `end_time`. Equal sizes make it
/// constant, which an epoch with an infinite start must be.
struct Epoch {
  Quantity end_time;
  Quantity start_size;
  Quantity end_size;
  SizeFunction size_function = SizeFunction::kExponential;
};

struct Deme {
  std::string name;
  std::vector<Epoch> epochs;  ///< oldest first
  Quantity start_time = std::numeric_limits<double>::infinity();
  std::vector<int> ancestors{};         ///< indices of earlier demes
  std::vector<Quantity> proportions{};  ///< one for each ancestor; they sum to 1
};

/// At `time`, each source replaces its proportion of `dest`. Tied pulses happen in list order.
struct Pulse {
  std::vector<int> sources;
  int dest = 0;
  Quantity time;
  std::vector<Quantity> proportions;
};

/// Each generation, the fraction `rate` of `dest` comes from `source`. A time that is left out
/// is the limit of the period in which both demes exist.
struct Migration {
  int source = 0;
  int dest = 0;
  Quantity rate;
  std::optional<Quantity> start_time{};
  std::optional<Quantity> end_time{};
};

struct Demography {
  std::vector<Deme> demes;
  std::vector<Pulse> pulses{};
  std::vector<Migration> migrations{};
  int parameter_count = 0;
};

/// One axis of a spectrum. Several may come from one deme.
struct Sample {
  int deme = 0;
  std::optional<Quantity> time{};  ///< by default the deme's end time
  Quantity inbreeding{};  ///< F, the chance that an individual's two copies are one lineage
};

}  // namespace driftfit::sfs
