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

// Each covers the largest error seen on random models, as a multiple of the cutoff and of the
// rounding unit times the number of modes. `bench/calibrate.py` measures them.
constexpr double kTruncation = 1, kMigration = 1, kRounding = 1;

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
  int modes = 0;
  for (const auto& branch : part.pass->pruning().modes) modes = std::max(modes, branch.front());
  const auto [precision, limit] = ladder_[part.rung];
  return (problem_.has_migration() ? kMigration : kTruncation) * std::exp(-limit) +
         kRounding * modes * std::pow(10.0, -spectral::digits(precision));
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
      const double change = std::abs(fresh[i] - std::exchange(values_[cell], fresh[i]));
      if (rung == 0) continue;
      rungs_[cell] = rung;
      errors_[cell] = unit * scales_[cell];
      // The solver's bound is loose, and its last rung is final: trust two rungs that agree.
      if (problem_.has_migration())
        errors_[cell] = std::min(errors_[cell], std::max(change, errors_[cell] / 1e3));
    }
  }
}

const std::vector<double>& Solution::errors() {
  if (!errors_.empty()) return errors_;
  const Engine& engine = problem_.engine;
  const bool whole = parts_.size() == 1;  // else the sampling tables would not fit
  scales_ = engine.scales(whole ? leaf_damping(problem_, parts_[0].pass->pruning())
                                : std::vector<std::vector<double>>());
  const double length = std::abs(values_[engine.yardstick()]);
  errors_.resize(scales_.size());
  for (std::size_t cell = 0; cell < scales_.size(); ++cell)
    errors_[cell] = unit_error_ * (scales_[cell] *= length);
  return errors_;
}

bool Solution::refine(std::span<const std::int32_t> cells) {
  errors();
  rungs_.resize(values_.size());
  std::vector<Rows> by_rung(ladder_.size() + 1);
  for (const int cell : cells) by_rung[rungs_[cell] + 1].push_back(cell);
  bool moved = false;
  for (int rung = 1; rung < std::ssize(ladder_); ++rung) {
    Rows& chosen = by_rung[rung];
    if (chosen.empty()) continue;
    std::ranges::sort(chosen);
    chosen.erase(std::unique(chosen.begin(), chosen.end()), chosen.end());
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
    own.resize(part.pass->size());
    for (int parameter = 0; parameter < std::ssize(problem_.parameters); ++parameter) {
      problem_.engine.options.execution.check_interrupt();
      run(*part.pass).tangent(parameter, own);
      for (std::size_t i = 0; i < own.size(); ++i) {
        if (owns(part, part.pass->place(i)))
          jacobian[parameter * cells + part.pass->place(i)] = own[i];
      }
    }
  }
  return jacobian;
}

}  // namespace driftfit::sfs
