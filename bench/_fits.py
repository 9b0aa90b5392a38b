"""What the sections on fitting share."""

import subprocess
import sys
import time

import numpy as np

import driftfit
from bench._cases import CASES
from bench._report import print_table
from driftfit.inference.maximum.space import SearchSpace


class Targets:
    """Figures beside their targets."""

    def __init__(self):
        self.rows = []

    def add(self, what, measured, target, met):
        self.rows.append([what, measured, target, "" if met else "MISSED"])

    def report(self, title):
        """Print them, and return the section's exit status."""
        print_table(title, ["", "measured", "target", ""], self.rows)
        return any(row[-1] for row in self.rows)


def load_case(name):
    case = CASES[name]
    return driftfit.Model(case.model, case.params), driftfit.read_sfs(case.data)


def perturbed(model, data, spread, seed):
    """The model, starting from values up to `spread` times off its own."""
    space = SearchSpace(driftfit.Likelihood(model, data), held=())
    drawn = space.draw(space.values, spread, np.random.default_rng(seed))
    x = space.to_x(space.constraints.nearest(space.to_u(drawn)))
    return model.with_initial(dict(zip(model.names, x, strict=True)))


def timed_command(*words):
    """The output of `driftfit WORDS`, and the shortest wall time of three runs."""
    command, seconds = [sys.executable, "-m", "driftfit", *map(str, words)], []
    for _ in range(3):
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        seconds.append(time.perf_counter() - start)
    return done.stdout, min(seconds)
