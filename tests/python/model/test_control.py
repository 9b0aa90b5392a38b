import pytest

import driftfit
from driftfit import Model, Spectrum, constrain, examples, ready_made
from driftfit.errors import DriftfitError
from driftfit.model.control import Control

DATA = Spectrum(["A", "B", "C"], [4] * 3, [[1] * 3], [1000])
MODEL = ready_made("secondary-contact", DATA)  # its times are 8000, 4000 and 2000
TIMES = ["T_ancestral_split", "T_B_C_split", "T_m_A_to_B_start"]


def ranges(model):
    return {p.name: (p.lower, p.upper) for p in model.parameters}


@pytest.mark.parametrize("ends", [(10, 500), (1e5, 1e6), (3000, 3010)])
def test_times_move_into_their_bounds_in_order(ends):
    model = constrain(MODEL, bounds={"T_*": ends})
    old, middle, young = (model.initial[name] for name in TIMES)
    assert ends[0] <= young < middle < old <= ends[1]
    assert {name for name, own in ranges(model).items() if own == ends} == set(TIMES)


def test_only_what_must_move_does():
    assert constrain(MODEL, bounds={"T_*": (1, 1e6)}).initial == MODEL.initial
    moved = constrain(MODEL, bounds={"T_B_C_split": (100, 1500)}).initial
    assert [moved[name] for name in TIMES] == [8000, 1500, 1000]


def test_a_name_beats_a_pattern_and_a_fixed_value_stays():
    bounds = {"N_A": (1, 2), "N_*": (10, 20)}
    [(model, fixed)] = Control((), bounds, {"N_B": None, "N_C": 99, "m_*": 0}).apply([MODEL], DATA)
    sizes = [model.initial[name] for name in ("N_A", "N_B", "N_C", "N_B_C", "m_A_to_B")]
    assert sizes == [2, 10000, 99, 20, 0]
    assert fixed == ["N_B", "N_C", "m_*"]


def test_a_split_stays_older_than_the_samples():
    data = Spectrum(["A", "B_sampled_900_0"], [4, 4], [[1, 1]], [1000])
    with pytest.raises(DriftfitError, match="no room for T_ancestral_split"):
        constrain(ready_made("isolation", data), data, bounds={"T_*": (1, 800)})


def test_tied_parameters_move_as_one():
    model = constrain(MODEL, tied={"m": "m_*", "N": ["N_A", "N_B"]}, bounds={"m": (0, 0.1)})
    graph = model.graph({"m": 0.02, "N": 77})
    assert {migration.rate for migration in graph.migrations} == {0.02}
    assert [graph[name].epochs[0].end_size for name in "ABC"] == [77, 77, 10000]
    assert "N_B" not in constrain(MODEL, tied=["N_A,N_B"]).names


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": {"X_*": (1, 2)}}, "no parameter matches 'X_\\*'"),
        ({"bounds": {"N_a": (1, 2)}}, "did you mean N_A"),
        ({"bounds": {"N_A": (2, 1)}}, "no range"),
        ({"bounds": {"N_A": (1, float("nan"))}}, "no range"),
        ({"bounds": {"N_A": 5}}, "two numbers"),
        ({"bounds": {"m_*": (2, 3)}}, "is a rate"),
        ({"bounds": {TIMES[0]: (1, 10), TIMES[1]: (20, 30)}}, "no room"),
        ({"tied": ["N_A"]}, "needs two"),
        ({"tied": ["N_A,N_Z"]}, "no parameter 'N_Z'"),
        ({"tied": ["N_A,T_B_C_split"]}, "is a size"),
        ({"tied": ["N_C=N_A,N_B"]}, "has that name"),
        ({"tied": ["T_*_split"]}, "cannot tie T_ancestral_split, T_B_C_split"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(DriftfitError, match=message):
        constrain(MODEL, **options)


@pytest.mark.parametrize(
    "model",
    [
        constrain(MODEL, tied=["m=m_*"], bounds={"T_*": (10, 500), "m": (1e-5, 0.1)}),
        ready_made("admixture+growth+size-change", DATA),
        ready_made("admixture", Spectrum(["A", "B"], [4, 4], [[1, 1]], [10])),
        Model(examples.MODEL, examples.PARAMS),
        MODEL.without(MODEL.names),
    ],
)
def test_a_written_parameter_file_reads_back(model, tmp_path):
    model.write_params(tmp_path / "params.yaml", tmp_path / "model.yaml")
    again = Model(tmp_path / "model.yaml", tmp_path / "params.yaml")
    assert (again.parameters, again.constraints) == (model.parameters, model.constraints)


def test_a_constraint_against_a_fixed_parameter_becomes_a_bound():
    model = MODEL.with_parameters(MODEL.parameters, [("N_A", "N_B"), ("N_B", "N_C")])
    found = ranges(model.without(["N_B"]))
    assert (found["N_A"][0], found["N_C"][1]) == (10000, 10000)


def test_a_fit_obeys_all_three_and_is_saved_with_them(tmp_path):
    options = {"tied": {"N": "N_*th"}, "bounds": {"T_*": (10, 200)}, "fixed": {"N_a*": 9000}}
    data = driftfit.read_sfs(examples.DATA)
    driftfit.fit("isolation", data, starts=1, intervals="none", **options).save(tmp_path / "a.fit")
    fit = driftfit.load_fit(tmp_path / "a.fit")
    assert fit.held == {"N_ancestral": "fixed"}
    assert fit.params["N_ancestral"] == 9000
    assert 10 <= fit.params["T_ancestral_split"] <= 200
    assert fit.graph["North"].epochs[0].end_size == fit.graph["South"].epochs[0].end_size
