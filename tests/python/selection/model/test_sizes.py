import math

import demes
import pytest

from driftfit.errors import ModelError
from driftfit.selection import deme_history

# Two roots, a selfing deme off the line, and an ancestor that selfs only after the branch.
MODEL = """
time_units: years
generation_time: 10
demes:
  - {name: a, epochs: [{start_size: 100}]}
  - {name: b, epochs: [{start_size: 200, selfing_rate: 0.5}]}
  - name: c
    epochs:
      - {start_size: 300, end_time: 3000}
      - {end_size: 500, size_function: linear, end_time: 1000}
      - {start_size: 9, selfing_rate: 0.9}
  - name: mixed
    ancestors: [a, b, c]
    proportions: [0.4, 0.2, 0.4]
    start_time: 2000
    epochs: [{start_size: 50}]
migrations:
  - {source: a, dest: c, rate: 0.01}
  - {source: b, dest: mixed, rate: 0}
pulses:
  - {sources: [a, b], dest: mixed, proportions: [0.1, 0.1], time: 500}
"""


@pytest.fixture(params=["path", "graph", "dictionary"])
def model(request, tmp_path):
    (tmp_path / "model.yaml").write_text(MODEL)
    graph = demes.loads(MODEL)
    forms = {"path": tmp_path / "model.yaml", "graph": graph, "dictionary": graph.asdict()}
    return forms[request.param]


def test_only_the_sampled_line_matters(model):
    history = deme_history(model, "mixed")
    assert history.generation_time == 10
    assert history.epochs == (
        (math.inf, 300, 300, 300, False),
        (300, 200, 300, 400, True),
        (200, 0, 50, 50, False),
    )
    assert history.inflows == (
        (50, 50, "mixed gets a pulse from a and b"),
        (200, 200, "mixed is founded by admixture of a and b and c"),
        (math.inf, 200, "c gets migrants from a"),
    )


def test_selfing_on_the_line_is_refused(model):
    with pytest.raises(ModelError, match="deme c has selfing"):
        deme_history(model, "c")
