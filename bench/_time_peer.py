"""Time one peer on one case, inside the peer's environment: PEER CASE CPU_SECONDS_ALLOWED."""

import json
import math
import signal
import sys
from importlib import import_module
from importlib.metadata import version

import demes
import numpy as np

from bench._cases import CASES, Errors, read_targets
from bench._report import median_seconds

MAX_DENSE_CELLS = 1_000_000
MAX_LIVE_DEMES = {"moments": 5, "dadi": 4}
ROWS_SECONDS = 4  # once a subset of rows takes momi2 this long, the rest may be extrapolated
ROWS_CHECKED = 200


def time_dense_peer(peer, case, graph):
    """moments and dadi compute the whole spectrum, and take a gradient by differences."""
    names, sizes = list(case.expected.samples), list(case.expected.samples.values())
    cells = math.prod(size + 1 for size in sizes)
    ends = [deme.end_time for deme in graph.demes]
    live = max(sum(d.start_time > end >= d.end_time for d in graph.demes) for end in ends)
    if cells > MAX_DENSE_CELLS or live > MAX_LIVE_DEMES[peer]:
        return {"note": f"not run: {live} demes, {cells:.1e} cells"}

    package = import_module(peer)
    grids = [max(sizes) + extra for extra in ((20, 30, 40) if live < 4 else (10, 15, 20))]
    options = {"pts": grids} if peer == "dadi" else {}
    latest = {}

    def value():
        spectrum = package.Spectrum.from_demes(graph, list(names), list(sizes), **options)
        if case.data.exists():
            package.Inference.ll_multinom(spectrum, data)
        latest["spectrum"] = spectrum

    if case.data.exists():
        data = package.Spectrum(np.zeros([size + 1 for size in sizes]))
        data[tuple(case.observed.configs.T)] = case.observed.values
    seconds = median_seconds(value, budget=2)
    lengths = 4 * graph.demes[0].epochs[0].start_size * latest["spectrum"].data
    result = {
        "version": version("moments-popgen" if peer == "moments" else peer),
        "value_s": seconds,
        "errors": vars(case.errors(lengths[tuple(case.expected.configs.T)])),
        "note": f"grids {grids}" if options else "",
    }
    if case.params.exists():
        result["gradient_s"] = seconds * (case.params.read_text().count("- name:") + 1)
    return result


def momi2_model(graph, samples):
    """The graph with its sizes free. Times and proportions are fixed, which only helps momi2."""
    import momi

    model = momi.DemographicModel(N_e=graph.demes[0].epochs[0].start_size)
    for name in samples:
        model.add_leaf(name, t=graph[name].end_time)
    for deme in graph.demes:
        for index, epoch in enumerate(deme.epochs):
            model.add_size_param(size := f"{deme.name}_{index}", epoch.end_size)
            growth = math.log(epoch.end_size / epoch.start_size) / epoch.time_span
            model.set_size(deme.name, t=epoch.end_time, N=size, g=growth)
    for pulse in reversed(graph.pulses):
        (source,), (share,) = pulse.sources, pulse.proportions
        model.move_lineages(pulse.dest, source, t=pulse.time, p=share)
    for deme in reversed(graph.demes[1:]):
        (ancestor,) = deme.ancestors
        model.move_lineages(deme.name, ancestor, t=deme.start_time)
    return model


def time_momi2(case, graph):
    import autograd
    import momi

    samples = case.expected.samples
    model = momi2_model(graph, samples)

    def as_pairs(configs):
        return np.stack([list(samples.values()) - configs, configs], axis=-1)

    checked = slice(None, None, math.ceil(len(case.expected.values) / ROWS_CHECKED))
    configs = momi.data.configurations.build_config_list(
        list(samples), as_pairs(case.expected.configs[checked])
    )
    lengths = 4 * model.N_e * momi.expected_sfs(model._get_demo(samples), configs)
    errors = Errors.of(lengths, case.expected.values[checked], migration=False)

    def time_rows(rows):
        pairs = [tuple(map(tuple, pair)) for pair in as_pairs(case.observed.configs[rows])]
        counts = dict(zip(pairs, case.observed.values[rows], strict=True))
        model.set_data(momi.site_freq_spectrum(list(samples), [counts]), use_pairwise_diffs=False)
        loglik, x = model._get_surface().log_lik, model._get_x()
        calls = [lambda: loglik(x), lambda: autograd.value_and_grad(loglik)(x)]
        return np.array([median_seconds(call, budget=0.3) for call in calls])

    order = np.random.default_rng(1).permutation(len(case.observed.values))
    sets_target = read_targets()[case.name]["gradient_peer"] == "momi2"
    counts, seconds = [], []
    while len(counts) < 2 or (
        counts[-1] < len(order) and (sets_target or seconds[-1].max() < ROWS_SECONDS)
    ):
        counts.append(min(100 * 5 ** len(counts), len(order)))
        seconds.append(time_rows(np.sort(order[: counts[-1]])))
    # Only the cost of a further row is scaled up, not the cost of a call.
    per_row = np.maximum(seconds[-1] - seconds[-2], 0) / (counts[-1] - counts[-2])
    value, gradient = seconds[-1] + per_row * (len(order) - counts[-1])
    return {
        "version": version("momi"),
        "value_s": value,
        "gradient_s": gradient,
        "errors": vars(errors),
        "note": f"scaled from {counts[-1]} of {len(order)} rows" if counts[-1] < len(order) else "",
    }


if __name__ == "__main__":
    peer, case = sys.argv[1], CASES[sys.argv[2]]
    signal.setitimer(signal.ITIMER_PROF, float(sys.argv[3]))
    graph = demes.load(case.model)
    result = time_momi2(case, graph) if peer == "momi2" else time_dense_peer(peer, case, graph)
    print(json.dumps(result))
