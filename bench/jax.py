"""What driftfit.jax costs: the time to compile, and a call under jit beside a direct one."""

import argparse
import statistics

import jax
import numpy as np

import driftfit
import driftfit.jax
from bench._cases import CASES
from bench._report import duration, print_table, wall_seconds
from driftfit import selection

MOST_COMPILE, MOST_OVERHEAD = 0.5, 50e-6


def problems():
    """A name, a likelihood, values, and the direct call for their gradient."""
    for name in ("split2_n200", "split4_n5", "ooa2_mig_n20", "ooa5_pulse_n5"):
        case = CASES[name]
        model = driftfit.Model(case.model, case.params)
        like = driftfit.Likelihood(model, driftfit.read_sfs(case.data), threads=1)
        yield name, like, like.initial, like.value_and_grad
        yield (
            f"{name}, as an array",
            like,
            np.array(like.vector()),
            lambda _, own=like: own.value_and_grad(),
        )
    rows = {"n": [20, 20, 30], "derived": [2, 7, 19], "generations_ago": [100, 50, 0]}
    locus = selection.Likelihood(selection.Series.from_rows(**rows))
    yield "one locus", locus, {"Ne": 500.0, "s": 0.02}, lambda given: locus.value_and_grad(**given)


def measure(like, values, direct):
    jitted = jax.jit(jax.value_and_grad(driftfit.jax.loglik(like)))
    arrays = jax.device_put(values)

    def through_jax():
        jitted(arrays)[0].block_until_ready()

    compiling = wall_seconds(through_jax)
    pairs = [(wall_seconds(lambda: direct(values)), wall_seconds(through_jax)) for _ in range(300)]
    plain = statistics.median(first for first, _ in pairs)
    return compiling, plain, statistics.median(second - first for first, second in pairs)


def dispatch_alone(values):
    """A jitted function with the same arguments and results, which computes next to nothing."""
    jitted = jax.jit(jax.value_and_grad(lambda x: sum((v * v).sum() for v in jax.tree.leaves(x))))
    arrays = jax.device_put(values)
    return statistics.median(
        wall_seconds(lambda: jitted(arrays)[0].block_until_ready()) for _ in range(300)
    )


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    jax.config.update("jax_enable_x64", True)
    rows, missed = [], False
    for name, like, values, direct in problems():
        compiling, plain, overhead = measure(like, values, direct)
        missed |= compiling > MOST_COMPILE or overhead > MOST_OVERHEAD
        times = duration(compiling), duration(plain), f"{overhead * 1e6:.0f} µs"
        rows.append([name, len(values), *times, f"{dispatch_alone(values) * 1e6:.0f} µs"])
    print_table(
        "Value and gradient (targets: 0.5 s to the first result, then 50 µs more a call)",
        [
            "problem",
            "parameters",
            "first call under jit",
            "direct call",
            "more under jit",
            "JAX alone",
        ],
        rows,
    )
    return missed
