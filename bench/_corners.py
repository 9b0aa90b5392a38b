"""Models and spectra at the edges of the usual: tiny, or ten times as large in some direction."""

import demes
import numpy as np

import driftfit


def tree(demes_count, *, pulses=0, rate=0.0, seed=1):
    """Each deme branches from a random earlier one. Neighbours in the list exchange migrants."""
    rng, builder = np.random.default_rng(seed), demes.Builder()
    starts = np.geomspace(8000, 800, demes_count).round().tolist()
    for i in range(demes_count):
        origin = {"ancestors": [f"P{rng.integers(i)}"], "start_time": starts[i]} if i else {}
        size = round(10 ** rng.uniform(3.5, 4.3))
        builder.add_deme(f"P{i}", epochs=[{"start_size": size}], **origin)
        if i and rate:
            builder.add_migration(demes=[f"P{i - 1}", f"P{i}"], rate=rate)
    for time in np.linspace(700, 100, pulses).round().tolist():
        source, dest = (f"P{i}" for i in rng.choice(demes_count, 2, replace=False))
        builder.add_pulse(sources=[source], dest=dest, time=time, proportions=[0.1])
    return builder.resolve()


def many_epochs(count, *, rate=0.0):
    """Two demes, of which one has `count` epochs."""
    graph = tree(2, rate=rate).asdict_simplified()
    ends = np.linspace(graph["demes"][1]["start_time"], 0, count + 1)[1:].tolist()
    graph["demes"][1]["epochs"] = [
        {"end_time": end, "start_size": round(8000 + 5000 * np.sin(i))}
        for i, end in enumerate(ends)
    ]
    return demes.Graph.fromdict(graph)


def explosion():
    """One deme that has just grown a hundredfold."""
    builder = demes.Builder()
    old, recent = {"start_size": 1e4, "end_time": 400}, {"start_size": 1e4, "end_size": 1e6}
    builder.add_deme("P0", epochs=[old, recent])
    return builder.resolve()


def samples_of(graph, size):
    return {deme.name: size for deme in graph.demes}


def drawn(graph, size, sites):
    """Unlinked sites, from the dense spectrum."""
    expected = driftfit.expected_sfs(graph, samples_of(graph, size))
    counts = np.random.default_rng(1).poisson(expected * sites / expected.sum())
    return driftfit.Spectrum.from_numpy(counts, list(samples_of(graph, size)))


def simulated(graph, size):
    return driftfit.simulate(
        graph,
        samples_of(graph, size),
        mutation_rate=2e-8,
        sequence_length=1e7,
        recombination_rate=0,
        chromosomes=1000,
        seed=1,
    )


def with_missing_calls(data, share, rng):
    """Each diploid's call is lost with probability `share`."""
    derived = np.repeat(data.configs, data.counts.astype(int), axis=0)
    sizes = np.broadcast_to(data.sizes, derived.shape)
    called = 2 * rng.binomial(sizes // 2, 1 - share)
    kept = rng.hypergeometric(derived, sizes - derived, called)
    return driftfit.Spectrum(data.populations, data.sizes, kept, np.ones(len(kept)), called=called)


def everywhere(graph, size):
    """A spectrum with no empty cell, as estimated from genotype likelihoods."""
    expected = driftfit.expected_sfs(graph, samples_of(graph, size))
    return driftfit.Spectrum.from_numpy(expected * 1e7 / expected.sum(), list(samples_of(graph, 0)))


# name: (the graph, a function from it to the data)
CORNERS = {
    "one deme, n = 2": (lambda: tree(1), lambda graph: drawn(graph, 2, 100)),
    "two demes, n = 4, migration": (lambda: tree(2, rate=1e-4), lambda g: drawn(g, 4, 1e3)),
    "one deme, n = 10,000": (
        explosion,
        lambda graph: drawn(graph, 10_000, 1e6),
    ),
    "two demes, n = 1,000": (lambda: tree(2), lambda graph: drawn(graph, 1000, 1e6)),
    "two demes, n = 400, migration": (lambda: tree(2, rate=1e-4), lambda g: drawn(g, 400, 1e6)),
    "20 demes, n = 10": (lambda: tree(20), lambda graph: simulated(graph, 10)),
    "20 demes, n = 4, 4 pulses": (lambda: tree(20, pulses=4), lambda graph: simulated(graph, 4)),
    "6 demes, n = 20, 5 pulses": (lambda: tree(6, pulses=5), lambda graph: simulated(graph, 20)),
    "100 epochs": (lambda: many_epochs(100), lambda graph: drawn(graph, 40, 1e6)),
    "100 epochs, migration": (lambda: many_epochs(100, rate=1e-4), lambda g: drawn(g, 40, 1e6)),
    "a million entries": (lambda: tree(3), lambda graph: everywhere(graph, 100)),
    "four demes, n = 20, dense": (lambda: tree(4), lambda graph: everywhere(graph, 20)),
    "four demes, n = 10, migration": (lambda: tree(4, rate=1e-4), lambda g: drawn(g, 10, 1e6)),
    "three demes, n = 20, 2Nm = 20": (lambda: tree(3, rate=1e-3), lambda g: drawn(g, 20, 1e6)),
}
