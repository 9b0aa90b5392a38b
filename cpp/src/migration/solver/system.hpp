// The moment equations under migration, in time steps of the Radau IIA method.
//
// With x_i the frequency in deme i, the moment phi[k] is the sum over mutations of the product of
// b_{k_i}(x_i). Here b_1 is 2x - 1, which gives every mode a parity. Let e_i be a unit step in k_i,
// u = x - 1/2, and psi_i the moments with P_k(2x - 1) in place of b_k on axis i, which is a running
// sum of every second moment. Forward in time, drift and new mutations (mode_sets.hpp) give
//
//     phi[k]' = influx[k] - the sum over i of k_i (k_i - 1) / 4N_i phi[k].
//
// A flow from deme j into deme i has the generator rate * (u_j - u_i) d/dx_i. Legendre's identities
// give b_k' = 2(2k - 1) P_{k-1} and u b_k' = k b_k + (2k - 1) P_{k-2}. So it adds to phi[k]'
//
//     rate * { 2(2 k_i - 1) (u_j psi_i)[k - e_i]  -  (2 k_i - 1) psi_i[k - 2 e_i]  -  k_i phi[k] }.
//
// Here (u_j psi_i)[k] has u_j as one more factor. By `ModeNumbers`, that is half of up times
// psi_i[k + e_j] plus half of down times psi_i[k - e_j]. A moment with a negative index is 0.
//
// A flow never raises the total degree. So the stages are solved one degree after another, and only
// the move of one lineage, k - e_i + e_j, couples the unknowns of a degree.
//
// The structures here own nothing, and point into the memory of the device that runs the solver.
#pragma once

#include <cstdint>

#include "support/index.hpp"
#include "support/portable.hpp"

namespace driftfit::migration {

inline constexpr int kStages = 8;

/// A number at each of a step's stages; the last is the step's end.
struct alignas(64) Stages {
  double at[kStages];
};

/// For phi' = L phi + source, the stages Y of a step of length h from y0 solve
/// (B - hL) Y = B 1 y0 + h source, where B is the inverse of the method's matrix.
struct Radau {
  static constexpr int kBinsPerOctave = 32, kOctaves = 48;
  static constexpr double kLeastShift = 8;

  Stages times;  ///< as fractions of the step
  Stages start;  ///< B 1

  /// Columns of the inverse of B + d, then of its transpose, for d at the start of each bin. The
  /// bins divide each octave of kLeastShift + d evenly.
  Stages resolvents[kBinsPerOctave * kOctaves * 2 * kStages];

  static const Radau& tables();
};

/// What the equations need of mode k of one deme: k, k(k - 1)/4, 2k - 1, and two for the factor u.
struct ModeNumbers {
  double lineages, decay, slope, up, down;  ///< 2u b_k = up b_{k+1} + down b_{k-1}
};

/// The numbers from 0 to `size`, cut into waves. Those of one wave do not depend on each other.
struct Waves {
  Index size;
  int count = 1;
  const std::int32_t* cuts = nullptr;  ///< wave w starts at cuts[w * stride] - cuts[0]
  int stride = 1;

  [[nodiscard]] DRIFTFIT_PORTABLE Index start(int wave) const {
    return wave == 0 ? 0 : wave == count ? size : cuts[wave * stride] - cuts[0];
  }
};

/// One step, with the modes that it keeps. With a mode, it keeps all lower ones. They are in order
/// of degree, then of a colour that the move of a lineage always changes; there is a colour for
/// each deme. A link to a mode that is not kept is `size`, which indexes a zero.
struct Step {
  struct Flow {
    int source, dest;
  };
  struct Links {
    std::int32_t moved;    ///< k - e_i + e_j
    std::int32_t raised;   ///< the highest kept of k - 3 e_i + e_j, k - 5 e_i + e_j, ...
    std::int32_t lowered;  ///< k - e_i - e_j
  };

  int demes, flow_count, degrees, size;
  const Flow* flows;
  const std::int32_t* colour_starts;  ///< [degree][colour], then `size`
  const std::uint16_t* modes;         ///< [mode][deme]
  const std::int32_t* two_below;      ///< [mode][deme]
  const Links* links;                 ///< [mode][flow]
  const float* weights;               ///< how much of an error in each can reach the result
  const float* influx;                ///< the rate at which new mutations feed each
  const std::int32_t* previous;       ///< each mode's position in the step before
  Index rates;                        ///< its offset in the table of rates
  Index kept;                         ///< its offset in a column's stages, of which it has size + 1

  [[nodiscard]] DRIFTFIT_PORTABLE Index first_of(int degree) const {
    return colour_starts[degree * demes];
  }
  [[nodiscard]] DRIFTFIT_PORTABLE Waves by_degree() const {
    return {size, degrees, colour_starts, demes};
  }
  [[nodiscard]] DRIFTFIT_PORTABLE Waves by_colour(int degree) const {
    return {first_of(degree + 1) - first_of(degree), demes, colour_starts + degree * demes};
  }
};

/// A step's numbers, in one array: its length h; h times each flow's rate; then, for each deme,
/// h / N at each stage.
constexpr Index rate_count(Index demes, Index flows) { return 1 + flows + demes * kStages; }

/// Where a step's modes lie in a column of a dense tensor, and the change between mode 1 as x, in
/// the tensor, and as 2x - 1, in the step.
struct Boundary {
  struct Element {
    Index mode, offset;
  };
  struct Pair {
    std::int32_t one, zero;  ///< a mode with a 1 on some axis, and with a 0 there
  };

  Index element_count;
  const Element* elements;
  const Pair* pairs;
  const std::int32_t* pair_starts;  ///< for each axis, then their number
};

/// Carries each column of a tensor through the steps. Column 0 gets the new mutations.
struct System {
  enum class Reading : std::uint8_t { kValue, kTangent, kAdjoint };
  struct Column {
    Index recent, ancient;  ///< offsets in the two tensors
  };

  const Radau* radau;
  const ModeNumbers* numbers;  ///< up to the highest degree
  const Step* steps;           ///< from ancient to recent
  Boundary entry, exit;
  const Column* columns;
  Index column_count, rate_count, kept_per_column;
  int step_count, demes, most_flows, most_modes, widest_degree;
  double tolerance;  ///< relative to the largest weighted moment

  Reading reading;
  const double* rates;
  const double* from;         ///< ancient moments, their slopes or null, or the recent adjoint
  double* to;                 ///< is added to; an adjoint that is not wanted is null
  Stages* kept;               ///< written by the value, unless null, and read by the derivatives
  const double* rate_slopes;  ///< for a tangent, or null
  double* rate_adjoints;      ///< [column][rate], added to by an adjoint unless null
};

/// The memory in which one column at a time is solved.
struct Scratch {
  static constexpr Index kPerMode = 8;  ///< of one degree, beside its neighbours

  Stages *stages, *forcing, *sums, *degree;
  double *moments, *spare;

  DRIFTFIT_PORTABLE Scratch(const System& system, Stages* memory)
      : stages(memory),
        forcing(stages + system.most_modes + 1),
        sums(forcing + system.most_modes + 1),
        degree(sums + Index{system.most_modes + 1} * system.demes),
        moments(reinterpret_cast<double*>(degree + degree_size(system))),
        spare(moments + system.most_modes + 1) {}

  DRIFTFIT_PORTABLE static Index size(const System& system) {
    return Index{system.most_modes + 1} * (2 + system.demes) + degree_size(system) +
           system.most_modes / 4 + 1;
  }
  DRIFTFIT_PORTABLE static Index degree_size(const System& system) {
    return (system.widest_degree + 1) * (kPerMode + (system.most_flows + 3) / 4);
  }
};

}  // namespace driftfit::migration
