#include "sfs/neutral/accuracy/ladder.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

#include "basis/modes.hpp"

namespace driftfit::sfs {
namespace {

constexpr double kTightestMigration = 1e-15;  // the cutoff that rounding to double leaves
constexpr double kMigrationRung = 300;        // between cutoffs: 1.3 to 1.7 times the work a rung

// The factors in u. They cover the mean error of over nine random models in ten, in each family of
// `bench errors`. Each factor gives the largest term in one of those.
constexpr double kTruncation = 0.2, kRounding = 3;
constexpr double kRoundingPerMode = 0.02, kRoundingPerMigration = 1;

// Of a value in double: a few roundings, which even a cell with no cancellation suffers.
constexpr double kLastDigit = 5e-16;

// Of noise. With one, a cell can stay put by chance.
constexpr int kDraws = 2;

// Of an estimate over the noise's mean effect. Its coverage is "measured" in `bench errors`.
constexpr double kNoiseMargin = 5;

// A guard against two rungs that agree by chance. Its coverage is "second rung" there.
constexpr double kMostUnmeasuredGain = 1e3;

// Double-double costs 100 times double, and a part of the cells repeats the work that they share.
// So two passes of noise over all cells are taken to pay if they may spare one in so many.
constexpr std::size_t kCellsWorthOneWidened = 2000;

double limit_for(double digits) { return digits * std::numbers::ln10; }

// What drift leaves of each mode of each sample, before its first event.
std::vector<std::vector<double>> leaf_damping(const Problem& problem,
                                              const Truncation& truncation) {
  std::vector<std::vector<double>> damping(problem.cells().samples());
  for (const Event& event : problem.timeline.events) {
    if (event.kind != Event::Kind::kSample || event.parent < 0) continue;
    if (event.inbreeding != Quantity(0) ||
        !problem.cells().index().emissions()[event.sample].perfect())
      continue;
    const int branch = event.out[0];
    for (int k = 0; k < truncation.ancient(branch); ++k)
      damping[event.sample].push_back(std::exp(-decay(k) * truncation.clocks[branch]));
    damping[event.sample].resize(truncation.recent(branch));
  }
  return damping;
}

}  // namespace

std::vector<Accuracy> Ladder::rungs_for(const Problem& problem, const Cutoffs& cutoffs) {
  std::vector<Accuracy> rungs;
  if (problem.has_migration()) {
    double cutoff = cutoffs.with_migration;
    while (cutoff > 10 * kTightestMigration) {
      rungs.push_back(
          {Precision::kDouble, -std::log(std::exchange(cutoff, cutoff / kMigrationRung))});
    }
    rungs.push_back({Precision::kDouble, -std::log(kTightestMigration)});
    return rungs;
  }
  rungs.push_back({Precision::kDouble, -std::log(cutoffs.isolated)});
  if (cutoffs.isolated > 1e-14) rungs.push_back({Precision::kDouble, limit_for(15)});
  rungs.push_back({Precision::kDoubleDouble, limit_for(30)});
  rungs.push_back({Precision::kDigits128, limit_for(64)});
  rungs.push_back({Precision::kDigits128, limit_for(126)});
  rungs.push_back({Precision::kDigits512, limit_for(340)});  // past which a double is 0
  return rungs;
}

Ladder::Ladder(Problem problem, const Cutoffs& cutoffs)
    : problem_(std::move(problem)),
      rungs_(rungs_for(problem_, cutoffs)),
      values_(problem_.cells().size()) {
  compute({}, 0);
  for (const Part& part : parts_) first_unit_error_ = std::max(first_unit_error_, unit_error(part));
  tree_length_ = problem_.cells().tree_length(values_);
}

Interpreter& Ladder::run(Pass& pass) {
  if (running_ != nullptr && running_ != &pass) running_->forget();
  running_ = &pass;
  return pass.run();
}

double Ladder::unit_error(const Part& part) const {
  const Truncation& truncation = part.pass->truncation();
  int modes = 0;
  for (const auto& branch : truncation.modes) modes = std::max(modes, branch.front());
  double roundings = kRounding + kRoundingPerMode * modes;
  for (const auto& [event, schedule] : truncation.schedules)
    roundings += kRoundingPerMigration * schedule.stiffness;
  const auto [precision, limit] = rungs_[part.rung];
  return kTruncation * std::exp(-limit) + roundings * std::pow(10.0, -digits(precision));
}

void Ladder::compute(Rows cells, int rung) {
  for (auto& pass : Pass::in_chunks(problem_, std::move(cells), rungs_[rung])) {
    Pass& added = *parts_.emplace_back(Part{std::move(pass), rung}).pass;
    if (added.size() == values_.size()) {
      run(added).values(values_);
      continue;
    }
    std::vector<double> fresh(added.size());
    run(added).values(fresh);
    for (std::size_t i = 0; i < fresh.size(); ++i) values_[added.true_cell(i)] = fresh[i];
  }
}

void Ladder::estimate_errors(const Part& part) {
  const double unit = unit_error(part);
  const double last_digit = rungs_[part.rung].precision == Precision::kDouble ? kLastDigit : 0;
  const bool narrow = rungs_[part.rung].precision <= Precision::kDoubleDouble;
  const double second_mutations =
      narrow ? mutation_rate<double>() * tree_length_ * tree_length_ : 0;
  for (std::size_t i = 0; i < part.pass->size(); ++i) {
    const int cell = part.pass->true_cell(i);
    if (!owns(part, cell)) continue;
    const auto [scale, least_scale, change] = evidence_[cell];
    const double estimate = std::clamp(change, unit * least_scale, unit * scale) + second_mutations;
    errors_[cell] = std::max(estimate, last_digit * std::abs(values_[cell]));
  }
}

const std::vector<double>& Ladder::errors() {
  if (!errors_.empty()) return errors_;
  const bool whole = parts_.size() == 1;  // else the sampling tables would not fit
  errors_ = problem_.cells().scales(whole ? leaf_damping(problem_, parts_[0].pass->truncation())
                                          : std::vector<std::vector<double>>());
  evidence_.reserve(errors_.size());
  for (const double scale : errors_)
    evidence_.push_back({scale * tree_length_, scale * tree_length_});
  for (const Part& part : parts_) estimate_errors(part);
  return errors_;
}

void Ladder::measure_errors() {
  errors();
  measured_rung_ = parts_.back().rung;
  for (const Part& part : parts_ | std::views::reverse) {
    if (part.rung != measured_rung_) continue;
    run(*part.pass);
    std::vector<double> spreads(part.pass->size());
    for (int draw = 1; draw <= kDraws; ++draw) {
      const std::vector<double> noisy = part.pass->perturbed(draw);
      for (std::size_t i = 0; i < noisy.size(); ++i) {
        spreads[i] += std::abs(noisy[i] - values_[part.pass->true_cell(i)]) / (kDraws * kNoiseGain);
      }
    }
    const double unit = unit_error(part);
    for (std::size_t i = 0; i < spreads.size(); ++i) {
      const int cell = part.pass->true_cell(i);
      const double scale = std::max(kNoiseMargin * spreads[i] / unit, std::abs(values_[cell]));
      double& least = evidence_[cell].least_scale;
      if (scale > 0) least = std::min(least, scale);
    }
    estimate_errors(part);
  }
}

bool Ladder::refine(std::span<const std::int32_t> cells) {
  errors();
  const bool migration = problem_.has_migration();
  // Where the estimate is well above the change, its least value is what holds it up.
  const auto agrees = [&](int cell) { return evidence_[cell].change < errors_[cell] / 10; };
  const auto& [last, rung] = parts_.back();
  const bool worth_measuring =
      migration ? measured_rung_ < 0 && rung > 0 && std::ranges::any_of(cells, agrees)
                : measured_rung_ < rung && rungs_[rung].precision == Precision::kDouble &&
                      cells.size() * kCellsWorthOneWidened > last->size();
  if (!worth_measuring) return migration ? tighten() : widen(cells);
  measure_errors();
  return true;
}

bool Ladder::widen(std::span<const std::int32_t> cells) {
  rung_of_cell_.resize(values_.size());
  std::vector<char> listed(values_.size());
  for (const int cell : cells) listed[cell] = 1;
  std::vector<Rows> by_rung(rungs_.size());
  for (int cell = 0; cell < std::ssize(listed); ++cell) {
    if (listed[cell] == 0 || rung_of_cell_[cell] + 1 == std::ssize(rungs_)) continue;
    by_rung[++rung_of_cell_[cell]].push_back(cell);
    evidence_[cell].least_scale = evidence_[cell].scale;  // a measurement holds for one rung
  }
  const std::size_t before = parts_.size();
  for (int rung = 1; rung < std::ssize(rungs_); ++rung) {
    if (!by_rung[rung].empty()) compute(std::move(by_rung[rung]), rung);
  }
  for (const Part& part : parts_ | std::views::drop(before)) estimate_errors(part);
  return parts_.size() > before;
}

bool Ladder::tighten() {
  const int rung = parts_[0].rung + 1;
  if (rung == std::ssize(rungs_)) return false;
  const std::vector<double> before = values_;
  running_ = nullptr;
  parts_.clear();
  compute({}, rung);
  for (std::size_t cell = 0; cell < values_.size(); ++cell) {
    evidence_[cell].change = std::abs(values_[cell] - before[cell]);
    if (rung == 1) evidence_[cell].least_scale /= kMostUnmeasuredGain;
  }
  for (const Part& part : parts_) estimate_errors(part);
  return true;
}

bool Ladder::widened(int cell) const {
  return !rung_of_cell_.empty() && rungs_[rung_of_cell_[cell]].precision != Precision::kDouble;
}

std::vector<double> Ladder::gradient(std::span<const double> weights) {
  std::vector<double> gradient(problem_.parameters.size()), own;
  if (gradient.empty()) return gradient;
  for (const Part& part : parts_ | std::views::reverse) {  // the last may still hold its tensors
    own.resize(parts_.size() == 1 ? 0 : part.pass->size());
    for (std::size_t i = 0; i < own.size(); ++i)
      own[i] = owns(part, part.pass->true_cell(i)) ? weights[part.pass->true_cell(i)] : 0;
    if (!own.empty() && std::ranges::count(own, 0) == std::ssize(own)) continue;
    run(*part.pass).add_gradient(own.empty() ? weights : own, gradient);
  }
  return gradient;
}

std::vector<double> Ladder::jacobian() {
  const std::size_t cells = values_.size();
  std::vector<double> jacobian(problem_.parameters.size() * cells), own;
  for (const Part& part : parts_ | std::views::reverse) {
    own.resize(parts_.size() == 1 ? 0 : part.pass->size());
    for (int parameter = 0; parameter < std::ssize(problem_.parameters); ++parameter) {
      problem_.options.execution.check_interrupt();
      const std::span column(&jacobian[parameter * cells], cells);
      run(*part.pass).tangent(parameter, own.empty() ? column : own);
      for (std::size_t i = 0; i < own.size(); ++i) {
        if (owns(part, part.pass->true_cell(i))) column[part.pass->true_cell(i)] = own[i];
      }
    }
  }
  return jacobian;
}

}  // namespace driftfit::sfs
