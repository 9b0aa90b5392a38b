"""The engine against its NumPy model, one event at a time, so that a failure says where it lies.

Each event's factors are applied to the model's state before it. So no fault passes from one event
to the next, and the first that differs is named.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import driftfit
from probe import Probe
from reference import coalescent
from reference.graphs import random_graph
from reference.modes import Modes

CUTOFF = 1e-15
MUTATION_RATE = 2.0**-400
TOLERANCE = 1e-11  # of the largest coefficient, or branch length; the model integrates to 1e-13
GRAPHS = [(seed, migration) for migration in (False, True) for seed in range(20)]


@pytest.fixture(scope="module")
def problem(tmp_path_factory):
    """Makes a graph and its samples, the engine's events, and the model."""
    factors = Probe("factors", tmp_path_factory.mktemp("probe"))

    def make(seed, migration):
        graph, samples = random_graph(seed, migration=migration, max_demes=4, chromosomes=5)
        return graph, samples, factors(graph, samples, CUTOFF), Modes([s.size for s in samples])

    return make


def contract(operands, labels):
    """einsum for (array, labels) pairs. As in the engine, axes run to their shortest extent."""
    extents = {}
    for array, own in operands:
        for label, extent in zip(own, array.shape, strict=True):
            extents[label] = min(extent, extents.get(label, extent))
    number, arguments = list(extents).index, []
    for array, own in operands:
        arguments += [array[*(slice(extents[label]) for label in own)], [*map(number, own)]]
    return np.einsum(*arguments, [*map(number, labels)], optimize=True)


def difference(factors, before, labels, after, derived, carriers):
    """How far the factors take `before`, whose branches have `labels`, from the state `after`.

    `derived` holds each cell's count in the event's sample, if it has one, and `carriers` whether
    the cell has a derived allele in the samples of `before`.
    """
    # The engine keeps the branch length where the allele is absent, times the mutation rate.
    tensor = before.polynomials.copy()
    tensor[:, *[0] * len(labels)] = np.where(carriers, MUTATION_RATE * before.lengths, 1)
    operands = [(tensor, ["cell", *labels])]
    for factor in factors:
        values, own = np.reshape(factor["values"], factor["shape"]), factor["labels"]
        if "derived" in own:
            values = values.take(derived, own.index("derived"))
            own = ["cell" if label == "derived" else label for label in own]
        operands.append((values, own))
    found = contract(operands, ["cell", *after.branches])

    rate = MUTATION_RATE if after.branches else 1  # the root divides by it
    lengths = found[:, *[0] * len(after.branches)] / rate
    in_lengths = np.abs(lengths - after.lengths)[carriers | (derived > 0)].max()
    in_lengths /= max(np.abs(after.lengths).max(), 1)
    if not after.branches:
        return in_lengths
    rest = after.polynomials.copy()
    rest[*map(slice, found.shape)] -= found
    return np.max([in_lengths, np.abs(rest).max() / np.abs(after.polynomials).max()])


def differences(model, events):
    """The name of each step, with its difference. An event's factors include the drift along its
    branches, so that comes first."""
    carriers = none = np.zeros(len(model.cells), bool)
    for index, (event, before, started, after) in enumerate(model.walk(events)):
        name = f"event {index}, the {event['name']} at {event['time']:g} generations"
        derived = model.cells[:, event["sample"]] if event["kind"] == "sample" else none
        earlier, carriers = carriers, carriers | (derived > 0)
        for out in event["out"]:
            if out["factors"]:
                labels = [out["recent"] if b == out["branch"] else b for b in started.branches]
                drifted = model.drift(out, started)
                off = difference(out["factors"], started, labels, drifted, none, carriers)
                yield f"the drift after {name}", off
        yield name, difference(event["factors"], before, before.branches, after, derived, earlier)


def first_fault(model, events):
    steps = differences(model, events)
    return next((f"{name} is off by {off:.0e}" for name, off in steps if not off < TOLERANCE), None)


@pytest.mark.parametrize(("seed", "migration"), GRAPHS)
def test_engine_agrees_with_the_model_at_each_event(problem, seed, migration):
    graph, samples, events, model = problem(seed, migration)
    if fault := first_fault(model, events):
        pytest.fail(fault)
    wanted = model.spectrum(events)
    assert_allclose(
        driftfit.expected_sfs(graph, coalescent.as_axes(samples), tolerance=1e-9),
        wanted,
        rtol=0,
        atol=TOLERANCE * wanted.sum(),
        err_msg="every factor is right, so the fault is in the plan or its products",
    )


@pytest.mark.parametrize(("seed", "migration"), GRAPHS)
def test_model_agrees_with_the_oracle(problem, seed, migration):
    graph, samples, events, model = problem(seed, migration)
    wanted = coalescent.expected_sfs(graph, samples)
    assert_allclose(
        model.spectrum(events),
        wanted,
        rtol=0,
        atol=TOLERANCE * wanted.sum(),
        err_msg="the fault is in the engine's timeline, or in the model",
    )


@pytest.mark.parametrize("kind", ["sample", "merge", "pulse", "migration", "drift"])
def test_a_wrong_factor_is_named(problem, kind):
    _, _, events, model = problem(0, True)
    index = max(i for i, event in enumerate(events) if kind in (event["kind"], "drift"))
    owner = events[index]["out"][0] if kind == "drift" else events[index]
    owner["factors"][0]["values"] = np.multiply(owner["factors"][0]["values"], 1 + 1e-9)
    named = f"the drift after event {index}," if kind == "drift" else f"event {index},"
    assert first_fault(model, events).startswith(named)
