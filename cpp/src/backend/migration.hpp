// One time step of the moment equations under migration, by the Radau IIA method.
//
// Within a step, mode 1 is 2x - 1, which gives every mode a parity. With u = x - 1/2, and psi_i the
// moments with P_k in place of b_k on axis i (a running sum of every second moment), a flow from
// deme j into deme i adds to the moment with modes k
//
//     rate * { 2(2 k_i - 1) (u_j psi_i)[k - e_i]  -  (2 k_i - 1) psi_i[k - 2 e_i]  -  k_i phi[k] }.
//
// This never raises the total degree. So the stages are solved one degree after another, and only
// the move of one lineage, k - e_i + e_j, couples the unknowns of a degree.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "backend/contraction.hpp"

namespace driftfit::backend {

inline constexpr int kStages = 8;

/// A number at each of a step's stages; the last is the step's end.
struct alignas(64) Stages {
  double at[kStages];
};

/// With B the inverse of the method's matrix, the stages solve (B - hL) Y = B 1 y0 + h source.
struct Radau {
  static constexpr int kBinsPerOctave = 32, kOctaves = 48;
  static constexpr double kLeastShift = 8;

  Stages times;  ///< as fractions of the step
  Stages start;  ///< B 1

  /// Columns of the inverse of B + d, then of its transpose, for d at the start of each bin. The
  /// bins divide each octave of kLeastShift + d evenly.
  std::vector<Stages> resolvents;

  static const Radau& tables();
};

/// The modes that one step keeps, in order of degree. With a mode, the set holds all lower ones.
/// A link to a mode outside the set is `size()`, which indexes a zero.
struct ModeSet {
  struct Flow {
    int source, dest;
  };
  struct Links {
    std::int32_t moved;    ///< k - e_i + e_j
    std::int32_t raised;   ///< the highest of k - 3 e_i + e_j, k - 5 e_i + e_j, ... in the set
    std::int32_t lowered;  ///< k - e_i - e_j
  };

  int demes = 0;
  std::vector<Flow> flows;
  std::vector<std::int32_t> degree_starts;
  std::vector<std::uint16_t> modes;     ///< [mode][deme]
  std::vector<std::int32_t> two_below;  ///< [mode][deme]
  std::vector<Links> links;             ///< [mode][flow]
  std::vector<float> weights;           ///< how much of an error in each can reach the result
  std::vector<float> influx;            ///< the rate at which new mutations feed each

  [[nodiscard]] std::int32_t size() const { return degree_starts.back(); }
};

/// A step's numbers, in one array: its length h; h times each flow's rate; then, for each deme,
/// h / N at each stage.
constexpr Index rate_count(Index demes, Index flows) { return 1 + flows + demes * kStages; }

struct MigrationStep {
  const ModeSet* set;
  const Radau* radau;
  const double* rates;
  bool mutations;    ///< whether the source term applies
  double tolerance;  ///< relative to the largest weighted moment
  Stages* scratch;   ///< of scratch_size(*set)
};

inline Index scratch_size(const ModeSet& set) {
  Index widest = 0;
  for (std::size_t d = 1; d < set.degree_starts.size(); ++d) {
    widest = std::max<Index>(widest, set.degree_starts[d] - set.degree_starts[d - 1]);
  }
  return (set.size() + 1) * Index{set.demes} + (widest + 1) * (12 + std::ssize(set.flows));
}

/// Arrays of stages have set->size() + 1 elements. A solve returns false if it does not converge.
struct MigrationKernels {
  /// Solves for `stages` from the moments at the start, plus a `forcing` if that is not null.
  bool (*solve)(const MigrationStep&, const double* start, const Stages* forcing, Stages* stages);

  /// The transpose: turns the adjoint of the end into those of the stages and, in place, the start.
  bool (*solve_transposed)(const MigrationStep&, double* adjoint, Stages* adjoint_stages);

  /// forcing = hL stages + h source, which is linear in the rates.
  void (*apply)(const MigrationStep&, const Stages* stages, Stages* forcing);

  /// Adds the gradient in the rates of adjoint_stages . forcing.
  void (*add_rate_gradient)(const MigrationStep&, const Stages* stages,
                            const Stages* adjoint_stages, double* gradient);
};

}  // namespace driftfit::backend
