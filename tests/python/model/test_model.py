import pickle

import demes
import pytest

from driftfit import Model, examples
from driftfit.errors import InputError, ModelError
from driftfit.model.document import as_yaml

GROWTH = """
time_units: years
generation_time: 25
defaults: {epoch: {start_size: 1000}}
demes:
  - name: root
    epochs: [{end_time: 9000}]
  - name: A
    ancestors: [root]
    epochs: [{end_time: 2000, start_size: 500}, {end_size: 8000}]
  - name: B
    ancestors: [root]
  - name: C
    ancestors: [A, B]
    proportions: [0.3, 0.7]
    start_time: 2000
migrations:
  - {demes: [A, B], rate: 1e-4, end_time: 2000}
  - {source: B, dest: C, rate: 0}
pulses:
  - {sources: [A], dest: B, time: 700, proportions: [0.1]}
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "model.yaml").write_text(GROWTH)
    return tmp_path / "model.yaml"


def one(place, **keys):
    return {"parameters": [{"name": "x", "values": [place], **keys}]}


def epoch(deme, index, key):
    return {"demes": {deme: {"epochs": {index: key}}}}


def test_everything_is_freed_under_readable_names(path):
    assert Model(path).initial == {
        "N_root": 1000,
        "N_A_0": 500,
        "N_A_1_start": 1000,
        "N_A_1_end": 8000,
        "N_B": 1000,
        "N_C": 1000,
        "T_root_split": 9000,
        "T_C": 2000,
        "T_A_to_B": 700,
        "p_A_to_C": 0.3,
        "p_A_to_B": 0.1,
        "m_A_B": 1e-4,
        "m_B_to_C": 0,
    }


def test_tied_times_move_together_and_inherited_ones_follow(path):
    graph = Model(path).graph({"T_C": 3000, "T_root_split": 5000, "p_A_to_C": 0.9})
    assert graph["C"].start_time == graph["A"].epochs[0].end_time == 3000
    assert [(m.start_time, m.end_time) for m in graph.migrations[:2]] == [(5000, 3000)] * 2
    assert graph["C"].proportions == pytest.approx([0.9, 0.1])


def test_a_size_that_is_left_out_follows_the_one_before(path):
    path.write_text(
        GROWTH.replace("defaults: {epoch: {start_size: 1000}}", "")
        .replace("end_time: 9000", "end_time: 9000, start_size: 1")
        .split("  - name: B")[0]
    )
    for source in (path, demes.load(path)):
        graph = Model(source, one(epoch("A", 0, "start_size"))).graph({"x": 77})
        assert [(e.start_size, e.end_size) for e in graph["A"].epochs] == [(77, 77), (77, 8000)]


def test_fitting_an_unwritten_end_size_makes_growth(path):
    last = Model(path, one(epoch("B", 0, "end_size"))).graph({"x": 50})["B"].epochs[0]
    assert (last.start_size, last.end_size, last.size_function) == (1000, 50, "exponential")


def test_indices_count_migrations_as_written(path):
    for source in (path, demes.load(path)):
        graph = Model(source, one({"migrations": {1: "rate"}})).graph({"x": 0.01})
        assert [m.rate for m in graph.migrations] == [1e-4, 1e-4, 0.01]


def test_a_graph_keeps_two_equal_rates_apart_if_both_are_named():
    model = Model(demes.load(examples.MODEL), examples.PARAMS)
    graph = model.graph({"m_North_to_South": 1e-3})
    assert [(m.source, m.rate) for m in graph.migrations] == [("North", 1e-3), ("South", 1e-5)]


@pytest.mark.parametrize("share", [0, 1])
def test_a_proportion_at_its_limit_still_gives_a_graph(path, share):
    graph = Model(path).graph({"p_A_to_C": share, "p_A_to_B": share})
    assert graph["C"].proportions == pytest.approx([share, 1 - share])


def test_written_and_stored_models_read_back(path):
    model = Model(path).with_initial({"N_B": 123.0})
    assert demes.loads(as_yaml(model.as_document())).isclose(model.graph())
    for copy in (Model.from_dict(model.to_dict()), pickle.loads(pickle.dumps(model))):
        assert copy.parameters == model.parameters
        assert copy.graph()["B"].epochs[0].start_size == 123


def test_yaml_aliases_do_not_tie_parameters(tmp_path):
    (tmp_path / "m.yaml").write_text(
        "time_units: generations\ndemes:\n- {name: R, epochs: [{start_size: 5, end_time: 9}]}\n"
        "- {name: A, ancestors: [R], epochs: &e [{start_size: 7}]}\n"
        "- {name: B, ancestors: [R], epochs: *e}\n"
    )
    assert Model(tmp_path / "m.yaml").graph({"N_A": 1})["B"].epochs[0].start_size == 7


SIZE = epoch("B", 0, "start_size")


@pytest.mark.parametrize(
    ("params", "message"),
    [
        (one(SIZE, upperbound=5), "parameter x: no key 'upperbound' .did you mean upper_bound"),
        (one(SIZE) | {"constraint": []}, "did you mean constraints"),
        (one(SIZE, upper_bound=5), "1000 is outside the bounds 0 to 5"),
        (one(SIZE, lower_bound="low"), "lower_bound must be a number"),
        (one(epoch("D", 0, "start_size")), "no deme 'D'"),
        (one(epoch("B", 1, "start_size")), "has 1 epochs of B"),
        (one(epoch("B", 0, "selfing_rate")), "no fittable key 'selfing_rate'"),
        (one(epoch("B", 0, "end_time")), "a time of 0 cannot be fitted"),
        (one({"demes": {"C": {"proportions": 1}}}), "is the remainder"),
        (one({"migrations": {0: "start_time"}}), "has no start_time"),
        (one(SIZE | {"pulses": {0: "time"}}), "both a size and a time"),
        (one({"demes": {"A": {"epochs": {0: "start_size", 1: "end_size"}}}}), "values differ"),
        ({"parameters": one(SIZE)["parameters"] * 2}, "used twice"),
        ({"parameters": [{"name": n, "values": [SIZE]} for n in "ab"]}, "belongs to a"),
        (one(SIZE) | {"constraints": [{"params": ["x", "y"], "constraint": "less_than"}]}, "'y'"),
        ({"parameters": 3}, "must be a list"),
        ({}, "'parameters' is missing"),
    ],
)
def test_bad_parameter_files_are_refused(path, params, message):
    with pytest.raises(InputError, match=message):
        Model(path, params)


@pytest.mark.parametrize(
    ("old", "new", "error", "message"),
    [
        ("end_size: 8000", "cloning_rate: 0.1", ModelError, "deme A has a cloning_rate"),
        ("B\n    ancestors: [root]", "B", ModelError, r"several roots \(root, B\)"),
        ("end_size: 8000", "end_size: -1", ModelError, "model.yaml: .*deme A: epoch.*end_size"),
        ("[0.3, 0.7]", "[0.3, 0.7", InputError, "model.yaml, line 16: not valid YAML"),
    ],
)
def test_bad_models_are_refused_by_name(path, old, new, error, message):
    path.write_text(GROWTH.replace(old, new))
    with pytest.raises(error, match=message):
        Model(path)


def test_units_in_capitals_and_bounds_in_quotes_are_read(path):
    path.write_text(GROWTH.replace("years", "Years"))
    model = Model(path, one(SIZE, upper_bound="1e4"))
    assert (model.time_units, model.parameters[0].upper) == ("years", 10_000)
    path.write_text(GROWTH.replace("years", "Generations"))
    with pytest.raises(ModelError, match="generation_time"):
        Model(path)


def test_a_file_with_a_byte_order_mark_and_crlf_is_the_same(path, tmp_path):
    (tmp_path / "windows.yaml").write_bytes(GROWTH.replace("\n", "\r\n").encode("utf-8-sig"))
    assert Model(tmp_path / "windows.yaml").parameters == Model(path).parameters


@pytest.mark.filterwarnings("ignore:Multiple pulses")
def test_every_model_of_the_demes_specification_survives_or_is_refused(test_data):
    paths = sorted((test_data / "formats" / "demes_spec").glob("*.yaml"))
    refusals = []
    for path in paths:
        graph = demes.load(path)
        try:
            assert all(Model(source).graph().isclose(graph) for source in (path, graph))
        except ModelError as error:
            refusals.append(str(error))
    assert len(refusals) < len(paths)
    assert all(any(w in text for w in ("cloning", "roots")) for text in refusals)


def test_moments_own_option_files_are_read(test_data):
    folder = test_data / "formats" / "moments_options"
    model = Model(folder / "msl_initial_model.yaml", folder / "msl_options.yaml")
    assert model.initial == {"T1": 350000, "T2": 20000, "Ne": 10000, "NA": 25000, "NF": 60000}
    assert model.constraints == (("T1", "T2"),)


def test_a_parameter_file_may_carry_the_ul_that_moments_leaves_unread():
    with pytest.warns(UserWarning, match="uL is not read"):
        assert Model(examples.MODEL, {"uL": 0.36, "parameters": []}).names == ()
