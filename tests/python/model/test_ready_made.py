import itertools
import math

import pytest

from driftfit import Likelihood, Spectrum, ready_made
from driftfit.errors import InputError
from driftfit.model.ready_made import SCENARIOS, open_model


def data(*names):
    return Spectrum(names, [4] * len(names), [[1] * len(names)], [1000])


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("variants", ["", "+growth", "+size-change+growth+ancestral-change"])
@pytest.mark.parametrize("names", ["AB", "ABC", ("ancestral", "B", "B_sampled_9000_0")])
def test_each_is_a_valid_graph_with_the_samples_alive(scenario, variants, names):
    spectrum = data(*names)
    graph = ready_made(scenario + variants, spectrum).graph()
    for deme, time in zip(spectrum.demes, spectrum.sample_times, strict=True):
        assert graph[deme].start_time > (time or 0) >= graph[deme].end_time == 0


@pytest.mark.parametrize(
    ("name", "extra"),
    [
        ("isolation", set()),
        ("Isolation with migration", {"m_A_to_B", "m_B_to_A"}),
        ("IM", {"m_A_to_B", "m_B_to_A"}),
        ("migration+symmetric", {"m_A_B"}),
        ("secondary_contact+symmetric", {"m_A_B", "T_m_A_B_start"}),
        ("ancient-migration+symmetric", {"m_A_B", "T_m_A_B_end"}),
        ("admixture", {"p_A_to_B", "T_A_to_B"}),
    ],
)
def test_their_parameters(name, extra):
    common = {"N_ancestral", "N_A", "N_B", "T_ancestral_split"}
    assert set(ready_made(name, data("A", "B")).names) == common | extra


def test_the_axes_need_no_names():
    unnamed, named = (Spectrum(names, [4, 6], [[1, 2]], [10]) for names in (None, ["A", "B"]))
    first, second = (Likelihood(ready_made("migration", d), d).value() for d in (unnamed, named))
    assert first == second


def test_one_population_can_grow():
    assert ready_made("isolation+growth", data("A")).names == ("N_A_0", "N_A_1_end", "T_A_1")


@pytest.mark.parametrize(
    ("name", "names", "message"),
    [
        ("migraton", "AB", "did you mean migration"),
        ("migration+grow", "AB", "did you mean growth"),
        ("migration", "ABCD", "the data has 4"),
        ("isolation+symmetric", "AB", "no migration"),
    ],
)
def test_bad_names_are_refused(name, names, message):
    with pytest.raises(InputError, match=message):
        open_model(name, data(*names))


@pytest.mark.parametrize("scenario", SCENARIOS[:4])
def test_the_default_tree_is_a_ladder(scenario):
    first, second = (ready_made(scenario, data(*"ABC"), tree=t) for t in (None, "(A,(B,C));"))
    assert first.document == second.document


@pytest.mark.parametrize("scenario", SCENARIOS[:4])
@pytest.mark.parametrize("tree", ["((A,B),(C,(D,E)))", "(A,B,(C,D,E))", "((((E,D),C),B),A)"])
def test_any_tree_gives_a_time_for_each_split(scenario, tree):
    model = ready_made(f"{scenario}+growth+ancestral-change", data(*"ABCDE"), tree=tree)
    graph = model.graph()
    assert sum(name.endswith("_split") for name in model.names) == tree.count("(")
    assert graph["D"].ancestors == graph["E"].ancestors != graph["A"].ancestors
    if scenario == "migration":
        assert {(m.source, m.dest) for m in graph.migrations} == {
            (a.name, b.name)
            for a, b in itertools.permutations(graph.demes, 2)
            if max(a.end_time, b.end_time) < min(a.start_time, b.start_time)
        }


def test_a_tree_file_gives_names_and_the_order_of_splits(tmp_path):
    (tmp_path / "a.nwk").write_text("(Out:9,(('A':1,B:1)west:3,\n ((C:3,X:3):0.5,D:3)95:1):5);\n")
    graph = ready_made("isolation", data(*"ABCD"), tree=tmp_path / "a.nwk").graph()
    assert [deme.name for deme in graph.demes] == ["ancestral", "west", *"AB", "C_D", *"CD"]
    assert graph["C_D"].end_time > graph["west"].end_time


def test_a_population_named_twice_is_admixed():
    model = ready_made("admixture", data(*"ABCD"), tree="(D,((A,C),(B,C)))")
    graph = model.graph()
    assert [graph[name].ancestors for name in graph["C"].ancestors] == [["A_C"], ["B_C"]]
    assert {"p_C_source1_to_C", "T_C"} <= set(model.names)
    assert math.isfinite(Likelihood(model, data(*"ABCD")).value())


@pytest.mark.parametrize(
    ("name", "tree", "message"),
    [
        ("isolation", "((A,B),C", "not valid Newick"),
        ("isolation", "(A:-1,(B,C))", "length -1"),
        ("isolation", "(A,(B,c))", "lacks the population C .did you mean c"),
        ("isolation", "(A,B,C);(A,B,C);", "2 trees"),
        ("isolation", "((A,C),(B,C))", "names C twice"),
        ("admixture", "(A,(B,C))", "must name the admixed"),
    ],
)
def test_bad_trees_are_refused(name, tree, message):
    with pytest.raises(InputError, match=message):
        ready_made(name, data(*"ABC"), tree=tree)
