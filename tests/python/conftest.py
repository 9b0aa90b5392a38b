"""Shared fixtures: the benchmark cases, other people's data, and a few fits and series."""

import os
from pathlib import Path

import pytest

import driftfit
from bench._cases import CASES, FOLDER
from driftfit import examples
from driftfit.selection import Series


@pytest.fixture(scope="session")
def cases():
    """The folder that holds a folder for each case."""
    return FOLDER


@pytest.fixture(params=CASES)
def case(request):
    """Each case in turn."""
    return CASES[request.param]


@pytest.fixture(params=[name for name, case in CASES.items() if case.data.exists()])
def observed_case(request):
    """In turn, each case that has data, free parameters and a reference log-likelihood."""
    return CASES[request.param]


@pytest.fixture(scope="session")
def test_data():
    """The folder that DRIFTFIT_TEST_DATA names. Without it the test is skipped."""
    folder = os.environ.get("DRIFTFIT_TEST_DATA")
    if not folder:
        pytest.skip("DRIFTFIT_TEST_DATA is not set")
    if not Path(folder).is_dir():
        pytest.fail(f"DRIFTFIT_TEST_DATA is {folder}, which is not a folder")
    return Path(folder)


@pytest.fixture(scope="session")
def noiseless():
    """Makes the spectrum that a model expects, whose likelihood peaks at the model's values."""

    def make(model, samples, mutations=1.0, **options):
        expected = driftfit.expected_sfs(model, samples) * mutations
        return driftfit.Spectrum.from_numpy(expected, list(samples), sequence_length=1e8, **options)

    return make


@pytest.fixture(scope="session")
def example_fit():
    """The bundled example, which has blocks."""
    model = driftfit.Model(examples.MODEL, examples.PARAMS)
    return driftfit.fit(model, driftfit.read_sfs(examples.DATA), examples.MUTATION_RATE, starts=2)


@pytest.fixture(scope="session")
def split_fit():
    """The same data without migration, which is quick to fit again."""
    return driftfit.fit(
        "isolation", driftfit.read_sfs(examples.DATA), examples.MUTATION_RATE, starts=2
    )


@pytest.fixture(scope="session")
def series_of():
    """Builds one locus from (generations ago, n, derived) rows."""

    def build(samples, **columns):
        times, n, derived = zip(*samples, strict=True)
        return Series.from_rows(generations_ago=times, n=n, derived=derived, **columns)

    return build


@pytest.fixture(scope="session")
def asip():
    """The horse ASIP counts of Ludwig et al. (2009), dated as in Malaspinas et al. (2012)."""
    return [(3893, 10, 0), (2516, 22, 1), (638, 20, 15), (448, 20, 12), (116, 36, 15), (0, 38, 18)]


@pytest.fixture(scope="session")
def rising():
    copies = [4, 5, 9, 8, 14, 17, 22, 25, 29, 33]
    return [(180 - 20 * i, 40, derived) for i, derived in enumerate(copies)]
