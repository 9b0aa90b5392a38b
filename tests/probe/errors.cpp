// errors CUTOFF TIGHTER: prints the polymorphic cells at CUTOFF, with each estimate of their errors
// that the ladder makes, and a reference at TIGHTER. Without migration that is in double-double.
#include <algorithm>

#include "io.hpp"
#include "sfs/neutral/accuracy/ladder.hpp"

namespace driftfit::sfs::probe {
namespace {

Json report(const Input& input, double cutoff, double tighter) {
  const std::size_t samples = input.samples.size();
  Rows positions;
  const Preparation prepared{
      std::make_shared<const TrueCells>(input.cells, std::vector<Emission>(samples), positions)};
  const Options options{.execution = {.threads = 1}};
  const Problem problem{
      input.demography, options, prepared, {}, {input.demography, input.samples, {}}, false};
  const bool migration = problem.has_migration();
  const auto polymorphic = [&](const std::vector<double>& by_true_cell) {
    std::vector<double> chosen;
    for (std::size_t cell = 0; cell < positions.size(); ++cell) {
      if (input.cells.polymorphic(cell, samples)) chosen.push_back(by_true_cell[positions[cell]]);
    }
    return chosen;
  };

  Ladder ladder(problem, {cutoff, cutoff});
  std::vector<std::pair<std::string, Json>> stages;
  const auto record = [&](const std::string& name) {
    stages.emplace_back(name, Json::object({{"values", polymorphic(ladder.values())},
                                            {"errors", polymorphic(ladder.errors())}}));
  };
  record("first");
  if (migration && ladder.refine({})) record("second rung");
  ladder.measure_errors();
  record("measured");

  Pass exact(problem, {},
             {migration ? Precision::kDouble : Precision::kDoubleDouble, -std::log(tighter)});
  std::vector<double> reference(exact.size());
  exact.run().values(reference);

  const Truncation first(problem.timeline, problem.cells().index(), {}, -std::log(cutoff));
  int modes = 0;
  double migrations = 0;
  for (const auto& branch : first.modes) modes = std::max(modes, branch.front());
  for (const auto& [event, schedule] : first.schedules) migrations += schedule.stiffness;
  return Json::object({{"stages", Json::object(stages)},
                       {"reference", polymorphic(reference)},
                       {"modes", modes},
                       {"migrations", migrations}});
}

}  // namespace
}  // namespace driftfit::sfs::probe

int main(int count, char** words) {
  using namespace driftfit::sfs::probe;
  const std::vector<std::string> arguments(words + 1, words + count);
  return run([&](const Input& input) {
    return report(input, std::stod(arguments.at(0)), std::stod(arguments.at(1)));
  });
}
