"""Time driftfit on one case, on one core and in a process of its own: CASE."""

import json
import math
import resource
import statistics
import sys
import time

import demes
import numpy as np

import driftfit
from bench._cases import CASES
from bench._report import cpu_seconds, median_seconds
from driftfit import _sfs
from driftfit.errors import LimitError, ModelError

DRAWS = 15
SPREAD = 10


def draw_far_off(model, rng):
    """Move each parameter in turn up to `SPREAD` times off, as far as the graph stays valid."""
    values = {}
    for index in rng.permutation(len(model.parameters)):
        parameter = model.parameters[index]
        for factor in SPREAD ** rng.uniform(-1, 1, 50):
            value = min(max(parameter.initial * factor, parameter.lower), parameter.upper)
            try:
                model.graph(values | {parameter.name: value})
            except ModelError:
                continue
            values[parameter.name] = value
            break
    return values


def time_likelihood(case):
    model, data = driftfit.Model(case.model, case.params), driftfit.read_sfs(case.data)
    start = time.process_time()
    like = driftfit.Likelihood(model, data, threads=1)
    like.value_and_grad()
    first_gradient = time.process_time() - start

    # As in a fit, no call repeats the last one's values.
    rng = np.random.default_rng(1)
    sizes = [parameter for parameter in model.parameters if parameter.kind == "size"]
    points = iter(
        [{p.name: p.initial * rng.uniform(0.999, 1.001) for p in sizes} for _ in range(600)]
    )
    at_truth = like.native.evaluate(like.vector())
    result = {
        "first_gradient_s": first_gradient,
        "value_s": median_seconds(lambda: like.value(next(points))),
        "gradient_s": median_seconds(lambda: like.value_and_grad(next(points))),
        "widened": at_truth.widened,
        "loglik_error": abs(at_truth.loglik - case.facts["loglik"]),
        "peak_bytes": peak_bytes(),
    }

    def search_seconds(vector):
        try:
            return cpu_seconds(lambda: like.native.evaluate(vector, "information", searching=True))
        except LimitError:
            return math.inf

    far = [search_seconds(like.vector(draw_far_off(model, rng))) for _ in range(DRAWS)]
    near = [search_seconds(like.vector(next(points))) for _ in range(5)]
    return result | {"slowdown": statistics.median(far) / statistics.median(near)}


def time_dense_spectrum(case):
    model = driftfit.Model(demes.load(case.model))
    expectation = driftfit.Expectation(model, case.expected.samples, threads=1)
    name, size = next(iter(model.initial.items()))
    points = iter([{name: size * factor} for factor in np.linspace(0.999, 1.001, 200)])
    seconds = median_seconds(lambda: expectation.values(next(points)))
    return {"value_s": seconds, "peak_bytes": peak_bytes()}


def peak_bytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


if __name__ == "__main__":
    case = CASES[sys.argv[1]]
    result = time_likelihood(case) if case.data.exists() else time_dense_spectrum(case)
    table = case.expected
    values = driftfit.expected_sfs(case.model, table.samples, table.configs, threads=1)
    print(json.dumps(result | {"errors": vars(case.errors(values)), "isa": _sfs.instruction_set()}))
