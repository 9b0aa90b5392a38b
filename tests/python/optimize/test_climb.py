import math

import numpy as np
import pytest

from driftfit.errors import LimitError
from driftfit.optimize.climb import maximise
from driftfit.optimize.constraints import Constraints, Halfspaces
from driftfit.optimize.objective import Derivatives

WIDE = Constraints(np.full(2, -5.0), np.full(2, 5.0))


class Valley:
    """Rosenbrock's curved ridge, with its top at (1, 1). Its information is Gauss-Newton's."""

    def __init__(self, informed, constraints=WIDE, reach=math.inf):
        self.informed, self.constraints, self.reach = informed, constraints, reach

    def value(self, u):
        return self.derivatives(u).loglik

    def derivatives(self, u):
        assert self.constraints.allowed.slack(u).min() > -1e-12
        if u[0] > self.reach:
            raise LimitError("out of reach")
        residuals = np.array([10 * (u[1] - u[0] ** 2), 1 - u[0]])
        slopes = np.array([[-20 * u[0], 10], [-1, 0]])
        information = slopes.T @ slopes if self.informed else None
        return Derivatives(-residuals @ residuals / 2, -residuals @ slopes, information)


@pytest.fixture(params=[True, False], ids=["information", "secants"])
def informed(request):
    return request.param


def closely(objective, start=(-1.2, 1.0), **options):
    return maximise(objective, np.array(start), negligible=lambda *_: 1e-7, **options)


def test_a_curved_ridge_is_followed_to_its_top(informed):
    summit = closely(Valley(informed))
    assert summit.problem == ""
    assert summit.u == pytest.approx([1, 1], abs=0.01)


def test_a_climb_ends_on_the_relation_that_stops_it(informed):
    below = Halfspaces(np.array([[-1.0, -1.0]]), np.array([-0.75]))  # u0 + u1 <= 0.75
    summit = closely(Valley(informed, Constraints(WIDE.lower, WIDE.upper, below)))
    assert summit.problem == ""
    assert summit.u.sum() == pytest.approx(0.75)
    assert summit.u == pytest.approx([0.5, 0.25], abs=0.01)


def test_only_a_failure_at_the_start_is_an_error(informed):
    assert closely(Valley(informed, reach=0.5)).u[0] == pytest.approx(0.5, abs=0.01)
    with pytest.raises(LimitError, match="out of reach"):
        closely(Valley(informed, reach=-2))


def test_iterations_that_were_spent_count_against_the_limit(informed):
    summit = closely(Valley(informed), max_iterations=5, spent=3)
    assert (summit.iterations, summit.problem) == (5, "it was still climbing after 5 iterations")


def test_rules_that_cannot_be_met_have_no_nearest_point():
    beyond = Halfspaces(np.array([[1.0, 1.0]]), np.array([11.0]))
    assert Constraints(WIDE.lower, WIDE.upper, beyond).nearest(np.zeros(2)) is None
    assert WIDE.nearest(np.array([7.0, 1.0])).tolist() == [5, 1]
