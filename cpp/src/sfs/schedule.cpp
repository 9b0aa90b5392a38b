#include "sfs/schedule.hpp"

#include <algorithm>
#include <cmath>

#include "backend/migration/job.hpp"
#include "sfs/basis.hpp"

namespace driftfit::sfs {
namespace {

constexpr int kSubsteps = 8;  // of the envelopes within a step

constexpr double kLevel = 1.5;        // the cost by which modes are binned
constexpr double kLeastMoved = 3e-3;  // the share of lineages that a free rate is planned to move

// The largest step times rate at which the method's error in exp(-z) is within exp(-slack).
double longest_reach(double slack) {
  const double leading = 11.8 * std::exp(-slack / 16);
  return leading * (1 + leading / 8);
}

// The largest ratio of a step to the time since its period's recent end. The error that such steps
// leave was measured to grow as its ninth power.
double growth(double limit) { return std::min(1.5, std::exp((20 - limit) / 9)); }

// Drift and migration over one step, each as its integral over the step.
struct Exposure {
  std::vector<double> clocks;  // of each deme
  std::vector<double> moved;   // by each flow
  std::vector<double> away;    // from each deme
};

// Lineages go from a flow's destination to its source: one implicit Euler step of that.
void move_means(std::vector<double>& means, const std::vector<Flow>& flows,
                const Exposure& exposure) {
  const std::size_t n = means.size();
  std::vector<double> matrix(n * n);
  for (std::size_t i = 0; i < n; ++i) matrix[i * n + i] = 1 + exposure.away[i] / kSubsteps;
  for (std::size_t f = 0; f < flows.size(); ++f)
    matrix[flows[f].source * n + flows[f].dest] -= exposure.moved[f] / kSubsteps;
  for (std::size_t pivot = 0; pivot < n; ++pivot) {
    for (std::size_t i = 0; i < n; ++i) {
      if (i == pivot) continue;
      const double factor = matrix[i * n + pivot] / matrix[pivot * n + pivot];
      for (std::size_t j = pivot; j < n; ++j) matrix[i * n + j] -= factor * matrix[pivot * n + j];
      means[i] -= factor * means[pivot];
    }
  }
  for (std::size_t i = 0; i < n; ++i) means[i] /= matrix[i * n + i];
}

// Arriving lineages spread a deme's weights over the modes like heat, leaving ones pull them down,
// and drift damps them. Returns the envelope at the step's end, and one for the whole step.
std::pair<Envelope, Envelope> spread(const Envelope& start, int modes, double clock, double away,
                                     double arriving) {
  std::vector<double> weight(modes + 1), kept(modes), from_below(modes), from_above(modes),
      pivot(modes);
  for (int k = 0; k < std::min(modes, start.modes()); ++k) weight[k] = std::exp(-start.cost()[k]);
  std::vector<double> most = weight;
  for (int k = 1; k < modes; ++k) {
    const double loss = (decay(k) * clock + arriving + away * k / 2) / kSubsteps;
    kept[k] = std::exp(-loss);
    const double gain = (loss > 1e-6 ? (1 - kept[k]) / loss : 1) / kSubsteps;
    from_below[k] = gain * arriving / 2;
    pivot[k] = 1 / (1 - from_below[k] * from_above[k - 1]);
    from_above[k] = gain * (arriving + away * k) / 2 * pivot[k];
  }
  const double negligible = std::exp(-start.limit()) * 1e-6;
  for (int substep = 0; substep < kSubsteps; ++substep) {  // a tridiagonal solve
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

// However lineages are spread over the demes, drift damps them at least as in the best spread.
Envelope damp_degree(const Envelope& degree, const std::vector<double>& clocks) {
  std::vector<double> cost = degree.cost(), next(clocks.size());
  double damping = 0;
  for (std::size_t d = 1; d < cost.size(); ++d) {
    const auto cheapest = std::ranges::min_element(next);
    damping += *cheapest;
    *cheapest += clocks[cheapest - next.begin()] / 2;
    cost[d] += damping;
  }
  return {std::move(cost), degree.limit()};
}

// Folds the demes' modes into one value for each level of summed cost: gain(deme, k) is combined
// with the value so far, and values that land on one level are merged.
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
          static_cast<std::size_t>(envelopes[deme].cost()[k] / kLevel + rounding), levels - 1)];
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
        return decay(k) * whole.clocks[deme] + 2 * k * whole.away[deme];
      };
      const auto fastest = by_level(envelopes, 0, 0, rate, std::plus<>(),
                                    [](double a, double b) { return std::max(a, b); });
      for (std::size_t level = 0; level < fastest.size(); ++level) {
        const double slack = envelopes[0].limit() - kLevel * static_cast<double>(level);
        if (slack > 3)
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
    for (int substep = 0; substep < kSubsteps; ++substep) {
      const std::vector<double> before = lineages.means;
      move_means(lineages.means, period_.flows, exposed);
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
    schedule.rate_count += backend::rate_count(std::ssize(sizes_), std::ssize(moved_));
  }

  const Period& period_;
  int index_;
  double recent_, span_;
  std::vector<SizeCurve> sizes_;
  std::vector<double> moved_;  // each flow's rate times the period's length
};

}  // namespace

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
      for (const double time : backend::Radau::tables().times.at)
        table.push_back(length / size.at(start - length.times(time)));
    }
  }
  return table;
}

}  // namespace driftfit::sfs
