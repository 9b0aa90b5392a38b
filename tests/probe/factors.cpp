// factors CUTOFF: prints the model's events, each with the numbers of its factors.
//
// The engine's own operations make each factor, as a program of its own. A branch's index labels
// the modes at its ancient end, and `recent` those at its recent end.
#include "sfs/neutral/program/factors.hpp"

#include "io.hpp"
#include "observe/true_cells.hpp"
#include "sfs/neutral/program/interpreter.hpp"

namespace driftfit::sfs::probe {
namespace {

Json json_of(const Era& era) {
  const Epoch& epoch = *era.epoch;
  return Json::object({{"start_time", era.start_time->constant},
                       {"end_time", epoch.end_time.constant},
                       {"start_size", epoch.start_size.constant},
                       {"end_size", epoch.end_size.constant},
                       {"linear", epoch.size_function == SizeFunction::kLinear ? 1 : 0}});
}

Json json_of(const Period& period) {
  std::vector<Json> epochs, flows;
  epochs.reserve(period.eras.size());
  flows.reserve(period.flows.size());
  for (const Era& era : period.eras) epochs.push_back(json_of(era));
  for (const auto& [source, dest, rate] : period.flows)
    flows.emplace_back(std::vector<Json>{source, dest, rate->constant});
  return Json::object({{"recent", period.recent->constant},
                       {"ancient", period.ancient->constant},
                       {"epochs", epochs},
                       {"flows", flows}});
}

class Report {
 public:
  Report(const Input& input, double cutoff)
      : demography_(input.demography),
        cells_(input.cells, std::vector<Emission>(input.samples.size()), positions_),
        timeline_(demography_, input.samples, {}),
        truncation_(timeline_, cells_.index(), {}, -std::log(cutoff)),
        network_(timeline_, truncation_) {}

  [[nodiscard]] Json events() const {
    std::vector<Json> events;
    events.reserve(timeline_.events.size());
    for (int i = 0; i < std::ssize(timeline_.events); ++i) events.push_back(event(i));
    return events;
  }

 private:
  [[nodiscard]] Json event(int index) const {
    const Event& event = timeline_.events[index];
    const std::vector<std::string> kinds{"sample", "merge", "pulse", "migration"};
    std::vector<Json> periods, branches, factors;
    periods.reserve(event.periods.size());
    branches.reserve(event.out.size());
    for (const Period& period : event.periods) periods.push_back(json_of(period));
    for (const int out : event.out) branches.push_back(branch(out));
    for (const Factor& own : network_.factors) {
      if (own.event == index) factors.push_back(factor(own));
    }
    return Json::object({{"kind", kinds[static_cast<int>(event.kind)]},
                         {"name", describe(event, demography_)},
                         {"time", event.time},
                         {"sample", event.sample},
                         {"stay", event.stay.constant},
                         {"move", event.move.constant},
                         {"periods", periods},
                         {"in", event.in},
                         {"out", branches},
                         {"factors", factors}});
  }

  // The network folds most drift into other factors. Here it also stands alone.
  [[nodiscard]] Json branch(int index) const {
    const Branch& branch = timeline_.branches[index];
    std::vector<Json> stretches, factors;
    stretches.reserve(branch.stretches.size());
    for (const auto& [era, recent, ancient] : branch.stretches)
      stretches.push_back(json_of({{era}, {}, recent, ancient}));
    if (!stretches.empty())
      factors.push_back(factor({Factor::Kind::kDrift, branch.event, {index}, {}}));
    return Json::object({{"branch", index},
                         {"recent", network_.recent(index)},
                         {"stretches", stretches},
                         {"factors", factors}});
  }

  [[nodiscard]] Json factor(const Factor& factor) const {
    FactorBuilder builder(timeline_, truncation_, network_, cells_.index());
    const Tensor made = builder.make(factor, {});
    Tensor dense = builder.allocate(made.axes);
    std::vector<double> values(builder.program.buffers.back().size);
    dense.at = builder.result().at;
    builder.program.buffers[Program::kResult].size = std::ssize(values);
    builder.add(dense, made, builder.one());

    const Execution execution{.threads = 1};
    Storage<double> storage;
    interpret({demography_,
               timeline_,
               truncation_,
               cells_.index(),
               builder.program,
               {},
               execution,
               false},
              storage)
        ->values(values);
    std::vector<Json> labels, shape;
    for (const Axis& axis : dense.axes) {
      labels.push_back(axis.label == kRow ? Json(std::string("derived")) : Json(axis.label));
      shape.emplace_back(static_cast<int>(axis.extent));
    }
    return Json::object({{"labels", labels}, {"shape", shape}, {"values", values}});
  }

  const Demography& demography_;
  Rows positions_;
  TrueCells cells_;
  Timeline timeline_;
  Truncation truncation_;
  Network network_;
};

}  // namespace
}  // namespace driftfit::sfs::probe

int main(int count, char** words) {
  using namespace driftfit::sfs::probe;
  const std::vector<std::string> arguments(words + 1, words + count);
  return run(
      [&](const Input& input) { return Report(input, std::stod(arguments.at(0))).events(); });
}
