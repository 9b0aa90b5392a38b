"""cpp/examples, built outside the tree against the installed library, agrees with Python."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import driftfit

EXAMPLES = Path(__file__).parents[2] / "cpp" / "examples"
GRAPH = {
    "time_units": "generations",
    "demes": [
        {"name": "ANC", "epochs": [{"start_size": 5000, "end_time": 2000}]},
        {"name": "A", "ancestors": ["ANC"], "epochs": [{"start_size": 8000}]},
        {"name": "B", "ancestors": ["ANC"], "epochs": [{"start_size": 1000, "end_size": 4000}]},
    ],
    "migrations": [{"source": "A", "dest": "B", "rate": 1e-4}],
}
PARAMETERS = [
    {"name": "T", "values": [{"demes": {"ANC": {"epochs": {0: "end_time"}}}}]},
    {"name": "m", "values": [{"migrations": {0: "rate"}}]},
]


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    source = shutil.copytree(EXAMPLES, tmp_path_factory.mktemp("outside") / "examples")
    package = output(sys.executable, "-m", "driftfit", "--cmake-dir").rstrip("\n")
    output("cmake", "-S", source, "-B", source / "build", f"-Ddriftfit_DIR={package}")
    output("cmake", "--build", source / "build")
    return source / "build"


def check(program, expected):
    printed = {name: row for name, *row in map(str.split, output(program).splitlines())}
    assert list(printed) == list(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(np.array(printed[name], float), np.ravel(values), rtol=1e-12)


def test_spectrum(built):
    model = driftfit.Model(GRAPH, {"parameters": PARAMETERS})
    configs, counts = [[1, 0], [0, 1], [2, 2]], np.zeros((7, 5))
    counts[*np.transpose(configs)] = 120, 45, 7
    expectation = driftfit.Expectation(model, {"A": 6, "B": 4}, configs)
    data = driftfit.Spectrum.from_numpy(counts, ["A", "B"])
    loglik, gradient = driftfit.Likelihood(model, data).value_and_grad()
    expected = {
        "branch_lengths": expectation.values(),
        "jacobian": [*expectation.jacobian().values()],
        "loglik": loglik,
        "gradient": [*gradient.values()],
    }
    check(built / "spectrum", expected)


def test_time_series(built):
    rows = {"generations_ago": [100, 50, 0], "n": [20, 20, 30], "derived": [2, 7, 19]}
    like = driftfit.selection.Likelihood(driftfit.selection.Series.from_rows(**rows))
    loglik, gradient = like.value_and_grad(Ne=500, s=0.02)
    expected = {
        "loglik": loglik,
        "gradient": [gradient["Ne"], gradient["s"]],
        "first_row": driftfit.spectral.expm([1, 2, 0], [0, 3, 4], 0.5)[0],
    }
    check(built / "time_series", expected)
