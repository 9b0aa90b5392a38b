import pytest

import driftfit
from driftfit import examples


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
