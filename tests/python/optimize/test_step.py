import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint, minimize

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
