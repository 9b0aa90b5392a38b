#include "sfs/pruning.hpp"

#include <algorithm>
#include <cmath>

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
  if (event.kind == Event::Kind::kMigrate) {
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

// A mode's draw depends on its place alone, so that it changes little with the parameters. Mode 0
// stays exact, as migration needs.
void append_noise(const Envelope& envelope, const std::array<int, 4>& place,
                  std::vector<double>& noise) {
  std::uint64_t state = 0;
  for (const int part : place) state = scramble(state + part + 1);
  constexpr double kRounding = 2e-15;
  noise.push_back(1);
  for (int k = 1; k < envelope.modes(); ++k) {
    const double size = kRounding + std::exp(envelope.cost()[k] - envelope.limit());
    noise.push_back(1 + size * (std::ldexp(static_cast<double>(scramble(state + k)), -63) - 1));
  }
}

}  // namespace

Pruning::Pruning(const Timeline& timeline, const CellIndex& index,
                 std::span<const double> parameters, double limit, int draw)
    : modes(timeline.branches.size()),
      clocks(modes.size()),
      limit(limit),
      noise(draw > 0 ? modes.size() : 0) {
  const auto add_noise = [&](int branch, const Envelope& envelope, bool fresh) {
    if (draw == 0) return;
    if (fresh) noise[branch].emplace_back();
    append_noise(envelope, {draw, branch, static_cast<int>(modes[branch].size()), fresh ? 0 : 1},
                 noise[branch].back());
  };
  const Reach empty{Envelope(limit)};
  std::vector<Reach> reaches(modes.size(), empty);
  std::vector<Envelope> degrees;
  for (const Event& event : timeline.events) {
    const bool leaf = event.kind == Event::Kind::kSample;
    Envelope degree(limit);
    std::vector<Reach> starts;
    if (leaf) {
      const int size = index.leaf(event.sample)->left.back();
      degree = Envelope::of_sample(size, limit);
      starts.push_back({degree, static_cast<double>(size)});
    } else {
      for (const int child : event.children) degree = degree.times(degrees[child]);
      for (const int branch : event.in)
        starts.push_back(branch == kNoBranch ? empty : reaches[branch]);
      Schedule* const schedule =
          event.periods.empty() ? nullptr : &schedules[static_cast<int>(degrees.size())];
      starts = pass_event(event, std::move(starts), degree, parameters, schedule);
    }
    for (std::size_t i = 0; i < starts.size(); ++i) {
      const int branch = event.out[i];
      Reach& reach = reaches[branch] = std::move(starts[i]);
      modes[branch].push_back(reach.envelope.modes());
      for (const Stretch& stretch : timeline.branches[branch].stretches) {
        add_noise(branch, reach.envelope, true);
        if (stretch.endless()) {
          modes[branch].push_back(0);
          break;
        }
        const double recent = stretch.recent->at(parameters),
                     span = stretch.ancient->at(parameters) - recent;
        const double clock = SizeCurve(stretch.era, {parameters}).clock(recent, span).value;
        reach = {reach.envelope.damped(clock, leaf), coalesce(reach.lineages, clock)};
        add_noise(branch, reach.envelope, false);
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
