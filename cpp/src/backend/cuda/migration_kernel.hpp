// The solvers of migration/solver, with a thread for each mode. A group of threads takes one
// column after another. Sums are added in a fixed order, so results are reproducible.
#pragma once

#include "backend/cuda/threads.hpp"
#include "migration/solver/column_solver.hpp"

namespace driftfit::backend::cuda {

using migration::kStages, migration::Stages, migration::total_of, migration::Waves;

struct Scalar {
  using Part = double;
  DRIFTFIT_INLINE static double load(const double* from) { return *from; }
  DRIFTFIT_INLINE static void store(double* to, double value) { *to = value; }
  DRIFTFIT_INLINE static double sum(double value) { return value; }
};

/// See step_solver.hpp. Each thread leaves its share of a sum in a row of the scratch. Those rows
/// are added up in kBatches batches, which then have rows of their own.
class Team {
 public:
  using Lanes = migration::Lanes<Scalar>;
  static constexpr bool kConcurrent = true;

  /// In stages, for rows of `slots` stages.
  DRIFTFIT_PORTABLE static Index scratch_size(const LaunchShape& shape, Index slots) {
    return (shape.group_size() + kBatches + 1) * slots;
  }

  DRIFTFIT_PORTABLE Team(const Threads& threads, Stages* scratch, Index slots)
      : threads_(threads),
        size_(threads.shape.group_size()),
        rows_(reinterpret_cast<double*>(scratch)),
        batches_(reinterpret_cast<double*>(scratch + size_ * slots)) {}

  template <class Body>
  DRIFTFIT_PORTABLE void each(const Waves& waves, const Body& body) const {
    for (int wave = 0; wave < waves.count; ++wave) {
      threads_.phase([&](int rank) { share(waves, wave, rank, body); });
    }
  }

  template <class T, std::size_t N, class Body>
  DRIFTFIT_PORTABLE std::array<double, N> sum(const Waves& waves, const Body& body) const {
    const Index active = active_in(waves.size);
    for (int wave = 0; wave < waves.count; ++wave) {
      threads_.phase([&](int rank) {
        if (rank >= active) return;
        std::array<T, N> own{};
        share(waves, wave, rank, [&](Index i) { body(i, own); });
        double* const row = rows_ + rank * N;
        DRIFTFIT_UNROLL
        for (std::size_t k = 0; k < N; ++k) row[k] = (wave == 0 ? 0 : row[k]) + total_of(own[k]);
      });
    }
    const Index batches = fold_rows(active, N, Add{});
    std::array<double, N> totals;
    DRIFTFIT_UNROLL
    for (std::size_t k = 0; k < N; ++k) totals[k] = fold(batches_ + k, batches, N, Add{});
    return totals;
  }

  template <class Term>
  DRIFTFIT_PORTABLE double largest(Index count, const Term& term) const {
    threads_.phase([&](int rank) {
      double own = 0;
      share({count}, 0, rank, [&](Index i) { own = Larger{}(own, term(i)); });
      rows_[rank] = own;
    });
    return fold(batches_, fold_rows(active_in(count), 1, Larger{}), 1, Larger{});
  }

  template <class Body>
  DRIFTFIT_PORTABLE const Stages* accumulate(const Waves& waves, Index slots,
                                             const Body& body) const {
    const Index active = active_in(waves.size), width = slots * kStages;
    each({active * width}, [&](Index i) { rows_[i] = 0; });
    for (int wave = 0; wave < waves.count; ++wave) {
      threads_.phase([&](int rank) {
        Stages* const own = reinterpret_cast<Stages*>(rows_) + rank * slots;
        share(waves, wave, rank, [&](Index i) { body(i, own); });
      });
    }
    const Index batches = fold_rows(active, width, Add{});
    double* const totals = batches_ + kBatches * width;
    each({width}, [&](Index k) { totals[k] = fold(batches_ + k, batches, width, Add{}); });
    return reinterpret_cast<const Stages*>(totals);
  }

  template <class Body>
  DRIFTFIT_PORTABLE void in_turns(Index count, Index turns, const Body& body) const {
    for (int turn = 0; turn < turns; ++turn) {
      each({count}, [&](Index i) { body(i, [turn](int asked) { return asked == turn; }); });
    }
  }

  DRIFTFIT_PORTABLE void between_steps() const {}

 private:
  static constexpr Index kBatches = 32;

  struct Add {
    DRIFTFIT_PORTABLE double operator()(double a, double b) const { return a + b; }
  };
  struct Larger {
    DRIFTFIT_PORTABLE double operator()(double a, double b) const { return a < b ? b : a; }
  };

  [[nodiscard]] DRIFTFIT_PORTABLE Index active_in(Index count) const {
    return count < size_ ? count : size_;
  }

  template <class Body>
  DRIFTFIT_PORTABLE void share(const Waves& waves, int wave, int rank, const Body& body) const {
    const Index end = waves.start(wave + 1);
    for (Index i = waves.start(wave) + rank; i < end; i += size_) body(i);
  }

  template <class Combine>
  DRIFTFIT_PORTABLE static double fold(const double* first, Index count, Index step,
                                       const Combine& combine) {
    double result = 0;
    for (Index i = 0; i < count; ++i) result = combine(result, first[i * step]);
    return result;
  }

  // Returns the number of batches. Every thread may then read them outside a phase: they are next
  // written only after another barrier.
  template <class Combine>
  DRIFTFIT_PORTABLE Index fold_rows(Index rows, Index width, const Combine& combine) const {
    const Index batches = rows < 4 * kBatches ? (rows + 3) / 4 : kBatches;
    each({batches * width}, [&](Index i) {
      const Index count = (rows - i / width + batches - 1) / batches;
      batches_[i] = fold(rows_ + i, count, batches * width, combine);
    });
    return batches;
  }

  Threads threads_;
  Index size_;
  double *rows_, *batches_;
};

template <bool Backward>
struct MigrationKernel {
  migration::System system;
  Stages* scratch;       ///< of scratch_size for each group
  std::int32_t* failed;  ///< for each group: whether a solve did not converge

  DRIFTFIT_PORTABLE static Index slots(const migration::System& system) {
    return 1 + system.most_flows + system.demes;
  }
  DRIFTFIT_PORTABLE static Index scratch_size(const migration::System& system,
                                              const LaunchShape& shape) {
    return migration::Scratch::size(system) + Team::scratch_size(shape, slots(system));
  }

  DRIFTFIT_PORTABLE void operator()(const Threads& threads) const {
    Stages* const own = scratch + threads.group * scratch_size(system, threads.shape);
    const Team team(threads, own + migration::Scratch::size(system), slots(system));
    bool converged = true;
    for (Index column = threads.group; converged && column < system.column_count;
         column += threads.shape.groups()) {
      const migration::ColumnSolver<Team> solver(team, system, column, own);
      if constexpr (Backward) {
        converged = solver.backward();
      } else {
        converged = solver.forward();
      }
    }
    team.each({1}, [&](Index) { failed[threads.group] = converged ? 0 : 1; });
  }
};

}  // namespace driftfit::backend::cuda
