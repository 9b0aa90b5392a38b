import math

import numpy as np
import pytest

from driftfit.optimize.constraints import Constraints
from driftfit.optimize.profile import Point, Profile

TOP = Point(0.0, np.zeros(1))


def profile_of(function, drop=lambda _: 2.0, **options):
    box = Constraints(np.array([-10.0]), np.array([10.0]))
    return Profile(0, 0.0, box, lambda u: Point(function(u[0]), u), drop, **options)


@pytest.mark.parametrize("first_step", [0.01, 1, 8])
@pytest.mark.parametrize(("sign", "end"), [(-1, -2.94753), (1, 1.50524)])
def test_the_ends_of_a_poisson_mean(first_step, sign, end):
    profile = profile_of(lambda u: u + 1 - math.exp(u), precision=1e-4)
    assert profile.end(TOP, sign, first_step).position == pytest.approx(end, rel=1e-3)


def test_the_drop_may_depend_on_the_position():
    profile = profile_of(lambda u: -(u**2), lambda u: 2 + u[0], precision=1e-4)
    assert [profile.end(TOP, sign, 0.3).position for sign in (-1, 1)] == pytest.approx(
        [-1, 2], rel=1e-3
    )


def test_an_end_at_a_jump():
    profile = profile_of(lambda u: -0.1 * u if u < 1.7 else -9, precision=1e-4, rugged=True)
    assert profile.end(TOP, 1, 0.25).position == pytest.approx(1.7, abs=1e-4)


def test_a_plateau_is_open_and_reports_its_highest_point():
    end = profile_of(math.tanh).end(TOP, 1, 0.5)
    assert (end.position, end.outermost.u[0]) == (math.inf, 10)
    assert end.highest.loglik == pytest.approx(1)


@pytest.mark.parametrize(("rugged", "end"), [(False, 3), (True, math.inf)])
def test_what_is_out_of_reach_in_a_rugged_objective_is_not_excluded(rugged, end):
    profile = profile_of(lambda u: 0 if u < 3 else -math.inf, rugged=rugged)
    assert profile.end(TOP, 1, 0.5).position == pytest.approx(end, abs=0.01)
