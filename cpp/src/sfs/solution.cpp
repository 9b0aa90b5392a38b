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

constexpr int kDraws = 2;
constexpr double kNoiseMargin = 5;  // of an estimate over the typical change that noise makes
constexpr std::size_t kCellsWorthOneWidened = 1000;  // to measure
constexpr double kMostUnmeasuredGain = 1e3;          // from two rungs that agree

double limit_for(double digits) { return digits * std::numbers::ln10; }

std::vector<Accuracy> make_ladder(const Problem& problem, const Cutoffs& cutoffs) {
  std::vector<Accuracy> ladder;
  if (problem.has_migration()) {
    double cutoff = cutoffs.with_migration;
    while (cutoff > 10 * kTightestMigration) {
      ladder.push_back({Precision::kDouble, -std::log(std::exchange(cutoff, cutoff / 300))});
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

void Solution::compute(Rows cells, int rung) {
  for (auto& pass : Pass::in_chunks(problem_, std::move(cells), ladder_[rung])) {
    Pass& added = *parts_.emplace_back(Part{std::move(pass), rung}).pass;
    if (added.size() == values_.size()) {
      run(added).values(values_);
      continue;
    }
    std::vector<double> fresh(added.size());
    run(added).values(fresh);
    for (std::size_t i = 0; i < fresh.size(); ++i) values_[added.place(i)] = fresh[i];
  }
}

void Solution::estimate_errors(const Part& part) {
  const double unit = unit_error(part);
  const bool narrow = ladder_[part.rung].precision <= Precision::kDoubleDouble;
  const double second_mutations = narrow ? mutation_rate<double>() * yardstick_ * yardstick_ : 0;
  for (std::size_t i = 0; i < part.pass->size(); ++i) {
    const int cell = part.pass->place(i);
    if (!owns(part, cell)) continue;
    double error = unit * scales_[cell];
    if (!changes_.empty()) {
      error = std::clamp(changes_[cell], unit * narrow_scales_[cell], error);
    } else if (part.rung == measured_) {
      error = unit * narrow_scales_[cell];
    }
    errors_[cell] = error + second_mutations;
  }
}

const std::vector<double>& Solution::errors() {
  if (!errors_.empty()) return errors_;
  const bool whole = parts_.size() == 1;  // else the sampling tables would not fit
  scales_ = problem_.engine.scales(whole ? leaf_damping(problem_, parts_[0].pass->pruning())
                                         : std::vector<std::vector<double>>());
  for (double& scale : scales_) scale *= yardstick_;
  errors_.resize(scales_.size());
  for (const Part& part : parts_) estimate_errors(part);
  return errors_;
}

// The noise does not reach inside a migration. There, it only says how far to trust two rungs.
void Solution::measure_errors() {
  errors();
  measured_ = parts_.back().rung;
  if (narrow_scales_.empty()) narrow_scales_ = scales_;
  for (const Part& part : parts_ | std::views::reverse) {
    if (part.rung != measured_) continue;
    run(*part.pass);
    std::vector<double> spreads(part.pass->size());
    for (int draw = 1; draw <= kDraws; ++draw) {
      const std::vector<double> noisy = part.pass->perturbed(draw);
      for (std::size_t i = 0; i < noisy.size(); ++i) {
        spreads[i] += std::abs(noisy[i] - values_[part.pass->place(i)]) / (kDraws * kNoiseGain);
      }
    }
    const double unit = unit_error(part);
    for (std::size_t i = 0; i < spreads.size(); ++i) {
      const int cell = part.pass->place(i);
      const double scale = std::max(kNoiseMargin * spreads[i] / unit, std::abs(values_[cell]));
      const double most = changes_.empty() ? scales_[cell] : narrow_scales_[cell];
      narrow_scales_[cell] = scale > 0 ? std::min(most, scale) : most;
    }
    estimate_errors(part);
  }
}

bool Solution::refine(std::span<const std::int32_t> cells) {
  errors();
  const bool migration = problem_.has_migration();
  const auto agrees = [&](int cell) { return changes_[cell] < errors_[cell] / 10; };
  const auto& [last, rung] = parts_.back();
  const bool worth_measuring =
      migration ? measured_ < 0 && !changes_.empty() && std::ranges::any_of(cells, agrees)
                : measured_ < rung && ladder_[rung].precision == Precision::kDouble &&
                      cells.size() * kCellsWorthOneWidened > last->size();
  if (!worth_measuring) return migration ? tighten() : widen(cells);
  measure_errors();
  return true;
}

bool Solution::widen(std::span<const std::int32_t> cells) {
  rungs_.resize(values_.size());
  std::vector<char> listed(values_.size());
  for (const int cell : cells) listed[cell] = 1;
  std::vector<Rows> by_rung(ladder_.size());
  for (int cell = 0; cell < std::ssize(listed); ++cell) {
    if (listed[cell] == 0 || rungs_[cell] + 1 == std::ssize(ladder_)) continue;
    by_rung[++rungs_[cell]].push_back(cell);
    if (measured_ >= 0) narrow_scales_[cell] = scales_[cell];  // a measurement holds for one rung
  }
  const std::size_t before = parts_.size();
  for (int rung = 1; rung < std::ssize(ladder_); ++rung) {
    if (!by_rung[rung].empty()) compute(std::move(by_rung[rung]), rung);
  }
  for (const Part& part : parts_ | std::views::drop(before)) estimate_errors(part);
  return parts_.size() > before;
}

// There is no wider scalar to fall back on, so two rungs that agree are trusted.
bool Solution::tighten() {
  const int rung = parts_[0].rung + 1;
  if (rung == std::ssize(ladder_)) return false;
  if (changes_.empty()) {
    narrow_scales_ = scales_;
    for (double& scale : narrow_scales_) scale /= kMostUnmeasuredGain;
  }
  changes_ = values_;
  running_ = nullptr;
  parts_.clear();
  compute({}, rung);
  for (std::size_t cell = 0; cell < values_.size(); ++cell) {
    changes_[cell] = std::abs(values_[cell] - changes_[cell]);
  }
  for (const Part& part : parts_) estimate_errors(part);
  return true;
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
