import warnings

import pytest

from bench._cases import Errors


@pytest.fixture(autouse=True)
def _allow_chained_pulses():
    warnings.filterwarnings("ignore", "Multiple pulses")


@pytest.fixture(scope="session")
def assert_within_bars():
    """Holds a dense spectrum to the accuracy that is promised for its graph."""

    def check(spectrum, reference, graph):
        assert spectrum.shape == reference.shape
        assert spectrum.flat[0] == spectrum.flat[-1] == 0
        errors = Errors.of(spectrum, reference, migration=bool(graph.migrations))
        assert errors.within_bars, f"{errors}\n{graph}"

    return check
