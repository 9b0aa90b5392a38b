// The event tree: the demography as the sample's lineages meet it, from the present into the past.
//
// A branch is one deme's allele frequency between two events, and is one axis of a tensor. Events
// consume branches and start new ones. Branches that an event has linked stay in one tensor.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "model/size_curve.hpp"

namespace driftfit::sfs {

/// Stands for the branch of a deme that holds no lineages.
inline constexpr int kNoBranch = -1;

/// Time that a branch spends, without migration, within one epoch.
struct Stretch {
  Era era;
  const Quantity *recent, *ancient;

  [[nodiscard]] bool endless() const { return std::isinf(ancient->constant); }
};

struct Branch {
  int event;  ///< that starts it
  std::vector<Stretch> stretches{};
};

/// Migration between two of an event's demes, given by their positions in it.
struct Flow {
  int source, dest;
  const Quantity* rate;

  bool operator==(const Flow&) const = default;
};

/// Time in which demes that exchange migrants keep their epochs and rates.
struct Period {
  std::vector<Era> eras;
  std::vector<Flow> flows;
  const Quantity *recent, *ancient;
};

struct Event {
  enum class Kind : std::uint8_t {
    kSample,     ///< starts a branch from the data
    kMerge,      ///< in[0] and in[1] both become out[0]
    kPulse,      ///< in[0] becomes out[0]; the frequency on in[1] is move * out[0] + stay * out[1]
    kMigration,  ///< in[i] becomes out[i] over the periods
  };

  Kind kind;
  double time;
  std::vector<int> demes;  ///< one for each of `in`; for a sample, its deme
  std::vector<int> in{}, out{};
  Quantity stay{}, move{};
  std::vector<Period> periods{};

  int sample = -1;
  Quantity inbreeding{};  ///< of that sample
  int parent = -1;
  std::vector<int> children{};  ///< the events whose tensors it joins
  std::vector<int> axes{};      ///< the branches of the tensor that it leaves
};

/// Points into the demography and samples that it was built from.
struct Timeline {
  std::vector<Event> events;  ///< children before parents; the last is the root
  std::vector<Branch> branches;

  /// Events at one time go: samples, then pulses from last to first, then the starts of demes.
  Timeline(const Demography& demography, const std::vector<Sample>& samples,
           std::span<const double> parameters);
};

/// When a migration ends and starts, with the limits of its demes for what it leaves out.
std::pair<const Quantity*, const Quantity*> migration_period(const Demography& demography,
                                                             const Migration& migration,
                                                             std::span<const double> parameters);

std::string describe(const Event& event, const Demography& demography);

}  // namespace driftfit::sfs
