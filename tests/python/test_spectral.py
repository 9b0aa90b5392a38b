import numpy as np
import pytest
from scipy import linalg

from driftfit import selection, spectral
from driftfit.errors import InputError, LimitError, ModelError
from reference.time_series import dense, mpmath_expm, mpmath_row, paper_rates

METHODS = ["auto", "spectral", "multiprecision", "pade"]
GRIDS = ["uniform", "quadratic", "exponential"]


def few_states(gamma, states=9):
    """Exponentially fitted rates, which stay positive on a grid small enough for mpmath.expm."""
    z = np.linspace(0, 1, states)
    tilt = gamma / (states - 1)
    up = tilt / -np.expm1(-tilt) if tilt else 1
    drift = z * (1 - z) * (states - 1) ** 2 / 2
    return drift * up, drift * up * np.exp(-tilt)


@pytest.mark.parametrize("gamma", [-500, -80, -20, 0, 5, 40, 200, 500])
def test_every_method_matches_mpmath(gamma):
    rates, times = few_states(gamma), [0.004, 1.5]
    exact = np.array([mpmath_expm(*rates, t) for t in times])
    for method in METHODS:
        assert abs(spectral.expm(*rates, times, method) - exact).max() < 1e-10, method


@pytest.mark.parametrize("gamma", [-500, 500])
def test_the_papers_generator_matches_mpmath(gamma):
    rates = selection.generator(np.linspace(0, 1, 260), gamma=gamma)
    assert abs(spectral.expm(*rates, 0.003)[90] - mpmath_row(*rates, 0.003, 90)).max() < 1e-10


@pytest.mark.parametrize("seed", range(25))
def test_random_rates_with_any_ends(seed):
    rng = np.random.default_rng(seed)
    birth, death = 10 ** rng.uniform(-3, 3, (2, rng.integers(2, 12)))
    death[0] = birth[-1] = 0
    birth[0] *= rng.integers(2)
    death[-1] *= rng.integers(2)
    t = 10 ** rng.uniform(-4, 2)
    for method in METHODS:
        found = spectral.expm(birth, death, t, method)
        assert abs(found - linalg.expm(dense(birth, death) * t)).max() < 1e-10, method


def test_no_time_and_endless_time():
    rates = selection.generator(np.linspace(0, 1, 30), gamma=0)
    for method in METHODS:
        start, end = spectral.expm(*rates, [0, 1e12], method)
        assert abs(start - np.eye(30)).max() < 1e-10
        assert abs(end[:, -1] - np.linspace(0, 1, 30)).max() < 1e-10


def test_a_one_way_chain_needs_pade():
    birth, death = np.array([1.0, 2, 3, 0]), np.zeros(4)
    assert abs(spectral.expm(birth, death, 1) - linalg.expm(dense(birth, death))).max() < 1e-12
    with pytest.raises(InputError, match="cannot be symmetrised"):
        spectral.expm(birth, death, 1, "spectral")


def test_symmetrising_is_a_similarity():
    rates = selection.generator(selection.grid("quadratic", states=40, Ne=500), gamma=7, h=0.2)
    first, diagonal, off, log_scale = spectral.symmetrise(*rates)
    similar = dense(*rates)[1:-1, 1:-1] * np.exp(log_scale - log_scale[:, None])
    assert first == 1
    assert similar == pytest.approx(np.diag(diagonal) + np.diag(off, 1) + np.diag(off, -1))


def test_the_stability_test_sees_where_double_fails():
    def decompose(gamma, **options):
        rates = selection.generator(np.linspace(0, 1, 60), gamma=gamma)
        return spectral.Decomposition(*rates, **options)

    assert decompose(10, digits=16).instability < 1e-9
    assert decompose(70, digits=16).instability > 1e-5
    assert [decompose(gamma).digits for gamma in (1, 40, 90)] == [16, 31, 128]
    assert decompose(40).instability < 1e-15


def test_eigenvectors():
    rates = selection.generator(np.linspace(0, 1, 25), gamma=3, h=0.1)
    system = spectral.Decomposition(*rates)
    vectors = system.eigenvectors
    assert abs(dense(*rates) @ vectors - vectors * system.eigenvalues).max() < 1e-10


@pytest.mark.parametrize(
    ("birth", "death", "t", "message"),
    [
        ([1, 0], [0, 1, 1], 1, "one rate for each"),
        ([1, 1], [0, 1], 1, "lead nowhere"),
        ([-1, 0], [0, 1], 1, "state 0 has birth rate -1"),
        ([np.nan, 0], [0, 1], 1, "finite"),
        ([1, 0], [0, 1], -1, "the time is -1"),
        ([[1, 0]], [[0, 1]], 1, "list of rates"),
    ],
)
def test_bad_input(birth, death, t, message):
    with pytest.raises(InputError, match=message):
        spectral.expm(birth, death, t)


def test_limits():
    with pytest.raises(LimitError, match="limit of 5000"):
        spectral.expm(np.zeros(5001), np.zeros(5001), 1)
    with pytest.raises(LimitError, match="512 are the most"):
        spectral.expm(*few_states(4000), 1, "spectral")


@pytest.mark.parametrize("kind", GRIDS)
@pytest.mark.parametrize(("states", "size"), [(41, 10_000), (400, 652), (100, 49), (102, 50)])
def test_grids_pass_through_one_copy(kind, states, size):
    z = selection.grid(kind, states=states, Ne=size)
    assert (len(z), z[0], z[-1]) == (states, 0, 1)
    assert np.diff(z).min() > 0
    assert abs(z * 2 * size - 1).min() < 1e-12


@pytest.mark.parametrize("kind", GRIDS)
@pytest.mark.parametrize("h", [0, 0.5, 1.7])
def test_rates_are_the_papers(kind, h):
    z = selection.grid(kind, states=100, Ne=1000)
    found = selection.generator(z, gamma=-8, h=h)
    assert np.array(found) == pytest.approx(np.array(paper_rates(z, -8, h)), rel=1e-9)


def test_rates_must_be_positive():
    z = np.linspace(0, 1, 51)
    selection.generator(z, gamma=99)
    with pytest.raises(ModelError, match="is not positive; use more than 51 states"):
        selection.generator(z, gamma=101)
