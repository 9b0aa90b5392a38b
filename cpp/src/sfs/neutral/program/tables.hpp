// The numbers in a program's tables.
#pragma once

#include <algorithm>
#include <memory>

#include "basis/substitution.hpp"
#include "sfs/neutral/program/drift.hpp"
#include "sfs/neutral/program/interpreter.hpp"

namespace driftfit::sfs {

/// Calls write(i, element) for a table that parameters can enter, with derivatives in `direction`.
template <class T, class Write>
void compute_table(const ProgramInputs& inputs, const Table& table, int direction,
                   const Write& write) {
  const Point point{inputs.parameters, direction};
  if (table.kind == Table::Kind::kDrift) {
    const auto& modes = inputs.truncation.modes[table.owner];
    const Stretch& stretch = inputs.timeline.branches[table.owner].stretches[table.part];
    const auto numbers =
        drift_table<T>(stretch, point, modes[table.part], modes[table.part + 1], modes.back() == 0);
    const auto& noise = inputs.truncation.noise;
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      write(i, noise.empty() ? numbers[i] : numbers[i].times(T(noise[table.owner][table.part][i])));
    }
    return;
  }
  const Event& event = inputs.timeline.events[table.owner];
  if (table.kind == Table::Kind::kSampling) {
    const Number inbreeding = point(event.inbreeding);
    const auto write_all = [&](const auto& scalar) {
      const auto numbers = inputs.index.sampling<T>(event.sample, table.modes, scalar);
      for (std::size_t i = 0; i < numbers.size(); ++i) write(i, numbers[i]);
    };
    return direction < 0 ? write_all(T(inbreeding.value)) : write_all(widen<T>(inbreeding));
  }
  if (table.kind == Table::Kind::kRates) {
    const auto numbers = rate_table(event, inputs.truncation.schedules.at(table.owner), point);
    for (std::size_t i = 0; i < numbers.size(); ++i) write(i, widen<T>(numbers[i]));
    return;
  }
  // The shares must sum to exactly 1, or the fixed allele would leak into the rarest cells.
  const Number stay = point(event.stay), move = point(event.move);
  const bool whole = std::abs(stay.value + move.value - 1) < 1e-12;
  const Dual<T> wide_stay(whole ? 1 - T(move.value) : T(stay.value), T(stay.slope));
  substitution_table(
      wide_stay, widen<T>(move), NodalBasis<T>::of(inputs.truncation.recent(event.out[0]))->nodes,
      inputs.truncation.ancient(event.in[1]), inputs.truncation.recent(event.out[1]), write);
}

/// A table that is remembered between evaluations, or null if this is not one.
template <class T>
std::shared_ptr<const T> cached_table(const ProgramInputs& inputs, const Table& table) {
  if (table.kind == Table::Kind::kNodeValues || table.kind == Table::Kind::kProjection) {
    const auto grid = NodalBasis<T>::of(table.modes);
    return {grid,
            (table.kind == Table::Kind::kProjection ? grid->projection : grid->values).data()};
  }
  if constexpr (std::is_same_v<T, double>) {
    if (table.kind == Table::Kind::kSampling) {
      const Event& event = inputs.timeline.events[table.owner];
      if (!event.inbreeding.terms.empty()) return nullptr;
      const auto numbers =
          inputs.index.kept_sampling(event.sample, table.modes, event.inbreeding.constant);
      return {numbers, numbers->data()};
    }
  }
  return nullptr;
}

template <class T>
void fill_table(const ProgramInputs& inputs, const Table& table, std::span<T> out) {
  if (table.kind == Table::Kind::kOnes || table.kind == Table::Kind::kIdentity) {
    std::ranges::fill(out, T(0));
    for (std::size_t i = 0; i < out.size(); i += table.modes + 1) out[i] = 1;
    out[0] = table.first;
  } else {
    compute_table<T>(inputs, table, -1,
                     [&](std::size_t i, const Dual<T>& number) { out[i] = number.value; });
  }
}

}  // namespace driftfit::sfs
