import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint, minimize

from driftfit.optimize import step as step_module
from driftfit.optimize.step import best_step


@pytest.mark.parametrize("seed", range(30))
def test_the_step_is_as_good_as_a_general_solvers(seed):
    rng = np.random.default_rng(seed)
    factor = rng.normal(size=(5, rng.integers(2, 7)))  # sometimes singular
    curvature, gradient = factor @ factor.T, rng.normal(size=5) * 10 ** rng.uniform(-1, 1)
    identity = np.eye(5)
    rows = np.vstack([identity, identity[:-1] - identity[1:], identity[0] - identity[2], -identity])
    slack = rng.uniform(0, 0.5, len(rows)) * (rng.random(len(rows)) < 0.6)  # degenerate corners

    def loss(step):
        return step @ curvature @ step / 2 - gradient @ step

    step = best_step(gradient, curvature, rows, slack, 0.3)
    length = np.linalg.norm(step)
    limits = [
        LinearConstraint(rows, -slack),
        NonlinearConstraint(lambda s: s @ s, -np.inf, max(length, 0.24) ** 2),
    ]
    assert np.all(rows @ step >= -slack - 1e-12)
    assert length <= 0.331
    assert loss(step) <= minimize(loss, np.zeros(5), constraints=limits, tol=1e-12).fun + 1e-6


@pytest.mark.parametrize("seed", range(5))
def test_many_ordered_times_need_no_wall_by_wall_search(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    factor = rng.normal(size=(80, 20)) * np.logspace(2, -3, 20)
    curvature, gradient = factor @ factor.T, rng.normal(size=80)
    rows = -np.diff(np.eye(80), axis=0)
    slack = rng.uniform(0, 0.02, len(rows)) * (rng.random(len(rows)) < 0.7)
    with monkeypatch.context() as patch:
        patch.setattr(step_module, "active_set", None)
        step = best_step(gradient, curvature, rows, slack, 1.0)
    assert np.count_nonzero(rows @ step + slack < 1e-12) > 20
    monkeypatch.setattr(step_module._Walls, "_pivot", lambda *_: None)
    assert step == pytest.approx(best_step(gradient, curvature, rows, slack, 1.0), abs=1e-6)
