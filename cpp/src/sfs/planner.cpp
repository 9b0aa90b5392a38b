#include "sfs/planner.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backend/migration.hpp"

namespace driftfit::sfs {
namespace {

constexpr double kWorkPerElement = 10;  // of writing an element and reading it back
constexpr double kWorkPerRow = 60;
constexpr double kWorkPerTrial = 6000;  // of costing one event in one plan

struct Cost {
  double work = 0, elements = 0;

  Cost operator+(const Cost& other) const { return {work + other.work, elements + other.elements}; }
  Cost operator*(double factor) const { return {work * factor, elements * factor}; }
};

// Of writing `elements` sums of `depth` products each.
Cost product(double elements, double depth) {
  return {elements * (depth + kWorkPerElement), elements};
}

// The sizes that an event's cost depends on. A column is one value of all its tensor's other axes.
class Shape {
 public:
  double below = 1, above = 1;  // the elements of a column on each side of the event
  double nodes = 1, source = 1, dest = 1, merged = 1, staying = 1;

  Shape(const Timeline& timeline, const Pruning& pruning, int index)
      : event_(timeline.events[index]) {
    for (const int branch : event_.in) below *= pruning.ancient(branch);
    for (const int branch : event_.out) above *= std::max(1, pruning.ancient(branch));
    if (event_.kind == Event::Kind::kMigrate) {
      schedule_ = &pruning.schedules.at(index);
      for (const int branch : event_.out) started_ *= pruning.recent(branch);
      return;
    }
    nodes = pruning.recent(event_.out[0]);
    merged = pruning.ancient(event_.out[0]);
    if (event_.kind == Event::Kind::kSample) return;
    source = pruning.ancient(event_.in[0]);
    dest = pruning.ancient(event_.in[1]);
    if (event_.kind == Event::Kind::kPulse) staying = pruning.ancient(event_.out[1]);
  }

  [[nodiscard]] bool prefers_matrix(double columns) const {
    return event_.kind != Event::Kind::kPulse &&
           (matrix() + by_matrix() * columns).work < (direct() * columns).work;
  }

  [[nodiscard]] Cost tables() const {
    if (schedule_ != nullptr) {  // the sets of modes, and the table that finds them
      const double demes = std::ssize(event_.demes), flows = std::ssize(event_.periods[0].flows);
      return {schedule_->modes * 100 * (demes + flows),
              schedule_->modes * (demes + 1.5 * flows) / 2 +
                  schedule_->most_modes * demes * backend::kStages + std::max(below, started_)};
    }
    if (event_.kind == Event::Kind::kSample) return {0, nodes};
    const Cost grid = product(2 * nodes * nodes, 0);
    return event_.kind == Event::Kind::kMerge ? grid
                                              : grid + product(2 * nodes * dest * staying, 20);
  }

  // Whichever way it goes, once all its branches are in one tensor.
  [[nodiscard]] Cost in_one_tensor(double columns, bool upward) const {
    const bool as_matrix = prefers_matrix(columns) || (upward && schedule_ != nullptr);
    return as_matrix ? matrix() + by_matrix() * columns : direct() * columns;
  }

  // What going up needs however few the rows.
  [[nodiscard]] double fixed_upward() const {
    return tables().elements + (schedule_ != nullptr ? matrix().elements : 0);
  }

 private:
  [[nodiscard]] Cost direct() const {
    if (schedule_ != nullptr) {
      return Cost{schedule_->work, schedule_->modes * backend::kStages / 2} +
             product(below + 2 * started_, 2);
    }
    return product(nodes * staying, merged) + product(nodes * dest, staying) +
           product(source * dest, nodes);
  }
  [[nodiscard]] Cost matrix() const {
    return direct() * ((schedule_ != nullptr ? started_ : above) + 1);
  }
  [[nodiscard]] Cost by_matrix() const {
    return product(below, schedule_ != nullptr ? started_ : above);
  }

  const Event& event_;
  const Schedule* schedule_ = nullptr;
  double started_ = 1;  // the elements of a column before its branches drift
};

// An event as computed from below.
struct Upward {
  double rows, width;  // of the tensor that it leaves
  Cost cost;
  double fixed;
};

using Cut = std::vector<char>;  // whether each event goes down

class Planner {
 public:
  Planner(const Timeline& timeline, const Pruning& pruning, const CellIndex& index, double elements)
      : events_(timeline.events), index_(index), elements_(elements) {
    for (int i = 0; i < std::ssize(events_); ++i) {
      const Event& event = events_[i];
      const Shape& shape = shapes_.emplace_back(timeline, pruning, i);
      Upward up{index.estimate_rows(event.samples), 1, {}, shape.fixed_upward()};
      for (const int axis : event.axes) up.width *= std::max(1, pruning.ancient(axis));
      const double columns = up.rows * up.width / shape.above;
      if (event.kind == Event::Kind::kSample) {
        up.cost = product(up.rows * (shape.nodes + shape.merged), 0);
      } else if (event.kind == Event::Kind::kMigrate) {
        up.cost = shape.in_one_tensor(columns, true) + product(columns * shape.below, 1);
      } else if (event.children.size() == 1) {
        up.cost = shape.in_one_tensor(columns, true);
      } else {
        const Upward &source = upward_[event.children[0]], &dest = upward_[event.children[1]];
        up.cost =
            product(source.rows * source.width / shape.source * shape.nodes, shape.source) +
            product(dest.rows * dest.width / shape.dest * shape.nodes * shape.staying, shape.dest) +
            product(columns * shape.staying * shape.nodes, 2) +
            product(columns * shape.staying * shape.merged, shape.nodes);
      }
      up.cost.work += 2 * kWorkPerRow * up.rows;
      up.fixed += up.width * 4;
      upward_.push_back(up);
    }
  }

  // Tries every cut at one time, then moves single events across while that helps.
  Plan search() {
    const auto count = static_cast<int>(events_.size());
    Cut cut(count);
    consider(cut);
    for (int i = count - 1; i >= 0; --i) {
      if (events_[i].kind == Event::Kind::kSample) continue;
      cut[i] = 1;
      consider(cut);
    }
    for (bool improved = true; improved && best_score_ > kWorkPerTrial * count * count;) {
      improved = false;
      for (int i = count - 1; i >= 0; --i) {
        if (events_[i].kind != Event::Kind::kSample) improved |= consider(flipped(best_cut_, i));
      }
    }
    return best_;
  }

 private:
  [[nodiscard]] Cut flipped(Cut cut, int event) const {
    if (cut[event] == 0) {
      for (int i = event; i >= 0; i = events_[i].parent) cut[i] = 1;
      return cut;
    }
    cut[event] = 0;
    for (int i = event - 1; i >= 0; --i)
      cut[i] = cut[i] != 0 && cut[events_[i].parent] != 0 ? 1 : 0;
    return cut;
  }

  bool consider(const Cut& cut) {
    Plan plan;
    double most_fixed = 0, most_work = 0;
    const auto charge = [&](int event, const Cost& fixed, const Cost& by_row) {
      plan.work += fixed.work + by_row.work;
      plan.fixed_elements += fixed.elements;
      plan.row_elements += by_row.elements;
      if (fixed.elements > most_fixed)
        std::tie(most_fixed, plan.largest) = std::pair(fixed.elements, event);
      if (fixed.work + by_row.work > most_work)
        std::tie(most_work, plan.slowest) = std::pair(fixed.work + by_row.work, event);
    };
    for (int i = 0; i < std::ssize(cut); ++i) {
      const int parent = events_[i].parent;
      if (cut[i] != 0) continue;
      charge(i, {shapes_[i].tables().work, upward_[i].fixed}, upward_[i].cost);
      if (parent >= 0 && cut[parent] != 0) plan.meeting.push_back(i);
    }
    const double upward_work = plan.work;
    double size = descend(cut, plan, charge);
    if (!plan.downward.empty()) charge(plan.downward.back(), product(size * 1.5, 10), {});
    const double repeated = plan.work - upward_work;
    read_off(plan, size, charge);

    // Chunks repeat the downward part. A plan that cannot fit ranks by its size, after all others.
    const double room = elements_ - plan.fixed_elements;
    if (room > 0) plan.work += repeated * std::floor(plan.row_elements / room);
    const double score =
        room > 0 ? std::min(plan.work, 1e100) : 1e101 * std::log(plan.fixed_elements + 3);
    if (!best_cut_.empty() && !(score < best_score_)) return false;
    best_score_ = score;
    best_cut_ = cut;
    best_ = std::move(plan);
    return true;
  }

  // Of the events that are ready, takes the one that grows the tensor least for its cost.
  template <class Charge>
  double descend(const Cut& cut, Plan& plan, const Charge& charge) const {
    std::vector<int> ready;
    if (cut.back() != 0) ready.push_back(static_cast<int>(cut.size()) - 1);
    double size = 1;
    const auto cost = [&](int i) {
      return shapes_[i].in_one_tensor(size / shapes_[i].above, false);
    };
    while (!ready.empty()) {
      const auto next = std::ranges::min_element(ready, {}, [&](int i) {
        return (shapes_[i].below / shapes_[i].above - 1) / cost(i).work;
      });
      const int event = *next;
      ready.erase(next);
      charge(event, cost(event) + shapes_[event].tables(), {});
      size *= shapes_[event].below / shapes_[event].above;
      plan.downward.push_back(event);
      std::ranges::copy_if(events_[event].children, std::back_inserter(ready),
                           [&](int i) { return cut[i] != 0; });
    }
    return size;
  }

  // Contracts first with the tensors that shrink the result most for the rows that they add.
  template <class Charge>
  void read_off(Plan& plan, double size, const Charge& charge) const {
    SampleSet done;
    double rows = 1;
    const auto rows_with = [&](int i) {
      return std::max(rows, index_.estimate_rows(done | events_[i].samples));
    };
    for (auto next = plan.meeting.begin(); next != plan.meeting.end(); ++next) {
      std::iter_swap(next, std::ranges::min_element(next, plan.meeting.end(), {}, [&](int i) {
                       return 1 / upward_[i].width - rows / rows_with(i);
                     }));
      rows = rows_with(*next);
      done |= events_[*next].samples;
      size /= upward_[*next].width;
      const double depth =
          upward_[*next].width * (size < 4 ? 3 : 1);  // a dot product reuses nothing
      charge(*next, {0, size}, product(rows * size, depth) + Cost{rows * kWorkPerRow, 0});
    }
  }

  const std::vector<Event>& events_;
  const CellIndex& index_;
  double elements_;
  std::vector<Shape> shapes_;
  std::vector<Upward> upward_;
  Plan best_;
  Cut best_cut_;
  double best_score_ = 0;
};

}  // namespace

bool Plan::goes_down(int event) const { return std::ranges::count(downward, event) > 0; }

Plan make_plan(const Timeline& timeline, const Pruning& pruning, const CellIndex& index,
               double elements) {
  return Planner(timeline, pruning, index, elements).search();
}

bool prefers_matrix(const Timeline& timeline, const Pruning& pruning, int event, double columns) {
  return Shape(timeline, pruning, event).prefers_matrix(columns);
}

}  // namespace driftfit::sfs
