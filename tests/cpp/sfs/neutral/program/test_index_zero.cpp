// Index 0 on an axis means that the allele is absent, exactly. A polymorphic cell is a multiple of
// the mutation rate, 2^-400, so the least leak from the numbers near 1 would swamp it.
#include <boost/test/unit_test.hpp>
#include <set>

#include "basis/modes.hpp"
#include "model/random_model.hpp"
#include "observe/emission.hpp"
#include "observe/true_cells.hpp"
#include "sfs/neutral/program/builder.hpp"
#include "sfs/neutral/program/interpreter.hpp"
#include "support/text.hpp"

namespace {

using namespace driftfit;
using namespace driftfit::sfs;
using Kind = Table::Kind;
using Numbers = std::vector<double>;

struct Lowered : RandomModel {
  Rows positions;
  Cells dense = dense_cells(sizes);
  TrueCells cells{dense, std::vector<Emission>(sizes.size()), positions};
  Timeline timeline{demography, samples, {}};
  Truncation truncation{timeline, cells.index(), {}, 12};
  Network network{timeline, truncation};
  Program program = lower(timeline, truncation, network, cells.index(),
                          Planner(cells.index()).plan(network, 1e8));

  using RandomModel::RandomModel;

  [[nodiscard]] Numbers run(const Program& code, Precision precision) const {
    const Execution execution{.threads = 1};
    const ProgramInputs inputs{demography, timeline, truncation, cells.index(),
                               code,       {},       execution,  false};
    Storage<double> storage;
    Numbers values(code.buffers[Program::kResult].size);
    (precision == Precision::kDouble ? interpret(inputs, storage)
                                     : interpret_wide(inputs, precision))
        ->values(values);
    return values;
  }

  /// A table as the interpreter loads it.
  [[nodiscard]] Numbers load(const Table& table, Index size, Precision precision) const {
    Builder copy(size);
    copy.add(copy.result(), copy.table(table, {{kRow, size}}), copy.one());
    return run(copy.program, precision);
  }

  /// Where a table breaks the rule, or nothing.
  [[nodiscard]] std::string verify(const Table& table, const Numbers& numbers) const {
    std::string broken;
    const auto expect = [&](const char* name, Index i, double wanted) {
      if (numbers.at(i) != wanted)
        broken += text("element ", i, " of ", name, " is ", numbers[i], ", not ", wanted, ". ");
    };
    // All modes but mode 0 vanish at frequency 0, which is node 0.
    const auto expect_unit = [&](const char* name, Index count, Index stride) {
      for (Index k = 0; k < count; ++k) expect(name, k * stride, k == 0 ? 1 : 0);
    };
    if (table.kind == Kind::kNodeValues) expect_unit("the node values", table.modes, table.modes);
    if (table.kind == Kind::kProjection) expect_unit("a projection", table.modes, 1);
    if (table.kind == Kind::kSubstitution) {
      const int modes = truncation.ancient(timeline.events[table.owner].in[1]);
      expect_unit("a pulse", modes, std::ssize(numbers) / modes);
    }
    if (table.kind == Kind::kSampling) {
      const Grouping& leaf = *cells.index().leaf(timeline.events[table.owner].sample);
      for (Index row = 0; row < leaf.rows(); ++row) {
        const bool possible =
            leaf.right[row] == 0 || Outcome::of(leaf.left[row], leaf.right[row]).is_any();
        expect("a sample", row * table.modes, possible ? 1 : 0);
      }
    }
    if (table.kind == Kind::kDrift) {
      const bool endless = timeline.branches[table.owner].stretches[table.part].endless();
      expect("a drift's source", 0, endless ? 1 / mutation_rate<double>() : 0);
      if (!endless) expect("a drift's damping", truncation.modes[table.owner][table.part], 1);
    }
    return broken;
  }

  /// Noise of 0 on each source of new mutations turns it off. Mode 0 holds the root's certainty.
  void stop_mutations() {
    for (const std::vector<int>& modes : truncation.modes) {
      auto& branch = truncation.noise.emplace_back();
      for (std::size_t part = 0; part + 1 < modes.size(); ++part) {
        Numbers& factors = branch.emplace_back(modes[part] + modes[part + 1], 1);
        std::fill_n(factors.begin() + 1, modes[part] - 1, 0);
      }
    }
  }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(index_zero)

BOOST_AUTO_TEST_CASE(every_table_is_exact_where_the_allele_is_absent) {
  std::set<Kind> kinds;
  for (int seed = 0; seed < 16; ++seed) {
    BOOST_TEST_INFO_SCOPE("seed " << seed);
    const Lowered model(seed, seed % 2 == 1);
    const Precision precision = seed % 4 == 0 ? Precision::kDoubleDouble : Precision::kDouble;
    for (const Buffer& buffer : model.program.buffers) {
      if (!buffer.table) continue;
      const Table table = *buffer.table;
      kinds.insert(table.kind);
      BOOST_CHECK_EQUAL(model.verify(table, model.load(table, buffer.size, precision)), "");
    }
  }
  BOOST_CHECK_EQUAL(kinds.size(), 8);
}

BOOST_AUTO_TEST_CASE(the_check_sees_a_leak_of_1e_17) {
  const Lowered model(0, false);
  const Table table{Kind::kProjection, 4};
  Numbers numbers = model.load(table, 16, Precision::kDouble);
  numbers[2] += 1e-17;
  BOOST_CHECK_EQUAL(model.verify(table, numbers), "element 2 of a projection is 1e-17, not 0. ");
}

BOOST_AUTO_TEST_CASE(without_mutations_no_cell_has_a_derived_allele) {
  for (int seed = 0; seed < 16; ++seed) {
    BOOST_TEST_INFO_SCOPE("seed " << seed);
    Lowered model(seed, false);
    model.stop_mutations();
    const Numbers values = model.run(model.program, Precision::kDouble);
    for (int cell = 0; const int position : model.positions)
      BOOST_CHECK_EQUAL(values[position], cell++ == 0 ? 1 / mutation_rate<double>() : 0);
  }
}

BOOST_AUTO_TEST_SUITE_END()
