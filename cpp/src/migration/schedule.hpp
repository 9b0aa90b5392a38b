// The time steps of a migration event, and the modes that each must keep.
//
// Both follow from the model alone, before anything is solved: every column of a tensor, and every
// derivative, takes the same steps, and the cost is known in advance.
//
// Which modes. Going back from the sample, each deme has an envelope (basis/envelope.hpp). Over a
// step, let c be the deme's clock, a the number of lineages that arrive in it, and m the integral
// of the rate at which one of its own leaves. An arrival multiplies the polynomial by a linear
// factor, which shares each mode equally between its two neighbours. A departure lowers the degree
// by one; mode k has k lineages to lose, and is taken to lose them at half their rate. So the
// weights w_k follow, in fractions of the step and with w_0 held at 1,
//
//     w_k' = -k(k - 1)/4 c w_k  +  a (w_{k-1} - 2 w_k + w_{k+1})/2  +  m k (w_{k+1} - w_k)/2.
//
// That is a model and no bound; the error estimates are calibrated with it in place. Migration
// never raises the total degree, so the sum of the demes' modes has an envelope too. Drift damps it
// at least as fast as it would damp the best spread of that many lineages over the demes.
//
// Which steps. With a step of length h, a mode that decays at the rate r is multiplied by the
// (7, 8) Pade approximant of exp(-z), for z = r h. Its error starts as
//
//     7! 8! / (15! 16!) z^16 = (z / 11.8)^16.
//
// A mode whose attenuation is `slack` below the limit may be off by about exp(-slack). That bounds
// the steps near the recent end of a period, where fast modes still reach the sample. Further back,
// a step of g times the time to that end has its error damped by exp(-z / g), whatever the rate.
#pragma once

#include <span>
#include <vector>

#include "basis/envelope.hpp"
#include "model/timeline.hpp"

namespace driftfit::sfs {

/// What is known about the lineages in the demes of a migration event at one time.
struct Lineages {
  std::vector<Envelope> envelopes;  ///< of each deme's modes; their attenuations add up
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
