"""Time the SFS likelihood on tiny and outsize inputs through each interface, with missing calls,
and on two cores."""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import demes
import jax
import numpy as np

import driftfit
import driftfit.jax
from bench._corners import CORNERS, simulated, tree, with_missing_calls
from bench._fits import Targets
from bench._report import cpu_seconds, duration, median_seconds, median_wall_seconds, print_table

MAX_MISSING_COST = 10


def command_seconds(graph, data):
    """The CPU time of a whole `driftfit fit` of three iterations, from the files to the table."""
    with tempfile.TemporaryDirectory() as folder:
        model, spectrum = Path(folder, "model.yaml"), Path(folder, "data.npz")
        demes.dump(graph, model)
        driftfit.write_sfs(data, spectrum)
        options = ["--starts=1", "--max-iterations=3", "--intervals=none", "--threads=1"]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        command = [sys.executable, "-m", "driftfit", "fit", model, spectrum, *options]
        done = subprocess.run(command, capture_output=True, text=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode > 1:
        return "refused"
    return duration(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def corner_row(name):
    make_graph, make_data = CORNERS[name]
    graph = make_graph()
    model, data = driftfit.Model(graph), make_data(graph)
    first = cpu_seconds(lambda: driftfit.Likelihood(model, data, threads=1).value_and_grad())
    like, threaded = (driftfit.Likelihood(model, data, threads=threads) for threads in (1, 2))
    vector = np.array(like.vector())
    jitted = jax.jit(jax.value_and_grad(driftfit.jax.loglik(like)))
    calls = [
        lambda: like.native.evaluate(vector, "gradient"),
        like.value_and_grad,
        lambda: jax.block_until_ready(jitted(vector)),
    ]
    engine, python, under_jit = map(median_wall_seconds, calls)
    information = median_seconds(
        lambda: like.native.evaluate(vector, "information", True), budget=0.2
    )
    times = map(duration, (first, engine, python, under_jit, information))
    scaling = f"{python / median_wall_seconds(threaded.value_and_grad):.2f}x"
    return [
        name,
        f"{len(data.counts):,}",
        len(vector),
        *times,
        command_seconds(graph, data),
        scaling,
    ]


def missing_calls():
    """Five demes with a fifth of the calls missing, beside as many complete configurations."""
    targets, graph, rng = Targets(), tree(5, pulses=1), np.random.default_rng(1)
    complete = simulated(graph, 20)
    gappy = with_missing_calls(complete, 0.2, rng)
    cells, counts, _ = gappy.observations()
    chosen = rng.choice(len(counts), len(complete.counts), replace=False)
    as_many = driftfit.Spectrum(
        gappy.populations,
        gappy.sizes,
        cells.derived[chosen],
        counts[chosen],
        called=cells.called[chosen],
    )
    model = driftfit.Model(graph)
    whole, partial, everything = (
        median_seconds(driftfit.Likelihood(model, data, threads=1).value_and_grad)
        for data in (complete, as_many, gappy)
    )
    targets.add(f"complete, {len(chosen):,} configurations", duration(whole), "", True)
    targets.add(
        "calls missing, as many configurations",
        f"{duration(partial)}, {partial / whole:.1f}x",
        f"{MAX_MISSING_COST}x",
        partial <= MAX_MISSING_COST * whole,
    )
    targets.add(f"calls missing, all {len(counts):,}", duration(everything), "", True)
    return targets.report("Value and gradient with missing calls")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of the inputs' names; default: all")
    parts = parser.parse_args().names or [""]
    jax.config.update("jax_enable_x64", True)
    header = ["input", "cells", "parameters", "first gradient", "C++", "Python", "JAX"]
    header += ["information", "command", "two cores"]
    rows = [corner_row(name) for name in CORNERS if any(part in name for part in parts)]
    print_table("Value and gradient", header, rows)
    return missing_calls()
