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
