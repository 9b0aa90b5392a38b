#include <boost/test/unit_test.hpp>

#include "basis/definitions.hpp"
#include "driftfit/errors.hpp"
#include "observe/observation_map.hpp"

namespace {

using namespace driftfit;
using namespace driftfit::sfs;
using Numbers = std::vector<double>;
using Pair = std::array<int, 2>;

// Any spectrum will do in which samples of different sizes agree. This one has the frequencies
// (0.2, 0.7) at three sites, and (0.5, 0.1) at one.
double spectrum(const Pair& sizes, const Pair& derived) {
  const auto chance = [&](int axis, double x) {
    const Outcome outcome = Outcome::of(sizes.at(axis), derived.at(axis));
    const int n = outcome.size, d = outcome.derived;
    const auto at = [&](double y) {
      return outcome.is_any() ? 1 : choose(n, d) * std::pow(y, d) * std::pow(1 - y, n - d);
    };
    return at(x) - (outcome.centred ? at(0) : 0);
  };
  return 3 * chance(0, 0.2) * chance(1, 0.7) + chance(0, 0.5) * chance(1, 0.1);
}

Pair pair_of(std::span<const std::int32_t> row) { return {row[0], row[1]}; }

Numbers true_values(const ObservationMap& map) {
  const Cells& cells = map.true_cells()->list();
  Numbers values(map.true_cells()->size());
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = spectrum(pair_of(cells.sizes_of(i, 2)), pair_of(cells.derived_of(i, 2)));
  return values;
}

// What is seen in a cell, by the definitions of folding and misidentification.
double seen(const Observations& data, const Pair& sizes, const Pair& derived) {
  const double own = spectrum(sizes, derived), wrong = data.misidentification.constant;
  const double mirror = spectrum(sizes, {sizes[0] - derived[0], sizes[1] - derived[1]});
  if (!data.folded) return (1 - wrong) * own + wrong * mirror;
  const int excess = 2 * (derived[0] + derived[1]) - sizes[0] - sizes[1];
  return excess > 0 ? 0 : excess == 0 ? (own + mirror) / 2 : own + mirror;
}

double total(const Observations& data, const Pair& sizes) {
  double sum = 0;
  for (int i = 1; i + 1 < (sizes[0] + 1) * (sizes[1] + 1); ++i)
    sum += seen(data, sizes, {i / (sizes[1] + 1), i % (sizes[1] + 1)});
  for (std::size_t i = 0; i < data.masked.derived.size() / 2; ++i) {
    if (pair_of(data.masked.sizes_of(i, 2)) == sizes)
      sum -= seen(data, sizes, pair_of(data.masked.derived_of(i, 2)));
  }
  return sum;
}

// With and without folding, misidentification, a mask and missing calls. (2, 1) lies on the fold.
std::vector<Observations> every_kind() {
  std::vector<Observations> kinds;
  for (int bits = 0; bits < 16; ++bits) {
    if (bits % 4 == 3) continue;  // a folded spectrum has no ancestral allele to mistake
    Observations& data = kinds.emplace_back();
    data.cells = {{4, 2}, {1, 0, 2, 1, 0, 2, 1, 1}};
    data.folded = (bits & 1) != 0;
    data.misidentification = (bits & 2) != 0 ? 0.1 : 0;
    if ((bits & 4) != 0) data.masked = {{4, 2}, {0, 1, 3, 0}};
    if ((bits & 8) != 0) data.cells.sizes = {3, 0, 4, 2, 4, 2, 2, 2};
  }
  return kinds;
}

Numbers unit(std::size_t size, std::size_t which) {
  Numbers vector(size);
  vector[which] = 1;
  return vector;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(observation_map)

BOOST_AUTO_TEST_CASE(cells_and_totals_follow_their_definitions) {
  for (const Observations& data : every_kind()) {
    const ObservationMap map(data, 2);
    const Numbers rows =
        map.apply(true_values(map), ObservationMap::mixture(data.misidentification.constant));
    BOOST_REQUIRE_EQUAL(map.cells(), 4);
    for (std::size_t cell = 0; cell < map.cells(); ++cell) {
      const Pair sizes = pair_of(data.cells.sizes_of(cell, 2));
      const Pair derived = pair_of(data.cells.derived_of(cell, 2));
      BOOST_CHECK_CLOSE_FRACTION(rows[cell], seen(data, sizes, derived), 1e-13);
      BOOST_CHECK_CLOSE_FRACTION(rows[map.total_of(cell)], total(data, sizes), 1e-13);
    }
  }
}

BOOST_AUTO_TEST_CASE(the_other_readings_agree_with_the_matrix_that_apply_gives) {
  for (const Observations& data : every_kind()) {
    const ObservationMap map(data, 2);
    const auto mixture = ObservationMap::mixture(data.misidentification.constant);
    const std::size_t columns = map.true_cells()->size();
    std::vector<Numbers> rows(map.rows());
    for (std::size_t row = 0; row < map.rows(); ++row)
      rows[row] = map.transposed(unit(map.rows(), row), mixture);
    for (std::size_t cell = 0; cell < columns; ++cell) {
      const Numbers column = map.apply(unit(columns, cell), mixture);
      const Numbers magnitudes = map.magnitudes(unit(columns, cell), mixture);
      std::vector<char> flagged(map.rows());
      for (std::size_t row = 0; row < map.rows(); flagged[row++] = 0) {
        flagged[row] = 1;
        BOOST_CHECK_EQUAL(rows[row][cell], column[row]);
        BOOST_CHECK_GE(magnitudes[row], std::abs(column[row]));
        BOOST_CHECK_EQUAL(std::ranges::count(map.true_cells_in(flagged), cell) > 0,
                          magnitudes[row] > 0);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(the_slope_is_the_derivative_in_the_misidentification) {
  const ObservationMap map({{{4, 2}, {1, 0, 2, 1}}, {}, {{4, 2}, {0, 1}}, false, 0.1}, 2);
  const Numbers values = true_values(map), slope = map.apply(values, map.kMixtureSlope);
  const Numbers low = map.apply(values, map.mixture(0.1)),
                high = map.apply(values, map.mixture(0.3));
  for (std::size_t row = 0; row < map.rows(); ++row)
    BOOST_CHECK_SMALL(slope[row] - (high[row] - low[row]) / 0.2, 1e-13);
}

BOOST_AUTO_TEST_CASE(cells_that_cannot_be_observed_are_refused) {
  const auto make = [](const Rows& derived, const Rows& masked, bool folded) {
    return ObservationMap({{{4, 2}, derived}, {}, {{4, 2}, masked}, folded}, 2);
  };
  BOOST_CHECK_NO_THROW(make({3, 1}, {1, 0}, false));
  BOOST_CHECK_THROW(make({3, 1}, {}, true), InputError);
  BOOST_CHECK_THROW(make({4, 2}, {}, false), InputError);
  BOOST_CHECK_THROW(make({1, 0}, {1, 0}, false), InputError);
  BOOST_CHECK_THROW(ObservationMap::mixture(1.5), ModelError);
}

BOOST_AUTO_TEST_SUITE_END()
