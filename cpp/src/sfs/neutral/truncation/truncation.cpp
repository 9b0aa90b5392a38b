#include "sfs/neutral/truncation/truncation.hpp"

#include <algorithm>
#include <cmath>

#include "basis/modes.hpp"
#include "support/scramble.hpp"

namespace driftfit::sfs {
namespace {

struct Reach {
  Envelope envelope;
  double lineages = 0;
};

// The branches that an event starts, at their recent ends. `degree` bounds the sum of the modes of
// the event's whole tensor.
std::vector<Reach> pass_event(const Event& event, std::vector<Reach> in, Envelope& degree,
                              std::span<const double> parameters, Schedule* schedule) {
  if (event.kind == Event::Kind::kMigration) {
    Lineages lineages{{}, Envelope(degree.limit()), {}};
    for (const Reach& reach : in) {
      lineages.envelopes.push_back(reach.envelope);
      lineages.degree = lineages.degree.times(reach.envelope).within(degree);
      lineages.means.push_back(reach.lineages);
    }
    *schedule = make_schedule(event, parameters, lineages);
    if (event.axes.size() == in.size()) degree = lineages.degree;
    for (std::size_t i = 0; i < in.size(); ++i) in[i] = {lineages.envelopes[i], lineages.means[i]};
    return in;
  }
  const auto part = [&](const Quantity& quantity) {
    const double share = std::clamp(quantity.at(parameters), 0.0, 1.0);
    return Reach{in[1].envelope.thinned(share, !quantity.terms.empty()), in[1].lineages * share};
  };
  const bool pulse = event.kind == Event::Kind::kPulse;
  const Reach moved = pulse ? part(event.move) : in[1];
  std::vector<Reach> out{
      {in[0].envelope.times(moved.envelope).within(degree), in[0].lineages + moved.lineages}};
  if (pulse) out.push_back(part(event.stay));
  return out;
}

// Whether a branch that an event starts keeps every mode that the branches before it could feed.
bool starts_whole(const Event& event, std::size_t out, const Truncation& truncation,
                  int chromosomes) {
  int degree = chromosomes;
  if (event.kind == Event::Kind::kMigration) return true;  // its errors are found by other means
  if (event.kind != Event::Kind::kSample) {
    const int source = out == 0 ? truncation.ancient(event.in[0]) - 1 : 0;
    degree = std::min(degree, source + truncation.ancient(event.in[1]) - 1);
  }
  return truncation.recent(event.out[out]) > degree;
}

// From 0.3 to 0.8 of its size, with either sign: no draw leaves a number unmoved.
double noise_factor(double size, std::uint64_t seed) {
  const double uniform = std::ldexp(static_cast<double>(scramble(seed)), -64) - 0.5;
  return 1 + kNoiseGain * size * (uniform + std::copysign(0.3, uniform));
}

// The noise along one branch. Each mode gets as much, for its weight, as the first mode dropped may
// be. That is judged against the last mode kept, not the cutoff, since a rare row of the data can
// lie far below the envelope. A draw depends on its place alone, so that it changes little with the
// parameters. Mode 0 stays exact, as migration needs.
class BranchNoise {
 public:
  BranchNoise(int draw, int branch, bool whole)
      : state_(scramble(scramble(draw) + branch)), dropped_(whole ? 0 : 1) {}

  void append_damped(const Envelope& recent, const Envelope& ancient, double clock,
                     std::vector<double>& noise) {
    if (ancient.modes() < recent.modes()) dropped_ = 1;
    dropped_ *= std::exp(-(decay(ancient.modes()) - decay(ancient.modes() - 1)) * clock);
    append(ancient, noise);
  }

  void append(const Envelope& envelope, std::vector<double>& noise) {
    constexpr double kRounding = 2e-15;  // about ten roundings touch a mode between two tables
    state_ = scramble(state_);
    noise.push_back(1);
    for (int k = 1; k < envelope.modes(); ++k) {
      const double size = kRounding + dropped_ * std::exp(envelope.attenuation()[k] -
                                                          envelope.attenuation().back());
      noise.push_back(noise_factor(size, state_ + k));
    }
  }

 private:
  std::uint64_t state_;
  double dropped_;  // the first mode dropped, over the last one kept
};

}  // namespace

std::vector<double> rounding_noise(std::size_t count) {
  std::vector<double> factors(count);
  for (std::size_t i = 0; i < count; ++i) factors[i] = noise_factor(4e-16, i);
  return factors;
}

Truncation::Truncation(const Timeline& timeline, const CellIndex& index,
                       std::span<const double> parameters, double limit, int draw)
    : modes(timeline.branches.size()),
      clocks(modes.size()),
      draw(draw),
      noise(draw > 0 ? modes.size() : 0) {
  const Reach empty{Envelope(limit)};
  std::vector<Reach> reaches(modes.size(), empty);
  std::vector<Envelope> degrees;
  std::vector<int> chromosomes;
  for (const Event& event : timeline.events) {
    const bool leaf = event.kind == Event::Kind::kSample;
    int& below = chromosomes.emplace_back(leaf ? index.leaf(event.sample)->left.back() : 0);
    Envelope degree(limit);
    std::vector<Reach> starts;
    if (leaf) {
      degree = Envelope::of_sample(below, limit);
      starts.push_back({degree, static_cast<double>(below)});
    } else {
      for (const int child : event.children) {
        degree = degree.times(degrees[child]);
        below += chromosomes[child];
      }
      for (const int branch : event.in) {
        starts.push_back(branch == kNoBranch ? empty : reaches[branch]);
      }
      Schedule* const schedule =
          event.periods.empty() ? nullptr : &schedules[static_cast<int>(degrees.size())];
      starts = pass_event(event, std::move(starts), degree, parameters, schedule);
    }
    for (std::size_t i = 0; i < starts.size(); ++i) {
      const int branch = event.out[i];
      Reach& reach = reaches[branch] = std::move(starts[i]);
      modes[branch].push_back(reach.envelope.modes());
      BranchNoise source(draw, branch, starts_whole(event, i, *this, below));
      for (const Stretch& stretch : timeline.branches[branch].stretches) {
        if (draw > 0) source.append(reach.envelope, noise[branch].emplace_back());
        if (stretch.endless()) {
          modes[branch].push_back(0);
          break;
        }
        const double recent = stretch.recent->at(parameters);
        const double span = stretch.ancient->at(parameters) - recent;
        const double clock = SizeCurve(stretch.era, {parameters}).clock(recent, span).value;
        Envelope damped = reach.envelope.damped(clock, leaf);
        if (draw > 0) source.append_damped(reach.envelope, damped, clock, noise[branch].back());
        reach = {std::move(damped), coalesce(reach.lineages, clock)};
        modes[branch].push_back(reach.envelope.modes());
        clocks[branch] += clock;
      }
    }
    Envelope product(limit);
    for (const int axis : event.axes) product = product.times(reaches[axis].envelope);
    degrees.push_back(product.within(degree));
  }
}

}  // namespace driftfit::sfs
