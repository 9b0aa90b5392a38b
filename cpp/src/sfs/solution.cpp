#include "sfs/solution.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

#include "sfs/basis.hpp"

namespace driftfit::sfs {
namespace {

using spectral::Precision;

constexpr double kTightestMigration = 1e-15;

// The mean error of a cell, over its scale and the length of all lineages, as a multiple of the
// cutoff and of the rounding unit. These cover nine random models in ten.
constexpr double kTruncation = 0.2, kRounding = 3;
constexpr double kRoundingPerMode = 0.02, kRoundingPerMigration = 1;

double limit_for(double digits) { return digits * std::numbers::ln10; }

std::vector<Accuracy> make_ladder(const Problem& problem, const Cutoffs& cutoffs) {
  std::vector<Accuracy> ladder;
  if (problem.has_migration()) {
    for (double cutoff = cutoffs.with_migration; cutoff > 10 * kTightestMigration; cutoff /= 300) {
      ladder.push_back({Precision::kDouble, -std::log(cutoff)});
    }
    ladder.push_back({Precision::kDouble, -std::log(kTightestMigration)});
    return ladder;
  }
  ladder.push_back({Precision::kDouble, -std::log(cutoffs.isolated)});
  if (cutoffs.isolated > 1e-14) ladder.push_back({Precision::kDouble, limit_for(15)});
  ladder.push_back({Precision::kDoubleDouble, limit_for(30)});
  ladder.push_back({Precision::kDigits128, limit_for(64)});
  ladder.push_back({Precision::kDigits128, limit_for(126)});
  ladder.push_back({Precision::kDigits512, limit_for(340)});  // past which a double is 0
  return ladder;
}

// What drift leaves of each mode of each sample, before its first event.
std::vector<std::vector<double>> leaf_damping(const Problem& problem, const Pruning& pruning) {
  std::vector<std::vector<double>> damping(problem.engine.samples.size());
  for (const Event& event : problem.timeline.events) {
    if (event.kind != Event::Kind::kSample || event.parent < 0) continue;
    const int branch = event.out[0];
    for (int k = 0; k < pruning.ancient(branch); ++k)
      damping[event.sample].push_back(std::exp(-decay(k) * pruning.clocks[branch]));
    damping[event.sample].resize(pruning.recent(branch));
  }
  return damping;
}

}  // namespace

Solution::Solution(const Problem& problem, const Cutoffs& cutoffs)
    : problem_(problem), ladder_(make_ladder(problem, cutoffs)), values_(problem.engine.size()) {
  compute({}, 0);
  for (const Part& part : parts_) unit_error_ = std::max(unit_error_, unit_error(part));
  yardstick_ = problem.engine.yardstick(values_);
}

std::string Solution::describe_plan(const Problem& problem, const Cutoffs& cutoffs) {
  return Pass(problem, {}, make_ladder(problem, cutoffs)[0]).describe();
}

Interpreter& Solution::run(Pass& pass) {
  if (running_ != nullptr && running_ != &pass) running_->forget();
  running_ = &pass;
  return pass.run();
}

double Solution::unit_error(const Part& part) const {
  const Pruning& pruning = part.pass->pruning();
  int modes = 0;
  for (const auto& branch : pruning.modes) modes = std::max(modes, branch.front());
  double roundings = kRounding + kRoundingPerMode * modes;
  for (const auto& [event, schedule] : pruning.schedules)
    roundings += kRoundingPerMigration * schedule.stiffness;
  const auto [precision, limit] = ladder_[part.rung];
  return kTruncation * std::exp(-limit) + roundings * std::pow(10.0, -spectral::digits(precision));
}

double Solution::second_mutations(int rung) const {
  const bool narrow = ladder_[rung].precision <= Precision::kDoubleDouble;
  return narrow ? mutation_rate<double>() * yardstick_ * yardstick_ : 0;
}

void Solution::compute(Rows cells, int rung) {
  for (auto& pass : Pass::in_chunks(problem_, std::move(cells), ladder_[rung])) {
    const Part& part = parts_.emplace_back(Part{std::move(pass), rung});
    if (rung == 0 && part.pass->size() == values_.size()) {
      run(*part.pass).values(values_);
      continue;
    }
    std::vector<double> fresh(part.pass->size());
    run(*part.pass).values(fresh);
    const double unit = unit_error(part);
    for (std::size_t i = 0; i < fresh.size(); ++i) {
      const int cell = part.pass->place(i);
      values_[cell] = fresh[i];
      if (rung == 0) continue;
      rungs_[cell] = rung;
      errors_[cell] = unit * scales_[cell] + second_mutations(rung);
    }
  }
}

const std::vector<double>& Solution::errors() {
  if (!errors_.empty()) return errors_;
  const Engine& engine = problem_.engine;
  const bool whole = parts_.size() == 1;  // else the sampling tables would not fit
  scales_ = engine.scales(whole ? leaf_damping(problem_, parts_[0].pass->pruning())
                                : std::vector<std::vector<double>>());
  errors_.resize(scales_.size());
  const double least = second_mutations(0);
  for (std::size_t cell = 0; cell < scales_.size(); ++cell)
    errors_[cell] = unit_error_ * (scales_[cell] *= yardstick_) + least;
  return errors_;
}

bool Solution::tighten() {
  const int rung = rungs_[0] + 1;
  if (rung == std::ssize(ladder_)) return false;
  const std::vector<double> before = values_;
  running_ = nullptr;
  parts_.clear();
  compute({}, rung);
  // The estimate is loose for rare cells, and there is no wider scalar: trust two rungs that agree.
  for (std::size_t cell = 0; cell < errors_.size(); ++cell) {
    const double change = std::abs(values_[cell] - before[cell]);
    errors_[cell] = std::clamp(change, errors_[cell] / 1e3, errors_[cell]);
  }
  return true;
}

bool Solution::refine(std::span<const std::int32_t> cells) {
  errors();
  rungs_.resize(values_.size());
  if (problem_.has_migration()) return tighten();
  std::vector<char> listed(values_.size());
  for (const int cell : cells) listed[cell] = 1;
  std::vector<Rows> by_rung(ladder_.size() + 1);
  for (int cell = 0; cell < std::ssize(listed); ++cell) {
    if (listed[cell] != 0) by_rung[rungs_[cell] + 1].push_back(cell);
  }
  bool moved = false;
  for (int rung = 1; rung < std::ssize(ladder_); ++rung) {
    Rows& chosen = by_rung[rung];
    if (chosen.empty()) continue;

    compute(std::move(chosen), rung);
    moved = true;
  }
  return moved;
}

bool Solution::widened(int cell) const {
  return !rungs_.empty() && ladder_[rungs_[cell]].precision != Precision::kDouble;
}

std::vector<double> Solution::gradient(std::span<const double> weights) {
  std::vector<double> gradient(problem_.parameters.size()), own;
  if (gradient.empty()) return gradient;
  for (const Part& part : parts_ | std::views::reverse) {  // the last may still hold its tensors
    own.resize(parts_.size() == 1 ? 0 : part.pass->size());
    for (std::size_t i = 0; i < own.size(); ++i)
      own[i] = owns(part, part.pass->place(i)) ? weights[part.pass->place(i)] : 0;
    if (!own.empty() && std::ranges::count(own, 0) == std::ssize(own)) continue;
    run(*part.pass).add_gradient(own.empty() ? weights : own, gradient);
  }
  return gradient;
}

std::vector<double> Solution::jacobian() {
  const std::size_t cells = values_.size();
  std::vector<double> jacobian(problem_.parameters.size() * cells), own;
  for (const Part& part : parts_ | std::views::reverse) {
    own.resize(parts_.size() == 1 ? 0 : part.pass->size());
    for (int parameter = 0; parameter < std::ssize(problem_.parameters); ++parameter) {
      problem_.engine.options.execution.check_interrupt();
      const std::span column(&jacobian[parameter * cells], cells);
      run(*part.pass).tangent(parameter, own.empty() ? column : own);
      for (std::size_t i = 0; i < own.size(); ++i) {
        if (owns(part, part.pass->place(i))) column[part.pass->place(i)] = own[i];
      }
    }
  }
  return jacobian;
}

}  // namespace driftfit::sfs
