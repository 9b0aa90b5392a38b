#include <vector>

#include "backend/cpu/primitives.hpp"
#include "backend/cpu/simd.hpp"
#include "migration/solver/column_solver.hpp"

namespace driftfit::backend::cpu {
namespace {

using migration::Stages, migration::total_of, migration::Waves;

struct Simd {
  using Part = Vector<kWidth>;
  [[gnu::always_inline]] static Part load(const double* from) { return cpu::load<kWidth>(from); }
  [[gnu::always_inline]] static void store(double* to, Part value) {
    cpu::store<kWidth>(to, value);
  }
  [[gnu::always_inline]] static double sum(Part value) { return cpu::sum<kWidth>(value); }
};

/// The team of migration/step_solver.hpp, with one member.
class Alone {
 public:
  using Lanes = migration::Lanes<Simd>;
  static constexpr bool kConcurrent = false;

  explicit Alone(const std::function<void()>& poll) : poll_(poll) {}

  template <class Body>
  [[gnu::flatten]] static void each(const Waves& waves, const Body& body) {
    for (Index i = 0, size = waves.size; i < size; ++i) body(i);
  }

  template <class T, std::size_t N, class Body>
  [[gnu::flatten]] static std::array<double, N> sum(const Waves& waves, const Body& body) {
    std::array<T, N> sums{};
    each(waves, [&](Index i) { body(i, sums); });
    std::array<double, N> totals{};
    for (std::size_t k = 0; k < N; ++k) totals[k] = total_of(sums[k]);
    return totals;
  }

  template <class Term>
  static double largest(Index count, const Term& term) {
    double found = 0;
    each({count}, [&](Index i) { found = std::max(found, term(i)); });
    return found;
  }

  template <class Body>
  const Stages* accumulate(const Waves& waves, Index slots, const Body& body) const {
    slots_.assign(slots, {});
    each(waves, [&, own = slots_.data()](Index i) { body(i, own); });
    return slots_.data();
  }

  template <class Body>
  static void in_turns(Index count, Index /*turns*/, const Body& body) {
    each({count}, [&](Index i) { body(i, [](int) { return true; }); });
  }

  void between_steps() const {
    if (poll_) poll_();
  }

 private:
  const std::function<void()>& poll_;
  mutable std::vector<Stages> slots_;
};

}  // namespace

bool migrate(const migration::System& system, Index column, Stages* scratch,
             const std::function<void()>& poll) {
  const Alone team(poll);
  const migration::ColumnSolver solver(team, system, column, scratch);
  return system.reading == migration::System::Reading::kAdjoint ? solver.backward()
                                                                : solver.forward();
}

}  // namespace driftfit::backend::cpu
