// The time steps of a migration event, and the modes that each must keep.
//
// Both follow from the model alone, before anything is solved: every column of a tensor, and every
// derivative, takes the same steps, and the cost is known in advance. Steps are short at the recent
// end of a period, where fast modes still reach the sample, and grow geometrically from there.
#pragma once

#include <span>
#include <vector>

#include "sfs/envelope.hpp"
#include "sfs/timeline.hpp"

namespace driftfit::sfs {

/// What is known about the lineages in the demes of a migration event at one time.
struct Lineages {
  std::vector<Envelope> envelopes;  ///< of each deme's modes; their costs add up
  Envelope degree;                  ///< of the sum of those modes
  std::vector<double> means;        ///< at least the expected number in each deme
};

struct TimeStep {
  int period;
  double from, to;                  ///< fractions of the period, from its recent end
  std::vector<Envelope> envelopes;  ///< that hold throughout the step
  Envelope degree;
};

struct Schedule {
  std::vector<TimeStep> steps;  ///< from recent to ancient
  std::ptrdiff_t rate_count = 0;
  double modes = 0;       ///< an estimate, summed over the steps
  double most_modes = 0;  ///< in one step
  double stiffness = 0;   ///< the most migrations that a lineage can expect
  double work = 0;        ///< of one solve, in multiply-adds of a matrix product
};

/// Moves `lineages` from the event's recent end to its ancient end.
Schedule make_schedule(const Event& event, std::span<const double> parameters, Lineages& lineages);

/// Each step's numbers as the backend takes them, from recent to ancient.
std::vector<Number> rate_table(const Event& event, const Schedule& schedule, const Point& point);

/// Bounds the expected number of lineages after drift, with `clock` the integral of 1 / N.
double coalesce(double lineages, double clock);

}  // namespace driftfit::sfs
