#include "migration/schedule.hpp"

#include <Eigen/LU>
#include <algorithm>
#include <cmath>

#include "basis/modes.hpp"
#include "migration/solver/system.hpp"

namespace driftfit::sfs {
namespace {

// Of the envelopes within a step. With 64, the work planned for the benchmarks moves by under 1%.
constexpr int kSubsteps = 8;

// The width of a bin of attenuation. Binning only shortens steps: bins of 0.25 would save the
// benchmarks up to two steps, and up to a tenth of their work.
constexpr double kLevel = 1.5;

// The share of lineages that a free rate is planned to move, even at 0. Its derivative needs the
// modes that one migration reaches, and keeps them to 1 / kLeastMoved cutoffs. A larger share costs
// time, and a smaller one that derivative's accuracy.
constexpr double kLeastMoved = 3e-3;

// A z whose error is within 3 exp(-slack), and for a slack above 12 at least a third of that. The
// second factor makes up for the error's growing more slowly than its first term. test_schedule.cpp
// holds a schedule's first step to both bounds.
double longest_reach(double slack) {
  const double leading = 11.8 * std::exp(-slack / 16);
  return leading * (1 + leading / 8);
}

// The ratio g of a step to the time since its period's recent end that is always safe. For g up to
// 1.5 and any z, the damped error is under exp(-20) g^9: by a factor of 5 at g = 1, and 40 at 0.3.
// test_schedule.cpp holds the later steps of a schedule to the cutoff in that way.
double growth(double limit) { return std::min(1.5, std::exp((20 - limit) / 9)); }

// Drift and migration over one step, each as its integral over the step.
struct Exposure {
  std::vector<double> clocks;  // of each deme
  std::vector<double> moved;   // by each flow
  std::vector<double> away;    // from each deme
};

// Lineages go from a flow's destination to its source. This is one implicit Euler substep of that.
Eigen::MatrixXd mean_movement(const std::vector<Flow>& flows, const Exposure& exposure) {
  const auto demes = std::ssize(exposure.away);
  Eigen::MatrixXd matrix =
      (1 + Eigen::ArrayXd::Map(exposure.away.data(), demes) / kSubsteps).matrix().asDiagonal();
  for (std::size_t f = 0; f < flows.size(); ++f)
    matrix(flows[f].source, flows[f].dest) -= exposure.moved[f] / kSubsteps;
  return matrix.inverse();
}

// Solves the equation for w_k in substeps. Each mode's own loss is integrated exactly, and its gain
// from its neighbours implicitly, so no weight overshoots. Returns the envelope at the step's end,
// and one that holds throughout it.
std::pair<Envelope, Envelope> spread(const Envelope& start, int modes, double clock, double away,
                                     double arriving) {
  std::vector<double> weight(modes + 1), kept(modes), from_below(modes), from_above(modes),
      pivot(modes);
  for (int k = 0; k < std::min(modes, start.modes()); ++k)
    weight[k] = std::exp(-start.attenuation()[k]);
  std::vector<double> most = weight;
  for (int k = 1; k < modes; ++k) {
    const double loss = (decay(k) * clock + arriving + away * k / 2) / kSubsteps;
    kept[k] = std::exp(-loss);
    const double gain = (loss > 1e-6 ? (1 - kept[k]) / loss : 1) / kSubsteps;
    from_below[k] = gain * arriving / 2;
    pivot[k] = 1 / (1 - from_below[k] * from_above[k - 1]);
    from_above[k] = gain * (arriving + away * k) / 2 * pivot[k];
  }
  const double negligible = std::exp(-start.limit()) * 1e-6;  // far below any weight that is kept
  for (int substep = 0; substep < kSubsteps; ++substep) {     // a tridiagonal solve
    for (int k = 1; k < modes; ++k) {
      weight[k] = (kept[k] * weight[k] + from_below[k] * weight[k - 1]) * pivot[k];
      if (weight[k] < negligible) weight[k] = 0;
    }
    for (int k = modes - 1; k > 0; --k) {
      weight[k] += from_above[k] * weight[k + 1];
      most[k] = std::max(most[k], weight[k]);
    }
  }
  const auto envelope = [&](std::vector<double> weights) {
    while (weights.back() == 0) weights.pop_back();
    for (double& value : weights) value = -std::log(std::min(value, 1.0));
    return Envelope(std::move(weights), start.limit());
  };
  return {envelope(std::move(weight)), envelope(std::move(most))};
}

// Each further lineage joins the deme where it adds least: k clocks / 2, if k are there already.
Envelope damp_degree(const Envelope& degree, const std::vector<double>& clocks) {
  std::vector<double> attenuation = degree.attenuation(), next(clocks.size());
  double damping = 0;
  for (std::size_t d = 1; d < attenuation.size(); ++d) {
    const auto cheapest = std::ranges::min_element(next);
    damping += *cheapest;
    *cheapest += clocks[cheapest - next.begin()] / 2;
    attenuation[d] += damping;
  }
  return {std::move(attenuation), degree.limit()};
}

// Folds the demes' modes into one value for each level of summed attenuation: gain(deme, k) is
// combined with the value so far, and values that land on one level are merged.
template <class Gain, class Combine, class Merge>
std::vector<double> by_level(const std::vector<Envelope>& envelopes, double rounding, double start,
                             const Gain& gain, const Combine& combine, const Merge& merge) {
  const auto levels = static_cast<std::size_t>(envelopes[0].limit() / kLevel) + 1;
  std::vector<double> values(levels), own(levels), next(levels);
  values[0] = start;
  for (std::size_t deme = 0; deme < envelopes.size(); ++deme) {
    std::ranges::fill(own, 0);
    std::ranges::fill(next, 0);
    for (int k = 0; k < envelopes[deme].modes(); ++k) {
      double& slot = own[std::min(
          static_cast<std::size_t>(envelopes[deme].attenuation()[k] / kLevel + rounding),
          levels - 1)];
      slot = merge(slot, gain(deme, k));
    }
    for (std::size_t a = 0; a < levels; ++a) {
      for (std::size_t b = 0; a + b < levels; ++b)
        next[a + b] = merge(next[a + b], combine(values[a], own[b]));
    }
    values.swap(next);
  }
  return values;
}

class PeriodPlanner {
 public:
  PeriodPlanner(const Event& event, int index, std::span<const double> parameters)
      : period_(event.periods[index]),
        index_(index),
        recent_(period_.recent->at(parameters)),
        span_(period_.ancient->at(parameters) - recent_) {
    for (const Era& era : period_.eras) sizes_.emplace_back(era, Point{parameters});
    // A derivative needs the modes that a little migration would reach, even where there is none.
    // So a period whose ends can move is planned as at least a hundredth of its age.
    const bool moving = !period_.recent->terms.empty() || !period_.ancient->terms.empty();
    const double planned_span = moving ? std::max(span_, recent_ / 100) : span_;
    const double whole =
        std::max(planned_span, event.periods.back().ancient->at(parameters) - event.time);
    for (const Flow& flow : period_.flows) {
      const double least = flow.rate->terms.empty() || whole == 0 ? 0 : kLeastMoved / whole;
      moved_.push_back(std::max(flow.rate->at(parameters), least) * planned_span);
    }
  }

  void add_steps(Schedule& schedule, Lineages& lineages) const {
    for (double from = 0; from < 1;) {
      double to = 1;
      for (const SizeCurve& size : sizes_)
        to = std::min(to, from + size.steady_span(recent_ + from * span_) / span_);
      to = shortened(from, std::max(to, from * (1 + 1e-15)), lineages.envelopes);
      Lineages after = lineages;
      TimeStep step = advance(from, to, after);
      // Arrivals may call for a shorter step. It is planned again if they take off over a fifth.
      if (const double safe = shortened(from, to, step.envelopes);
          safe < from + 0.8 * (to - from)) {
        after = lineages;
        step = advance(from, safe, after);
      }
      lineages = std::move(after);
      from = step.to;
      add_cost(schedule, step);
      schedule.steps.push_back(std::move(step));
    }
  }

 private:
  [[nodiscard]] Exposure exposure(double from, double to) const {
    Exposure result{{}, {}, std::vector<double>(sizes_.size())};
    for (const SizeCurve& size : sizes_)
      result.clocks.push_back(size.clock(recent_ + from * span_, (to - from) * span_).value);
    for (std::size_t f = 0; f < moved_.size(); ++f) {
      result.moved.push_back(moved_[f] * (to - from));
      result.away[period_.flows[f].dest] += result.moved.back();
    }
    return result;
  }

  // Where a step must end for the weighted error of every mode to stay within the cutoff.
  [[nodiscard]] double shortened(double from, double to,
                                 const std::vector<Envelope>& envelopes) const {
    double length = to - from;
    const double safe = growth(envelopes[0].limit()) * from;
    if (length > safe) {
      const Exposure whole = exposure(from, to);
      const auto rate = [&](std::size_t deme, int k) {
        // Migration counts as twice the rate at which the mode's k lineages leave.
        return decay(k) * whole.clocks[deme] + 2 * k * whole.away[deme];
      };
      const auto fastest = by_level(envelopes, 0, 0, rate, std::plus<>(),
                                    [](double a, double b) { return std::max(a, b); });
      for (std::size_t level = 0; level < fastest.size(); ++level) {
        const double slack = envelopes[0].limit() - kLevel * static_cast<double>(level);
        if (slack > 3)  // else any step will do, as the error never passes 0.024
          length = std::min(length, (to - from) * longest_reach(slack) / fastest[level]);
      }
      length = std::max(length, safe);
    }
    const double steps_left = std::ceil((1 - from) / length - 1e-9);
    return steps_left <= 1 ? 1 : from + (steps_left <= 2 ? (1 - from) / 2 : length);
  }

  TimeStep advance(double from, double to, Lineages& lineages) const {
    const Exposure exposed = exposure(from, to);
    std::vector<double> arriving(sizes_.size());
    const Eigen::MatrixXd movement = mean_movement(period_.flows, exposed);
    auto means = Eigen::VectorXd::Map(lineages.means.data(), movement.rows());
    for (int substep = 0; substep < kSubsteps; ++substep) {
      const Eigen::VectorXd before = means;
      means = movement.lazyProduct(before);
      for (std::size_t f = 0; f < moved_.size(); ++f) {
        const Flow& flow = period_.flows[f];
        arriving[flow.source] +=
            exposed.moved[f] / kSubsteps * std::max(before[flow.dest], lineages.means[flow.dest]);
      }
      for (std::size_t i = 0; i < sizes_.size(); ++i)
        lineages.means[i] = coalesce(lineages.means[i], exposed.clocks[i] / kSubsteps);
    }
    TimeStep step{index_, from, to, {}, lineages.degree};
    lineages.degree = damp_degree(lineages.degree, exposed.clocks);
    for (std::size_t i = 0; i < sizes_.size(); ++i) {
      const auto [end, whole] = spread(lineages.envelopes[i], step.degree.modes(),
                                       exposed.clocks[i], exposed.away[i], arriving[i]);
      lineages.envelopes[i] = end.within(lineages.degree);
      step.envelopes.push_back(whole);
    }
    return step;
  }

  // A rough model, for the planner and the limits, so never for accuracy. It charges a sweep 100
  // multiply-adds for each mode, and 12 more for each flow; a degree as 20 more modes; and a step 8
  // sweeps, and more with the root of migration over drift.
  void add_cost(Schedule& schedule, const TimeStep& step) const {
    const auto counts = by_level(
        step.envelopes, 0.5, 1, [](std::size_t, int) { return 1.0; }, std::multiplies<>(),
        std::plus<>());
    double in_reach = 0, in_simplex = 1;
    for (const double count : counts) in_reach += count;
    for (int i = 0; i < std::ssize(sizes_); ++i)
      in_simplex *= static_cast<double>(step.degree.modes() + i) / (i + 1);
    const double modes = std::min(in_reach, in_simplex);
    const Exposure exposed = exposure(step.from, step.to);
    const double coupling =
        std::ranges::max(exposed.away) * step.degree.modes() /
        (8 + std::ranges::min(exposed.clocks) * decay(step.degree.modes()) / std::ssize(sizes_));
    schedule.stiffness += std::ranges::max(exposed.away);
    schedule.modes += modes;
    schedule.most_modes = std::max(schedule.most_modes, modes);
    schedule.work += (modes + 20 * step.degree.modes()) * (8 + 12 * std::sqrt(coupling)) *
                     (100 + 12 * std::ssize(moved_));
    schedule.rate_count += migration::rate_count(std::ssize(sizes_), std::ssize(moved_));
  }

  const Period& period_;
  int index_;
  double recent_, span_;
  std::vector<SizeCurve> sizes_;
  std::vector<double> moved_;  // each flow's rate times the period's length
};

}  // namespace

// n' = -n(n - 1)/4, which by Jensen's inequality falls more slowly than the mean does.
double coalesce(double lineages, double clock) {
  return lineages <= 1 ? lineages : 1 / (1 - (1 - 1 / lineages) * std::exp(-clock / 4));
}

Schedule make_schedule(const Event& event, std::span<const double> parameters, Lineages& lineages) {
  Schedule schedule;
  for (int i = 0; i < std::ssize(event.periods); ++i)
    PeriodPlanner(event, i, parameters).add_steps(schedule, lineages);
  return schedule;
}

std::vector<Number> rate_table(const Event& event, const Schedule& schedule, const Point& point) {
  std::vector<Number> table;
  table.reserve(schedule.rate_count);
  for (const TimeStep& step : schedule.steps) {
    const Period& period = event.periods[step.period];
    const Number recent = point(*period.recent), span = point(*period.ancient) - recent;
    const Number length = span.times(step.to - step.from), start = recent + span.times(step.to);
    table.push_back(length);
    for (const Flow& flow : period.flows) table.push_back(length * point(*flow.rate));
    for (const Era& era : period.eras) {
      const SizeCurve size(era, point);
      for (const double time : migration::Radau::tables().times.at)
        table.push_back(length / size.at(start - length.times(time)));
    }
  }
  return table;
}

}  // namespace driftfit::sfs
