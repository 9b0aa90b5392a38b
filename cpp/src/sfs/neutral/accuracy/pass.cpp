#include "sfs/neutral/accuracy/pass.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>

#include "driftfit/errors.hpp"
#include "support/text.hpp"

namespace driftfit::sfs {
namespace {

constexpr double kMostFixedShare = 0.8;  // of the memory budget, for what no chunking shrinks
constexpr double kMostWork = 1e13;  // multiply-adds of double: a quarter of an hour on one core

// Roughly the time of a multiply-add, against one in the double kernels. It only decides refusals.
double relative_cost(Precision precision) {
  constexpr std::array kCosts{1.0, 100.0, 1000.0, 4000.0};
  return kCosts.at(static_cast<std::size_t>(precision));
}

std::unique_ptr<CellIndex> index_of(const TrueCells& all, const Rows& cells) {
  if (cells.empty()) return nullptr;
  const std::size_t samples = all.samples();
  return std::make_unique<CellIndex>(select_cells(all.list(), samples, cells),
                                     all.index().emissions(), false);
}

}  // namespace

bool Problem::has_migration() const {
  return std::ranges::count(timeline.events, Event::Kind::kMigration, &Event::kind) > 0;
}

Pass::Pass(const Problem& problem, Rows cells, Accuracy accuracy)
    : problem_(problem),
      cells_(std::move(cells)),
      accuracy_(accuracy),
      own_index_(index_of(problem.cells(), cells_)),
      index_(own_index_ ? *own_index_ : problem.cells().index()),
      truncation_(problem.timeline, index_, problem.parameters, accuracy.limit),
      network_(problem.timeline, truncation_),
      plan_(own_index_ ? Planner(index_).plan(network_, budget())
                       : problem.prepared.planner.plan(network_, budget())) {
  const auto refuse = [&](int culprit, const auto&... need) {
    const Event& event = problem.timeline.events[culprit];
    const std::string widely =
        accuracy.precision == Precision::kDouble
            ? ""
            : text(" to compute its rarest cells with ", digits(accuracy.precision), " digits");
    throw LimitError(text("the model needs about ", need..., widely, ", mostly for the ",
                          sfs::describe(event, problem.demography), " at ", event.time,
                          " generations, which links ",
                          std::max(event.axes.size(), event.in.size()),
                          " demes; use fewer demes or chromosomes there, or a larger tolerance"));
  };
  const double bytes = plan_.fixed_elements * element_bytes(), memory = problem.options.memory;
  const double work = plan_.work * relative_cost(accuracy.precision);
  // Each chunk repeats the fixed work, so the cells need room of their own.
  if (!(bytes < kMostFixedShare * memory))
    refuse(plan_.largest, roughly(bytes / kMostFixedShare / 1e6), " MB (the memory budget is ",
           roughly(memory / 1e6), " MB)");
  if (!(work < kMostWork))
    refuse(plan_.slowest, roughly(2 * work), " flops (the limit is ", 2 * kMostWork, ")");
}

// Derivatives double the memory. It is always allowed for, so that values do not depend on them.
double Pass::element_bytes() const {
  return 2 * std::ceil(digits(accuracy_.precision) / 16.0) * sizeof(double);
}

double Pass::budget() const { return problem_.options.memory / element_bytes(); }

// Chunks repeat the rows that they share, so there are 30% more. Any too large splits again.
std::size_t Pass::chunks() const {
  const double room = budget() - plan_.fixed_elements;
  return plan_.row_elements <= room
             ? 1
             : static_cast<std::size_t>(std::min(std::ceil(1.3 * plan_.row_elements / room),
                                                 static_cast<double>(size())));
}

std::vector<std::unique_ptr<Pass>> Pass::in_chunks(const Problem& problem, Rows cells,
                                                   Accuracy accuracy) {
  std::vector<std::unique_ptr<Pass>> passes;
  auto whole = std::make_unique<Pass>(problem, std::move(cells), accuracy);
  const std::size_t count = whole->chunks();
  for (std::size_t chunk = 0; count > 1 && chunk < count; ++chunk) {
    problem.options.execution.check_interrupt();
    Rows part;
    for (std::size_t i = whole->size() * chunk / count; i < whole->size() * (chunk + 1) / count;
         ++i)
      part.push_back(whole->true_cell(i));
    std::ranges::move(in_chunks(problem, std::move(part), accuracy), std::back_inserter(passes));
  }
  if (count == 1) passes.push_back(std::move(whole));
  return passes;
}

ProgramInputs Pass::inputs(const Truncation& truncation, bool differentiable) const {
  return {problem_.demography, problem_.timeline,          truncation,    index_, program_,
          problem_.parameters, problem_.options.execution, differentiable};
}

Interpreter& Pass::run() {
  if (interpreter_) return *interpreter_;
  program_ = lower(problem_.timeline, truncation_, network_, index_, plan_);
  const ProgramInputs exact = inputs(truncation_, problem_.differentiable);
  if (accuracy_.precision == Precision::kDouble) {
    storage_ = problem_.prepared.storage.borrow();
    interpreter_ = interpret(exact, *storage_);
  } else {
    interpreter_ = interpret_wide(exact, accuracy_.precision);
  }
  return *interpreter_;
}

std::vector<double> Pass::perturbed(int draw) {
  run();
  const Truncation noisy(problem_.timeline, index_, problem_.parameters, accuracy_.limit, draw);
  const auto storage = problem_.prepared.storage.borrow();
  std::vector<double> values(size());
  interpret(inputs(noisy, false), *storage)->values(values);
  return values;
}

void Pass::forget() {
  interpreter_.reset();
  storage_.reset();
  program_ = {};
  if (own_index_) own_index_->forget_joins();
}

std::string Pass::describe() const {
  const std::vector<Event>& events = problem_.timeline.events;
  const Program program = lower(problem_.timeline, truncation_, network_, index_, plan_);
  std::vector<double> flops(events.size()), bytes(events.size()), rows(events.size());
  for (std::size_t i = 0; i < plan_.subtrees.size(); ++i) {
    rows[plan_.events[i]] = std::max(rows[plan_.events[i]], plan_.subtrees[i].rows);
  }
  std::vector<char> counted(program.buffers.size());
  for (const Operation& operation : program.operations) {
    flops[operation.event] +=
        2 * operation.nest.work() *
        (operation.migration ? truncation_.schedules.at(operation.event).work : 1);
    for (const Operand& operand : operation.operands) {
      if (std::exchange(counted[operand.buffer], 1) == 0)
        bytes[operation.event] += 8.0 * program.buffers[operand.buffer].size;
    }
  }
  std::ostringstream out;
  const auto row = [&](const auto& time, const auto& count, const auto& work, const auto& memory,
                       const auto& modes, const auto& name) {
    out << std::right << std::setw(11) << time << std::setw(9) << count << std::setw(10) << work
        << std::setw(10) << memory << "  " << std::left << std::setw(20) << modes << "  " << name
        << '\n';
  };
  row("generations", "rows", "flops", "MB", "modes (start>kept)", "event");
  double all_flops = 0, all_bytes = 0;
  for (int i = 0; i < std::ssize(events); ++i) {
    std::string modes, name = sfs::describe(events[i], problem_.demography);
    for (const int branch : events[i].out)
      modes += text(truncation_.recent(branch), ">", truncation_.ancient(branch), " ");
    if (truncation_.schedules.contains(i))
      name += text(" (", truncation_.schedules.at(i).steps.size(), " steps)");
    row(events[i].time, std::lround(rows[i]), roughly(flops[i]), roughly(bytes[i] / 1e6), modes,
        name);
    all_flops += flops[i];
    all_bytes += bytes[i];
  }
  out << size() << " cells: " << roughly(all_flops) << " flops and " << roughly(all_bytes / 1e6)
      << " MB of memory for the values";
  if (chunks() > 1) out << ", in " << chunks() << " or more chunks";
  return out.str();
}

}  // namespace driftfit::sfs
