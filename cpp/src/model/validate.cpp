#include "model/validate.hpp"

#include <algorithm>
#include <cmath>

#include "driftfit/errors.hpp"
#include "model/timeline.hpp"
#include "support/text.hpp"

namespace driftfit::sfs {
namespace {

constexpr double kSumSlack = 1e-9;  // as in the demes library
constexpr double kLeastSize = 1e-30, kMostSize = 1e30, kMostTime = 1e30;

struct ValueCheck {
  const Demography& demography;
  std::span<const double> parameters;

  void deme(const Deme& deme) const {
    double start = at(deme.start_time);
    for (std::size_t i = 0; i < deme.epochs.size(); ++i) {
      const Epoch& epoch = deme.epochs[i];
      const double end = at(epoch.end_time);
      require<ModelError>(
          end >= 0 && end < start, "deme ", deme.name, ", epoch ", i, ": the end time (", end,
          " generations) must be at least 0 and below the start time (", start, ")");
      require<ModelError>(
          end <= kMostTime && (start <= kMostTime || (i == 0 && deme.ancestors.empty())), "deme ",
          deme.name, ": times must be at most ", kMostTime, " generations");
      for (const double size : {at(epoch.start_size), at(epoch.end_size)}) {
        require<ModelError>(size >= kLeastSize && size <= kMostSize, "deme ", deme.name, ", epoch ",
                            i, ": the size (", size, ") must lie between ", kLeastSize, " and ",
                            kMostSize);
      }
      require<ModelError>(std::isfinite(start) || at(epoch.start_size) == at(epoch.end_size),
                          "deme ", deme.name, ": an epoch with no start must have a constant size");
      start = end;
    }
    for (const int ancestor : deme.ancestors) {
      require<ModelError>(lives(ancestor, at(deme.start_time)), "deme ", deme.name, " starts at ",
                          at(deme.start_time), " generations, when its ancestor ", name(ancestor),
                          " does not exist");
    }
    const double total = share(deme.proportions, "deme ", deme.name);
    require<ModelError>(deme.ancestors.empty() || std::abs(total - 1) <= kSumSlack, "deme ",
                        deme.name, ": the proportions sum to ", total, ", not 1");
  }

  void pulse(const Pulse& pulse) const {
    const double time = at(pulse.time);
    const Deme& dest = demography.demes[pulse.dest];
    require<ModelError>(time > at(dest.epochs.back().end_time) && time <= at(dest.start_time),
                        "a pulse into ", dest.name, " at ", time,
                        " generations falls outside that deme's lifetime");
    for (const int source : pulse.sources) {
      require<ModelError>(lives(source, time), "a pulse into ", dest.name, " at ", time,
                          " generations falls outside the lifetime of its source ", name(source));
    }
    const double total = share(pulse.proportions, "a pulse into ", dest.name);
    require<ModelError>(total <= 1 + kSumSlack, "a pulse into ", dest.name,
                        ": the proportions sum to ", total, ", more than 1");
  }

  void migration(const Migration& migration) const {
    const auto [recent, ancient] = migration_period(demography, migration, parameters);
    const double end = at(*recent), start = at(*ancient), rate = at(migration.rate);
    const auto rule = [&](bool holds, const auto&... cause) {
      require<ModelError>(holds, "migration from ", name(migration.source), " to ",
                          name(migration.dest), ": ", cause...);
    };
    rule(rate >= 0 && rate <= 1, "the rate (", rate, ") must lie between 0 and 1");
    rule(end < start, "the end time (", end, " generations) must be below the start time (", start,
         ")");
    for (const int deme : {migration.source, migration.dest}) {
      rule(lives(deme, end) && start <= at(demography.demes[deme].start_time), "the period from ",
           start, " to ", end, " generations falls outside the lifetime of ", name(deme));
    }
  }

  void sample(const Sample& sample) const {
    const double inbreeding = at(sample.inbreeding);
    require<ModelError>(inbreeding >= 0 && inbreeding <= 1, "deme ", name(sample.deme),
                        ": the inbreeding (", inbreeding, ") must lie between 0 and 1");
    if (!sample.time) return;
    require<ModelError>(lives(sample.deme, at(*sample.time)), "deme ", name(sample.deme),
                        " is sampled ", at(*sample.time),
                        " generations ago, when it does not exist");
  }

  [[nodiscard]] double at(const Quantity& quantity) const { return quantity.at(parameters); }
  [[nodiscard]] const std::string& name(int deme) const { return demography.demes[deme].name; }

  [[nodiscard]] bool lives(int index, double time) const {
    const Deme& deme = demography.demes[index];
    return time >= at(deme.epochs.back().end_time) && time < at(deme.start_time);
  }

  double share(const std::vector<Quantity>& proportions, const char* kind,
               const std::string& name) const {
    double total = 0;
    for (const Quantity& proportion : proportions) {
      const double value = at(proportion);
      require<ModelError>(value >= -kSumSlack && value <= 1 + kSumSlack, kind, name,
                          ": the proportion ", value, " must lie between 0 and 1");
      total += value;
    }
    return total;
  }
};

}  // namespace

void check_quantity(const Quantity& quantity, int parameter_count) {
  for (const auto& [index, weight] : quantity.terms) {
    require<ModelError>(index >= 0 && index < parameter_count, "parameter index ", index,
                        " is not below ", parameter_count);
  }
}

void check_structure(const Demography& demography, const std::vector<Sample>& samples) {
  const auto check = [&](const auto&... quantities) {
    (check_quantity(quantities, demography.parameter_count), ...);
  };
  const auto check_deme = [&](int deme) {
    require<ModelError>(deme >= 0 && deme < std::ssize(demography.demes),
                        "there is no deme with index ", deme);
  };
  const auto check_sources = [&](const std::vector<int>& sources,
                                 const std::vector<Quantity>& proportions, int dest) {
    check_deme(dest);
    const std::string& name = demography.demes[dest].name;
    require<ModelError>(sources.size() == proportions.size(), "deme ", name,
                        " needs one proportion for each source or ancestor");
    for (std::size_t i = 0; i < sources.size(); ++i) {
      check_deme(sources[i]);
      check(proportions[i]);
      require<ModelError>(sources[i] != dest, "deme ", name, " is its own source or ancestor");
    }
  };
  require<ModelError>(demography.parameter_count >= 0, "the number of parameters is negative");
  for (int i = 0; i < std::ssize(demography.demes); ++i) {
    const Deme& deme = demography.demes[i];
    require<ModelError>(!deme.epochs.empty(), "deme ", deme.name, " has no epochs");
    require<ModelError>(deme.ancestors.empty() == std::isinf(deme.start_time.constant), "deme ",
                        deme.name, " must have either ancestors or an infinite start time");
    require<ModelError>(i == 0 || !deme.ancestors.empty(), "demes ", demography.demes[0].name,
                        " and ", deme.name,
                        " both have no ancestors: graphs with several roots are not supported");
    require<ModelError>(
        std::ranges::all_of(deme.ancestors, [&](int ancestor) { return ancestor < i; }), "deme ",
        deme.name, " is listed before an ancestor");
    check_sources(deme.ancestors, deme.proportions, i);
    check(deme.start_time);
    for (const Epoch& epoch : deme.epochs) check(epoch.end_time, epoch.start_size, epoch.end_size);
  }
  for (const Pulse& pulse : demography.pulses) {
    check_sources(pulse.sources, pulse.proportions, pulse.dest);
    check(pulse.time);
  }
  for (const Migration& migration : demography.migrations) {
    check_sources({migration.source}, {migration.rate}, migration.dest);
    check(migration.start_time.value_or(0), migration.end_time.value_or(0));
  }
  for (const Sample& sample : samples) {
    check_deme(sample.deme);
    check(sample.time.value_or(0), sample.inbreeding);
  }
}

void check_values(const Demography& demography, const std::vector<Sample>& samples,
                  std::span<const double> parameters) {
  require<InputError>(std::ssize(parameters) == demography.parameter_count, "the model has ",
                      demography.parameter_count, " parameters, but ", parameters.size(),
                      " values were given");
  const ValueCheck check{demography, parameters};
  for (const Deme& deme : demography.demes) check.deme(deme);
  for (const Pulse& pulse : demography.pulses) check.pulse(pulse);
  for (const Migration& migration : demography.migrations) check.migration(migration);
  for (const Sample& sample : samples) check.sample(sample);
}

void check_options(const Options& options) {
  require<InputError>(options.tolerance >= 1e-14 && options.tolerance <= 1, "tolerance is ",
                      options.tolerance, ", but must lie between 1e-14 and 1");
  require<InputError>(options.memory > 0, "memory is ", options.memory, ", but must be positive");
}

}  // namespace driftfit::sfs
