"""Fixtures for the benchmark cases, and for other people's data, which is not committed."""

import os
from pathlib import Path

import pytest

from bench._cases import CASES, FOLDER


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
