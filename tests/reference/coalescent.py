"""The expected SFS of any demes graph, from the closed equations for monomial moments.

Give each deme and each sample an axis, with allele frequency x. The moment M[k] is the sum over
all mutations of prod x_j^k_j, per unit mutation rate. Read backward, k counts lineages, and the
equations are the structured coalescent:

    dM[k]/dt = sum_i C(k_i, 2) / 2N_i (M[k - e_i] - M[k])
             + sum_ij k_i m_ij (M[k - e_i + e_j] - M[k]) + (1 if k is a single lineage)

At the root's equilibrium M[k] = 4N / k, plus a constant for fixed sites that cancels from every
polymorphic entry. Each step below says which older moments it needs, and how to combine them.

Without migration the steps are closed forms in mpmath, and every entry is right to rounding,
however rare. With migration they are integrated in double, and monomials cancel: entries are good
to about 1e-11 of the total at 7 chromosomes in all, and 1e-9 at 15.
"""

import math
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple

import mpmath
import numpy as np
import scipy.integrate
import scipy.linalg
import scipy.sparse
from mpmath import mpf


class Sample(NamedTuple):
    deme: str
    size: int
    time: float | None = None  # in the graph's units; by default the deme's end time


def expected_sfs(graph, samples):
    """The dense spectrum of branch lengths. `samples` is {deme: size} or a list of `Sample`."""
    samples = as_samples(graph, samples)
    graph = graph.in_generations()
    for digits in (60, 150, 400):
        with mpmath.workdps(digits):
            spectrum = _spectrum(graph, samples)
            entries = spectrum.ravel()[1:-1]
            lost_digits = sum(sample.size for sample in samples) // 2 + 25
            if graph.migrations or min(entries) > max(entries) * mpf(10) ** (lost_digits - digits):
                break
    return spectrum.astype(float)


def as_samples(graph, samples):
    """A list of `Sample`, each with its time in generations."""
    samples = samples.items() if isinstance(samples, dict) else samples
    return [
        Sample(deme, size, (graph[deme].end_time if time is None else time) / graph.generation_time)
        for deme, size, time in (Sample(*sample) for sample in samples)
    ]


def as_axes(samples):
    """A list of `Sample` as driftfit takes it."""
    return {(deme, time): size for deme, size, time in samples}


def subsample(spectrum, sizes):
    """The spectrum of `sizes` chromosomes drawn without replacement, with zero corners."""
    for size in sizes:
        n = len(spectrum) - 1
        draws = [
            [
                math.comb(i, j) * math.comb(n - i, size - j) / math.comb(n, size)
                for j in range(size + 1)
            ]
            for i in range(n + 1)
        ]
        spectrum = np.tensordot(spectrum, draws, axes=(0, 0))
    spectrum.flat[[0, -1]] = 0
    return spectrum


def _spectrum(graph, samples):
    (root,) = (deme for deme in graph.demes if not deme.ancestors)
    shape = [sample.size + 1 for sample in samples]
    sampled = [(0,) * len(graph.demes) + powers for powers in product(*map(range, shape))]

    needed, combiners = sampled, []
    for step in _steps_back_in_time(graph, samples):
        needed, combine = step(needed)
        combiners.append(combine)
    moments = {k: 4 * mpf(root.epochs[0].start_size) / sum(k) if any(k) else 0 for k in needed}
    for combine in reversed(combiners):
        moments = combine(moments)

    spectrum = np.array([mpf(moments[k]) for k in sampled]).reshape(shape)
    for sample in samples:
        spectrum = np.tensordot(spectrum, _binomials_in_monomials(sample.size), axes=(0, 0))
    spectrum.flat[[0, -1]] = 0
    return spectrum


def _binomials_in_monomials(n):
    """[k, i] is the coefficient of x^k in C(n, i) x^i (1 - x)^(n - i)."""
    rows = [
        [(-1) ** (k + i) * math.comb(n, k) * math.comb(k, i) for i in range(n + 1)]
        for k in range(n + 1)
    ]
    return np.array(rows, dtype=object)


def _steps_back_in_time(graph, samples):
    """Forward in time, tied events run: demes start, pulses in list order, samples are taken."""
    axis = {deme.name: index for index, deme in enumerate(graph.demes)}
    times = {epoch.end_time for deme in graph.demes for epoch in deme.epochs}
    times |= {event.start_time for event in graph.demes + graph.migrations}
    times |= {migration.end_time for migration in graph.migrations}
    times |= {event.time for event in graph.pulses + samples}

    for time, older in pairwise(sorted(times | {math.inf})):
        for index, sample in enumerate(samples):
            if sample.time == time:
                yield _substitution(len(axis) + index, {axis[sample.deme]: 1})
        for pulse in reversed(graph.pulses):
            if pulse.time == time:
                shares = [mpf(share) for share in pulse.proportions]
                parents = [axis[name] for name in (*pulse.sources, pulse.dest)]
                weights = dict(zip(parents, [*shares, max(1 - sum(shares), 0)], strict=True))
                yield _substitution(axis[pulse.dest], weights)
        for deme in graph.demes:
            if deme.start_time == time:
                parents = [axis[name] for name in deme.ancestors]
                weights = dict(zip(parents, deme.proportions, strict=True))
                yield _substitution(axis[deme.name], weights)
        if older == math.inf:
            return

        epochs = {
            axis[deme.name]: epoch
            for deme in graph.demes
            for epoch in deme.epochs
            if epoch.end_time <= time < epoch.start_time
        }
        rates = {
            (axis[migration.dest], axis[migration.source]): migration.rate
            for migration in graph.migrations
            if migration.end_time <= time < migration.start_time and migration.rate > 0
        }
        if rates:
            yield _drift_with_migration(epochs, rates, time, older)
        else:
            yield from (_drift(index, epoch, time, older) for index, epoch in epochs.items())


def _shift(k, axis, change):
    return (*k[:axis], k[axis] + change, *k[axis + 1 :])


def _linear_step(terms_of, mutations_of=lambda k: 0):
    """The step M[k] = mutations_of(k) + the sum of weight x older M[j] over terms_of(k)."""

    def step(needed):
        terms = {k: terms_of(k) for k in needed}

        def combine(older):
            return {
                k: mutations_of(k) + mpmath.fdot((w, older[j]) for j, w in terms[k].items())
                for k in needed
            }

        return {j for row in terms.values() for j in row}, combine

    return step


def _substitution(axis, weights):
    """x[axis] becomes the weighted mean of other frequencies: each lineage picks a parent."""
    total = mpmath.fsum(weights.values())

    @cache
    def terms_of(k, waiting):
        if waiting == 0:
            return {k: 1}
        terms = {}
        for parent, weight in weights.items():
            if weight:
                for j, rest in terms_of(_shift(k, parent, 1), waiting - 1).items():
                    terms[j] = terms.get(j, 0) + rest * weight / total
        return terms

    return _linear_step(lambda k: terms_of(_shift(k, axis, -k[axis]), k[axis]))


def _size(epoch, time, number=float):
    start, end = number(epoch.start_size), number(epoch.end_size)
    if start == end:
        return end
    age = (number(time) - epoch.end_time) / (number(epoch.start_time) - epoch.end_time)
    if epoch.size_function == "linear":
        return end + (start - end) * age
    return end * (start / end) ** age


def _no_coalescence(epoch, young, old, pairs):
    """The chance that none of `pairs` pairs coalesces from `young` back to `old`, and the
    integral of that chance over the same period."""
    span, near, far = mpf(old) - young, _size(epoch, young, mpf), _size(epoch, old, mpf)
    if pairs == 0:
        return 1, span
    if near == far:
        chance = mpmath.exp(-pairs * span / (2 * near))
        return chance, (1 - chance) * 2 * near / pairs
    if epoch.size_function == "linear":
        slope, log_ratio = (far - near) / span, mpmath.log(far / near)
        power = 1 - pairs / (2 * slope)
        integral = mpmath.expm1(power * log_ratio) / power if power else log_ratio
        return mpmath.exp((power - 1) * log_ratio), near / slope * integral
    growth = mpmath.log(near / far) / span
    a, b = pairs / (2 * near * growth), pairs / (2 * far * growth)
    return mpmath.exp(a - b), mpmath.exp(a) / growth * (mpmath.ei(-b) - mpmath.ei(-a))


def _drift(axis, epoch, young, old):
    """One isolated deme, where the number of lineages is a pure death process."""
    stays = cache(lambda count: _no_coalescence(epoch, young, old, math.comb(count, 2)))

    @cache
    def descend(start, end):
        """The chance that `start` lineages are `end` at `old`, and the mean time spent so."""
        weights = _partial_fractions(start, end, mpmath.mp.dps)
        return [mpmath.fdot((w, stays(i)[part]) for i, w in weights.items()) for part in (0, 1)]

    def terms_of(k):
        start = k[axis]
        ends = range(1, start + 1)
        return {_shift(k, axis, end - start): descend(start, end)[0] for end in ends} or {k: 1}

    return _linear_step(terms_of, lambda k: descend(k[axis], 1)[1] if sum(k) == k[axis] > 0 else 0)


@cache
def _partial_fractions(start, end, digits):
    """The weight of exp(-C(i, 2) t) in the chance of going from `start` to `end` lineages."""
    rates = {i: math.comb(i, 2) for i in range(end, start + 1)}
    leaving = math.prod(rates[i] for i in rates if i > end)
    return {
        i: mpmath.fdiv(leaving, math.prod(rates[j] - rates[i] for j in rates if j != i), dps=digits)
        for i in rates
    }


def _drift_with_migration(epochs, rates, young, old):
    """All live demes together. `rates` maps (dest, source) to the share replaced a generation."""

    def moves(k):
        """Each as: the next state, its rate, and the deme whose 2N divides that rate, if any."""
        for axis in epochs:
            if k[axis] > 1:
                yield _shift(k, axis, -1), math.comb(k[axis], 2), axis
        for (dest, source), rate in rates.items():
            if k[dest]:
                yield _shift(_shift(k, dest, -1), source, 1), k[dest] * rate, None

    def step(needed):
        states = list(needed)
        index = {k: row for row, k in enumerate(states)}
        entries = {part: [(0.0, 0, 0)] for part in (None, *epochs)}
        for row, k in enumerate(states):  # grows until it is closed
            for j, rate, part in moves(k):
                if j not in index:
                    index[j] = len(states)
                    states.append(j)
                entries[part] += [(rate, row, index[j]), (-rate, row, row)]
        parts = {}
        for part, triples in entries.items():
            values, *places = zip(*triples, strict=True)
            parts[part] = scipy.sparse.csr_array((values, places), shape=(len(states),) * 2)
        mutations = np.array([sum(k) == sum(k[a] for a in epochs) == 1 for k in states], float)

        def combine(older):
            start = np.array([float(older[k]) for k in states])
            end = _integrate(parts, mutations, epochs, start, young, old)
            return dict(zip(states, end.tolist(), strict=True))

        return states, combine

    return step


def _integrate(parts, mutations, epochs, start, young, old):
    def weights(time):
        return [1 if a is None else 0.5 / _size(epochs[a], time) for a in parts]

    if len(start) < 500 and weights(young) == weights(old):  # stiffness costs nothing this way
        generator = sum(w * part for w, part in zip(weights(young), parts.values(), strict=True))
        affine = np.block([[generator.toarray(), mutations[:, None]], [np.zeros(len(start) + 1)]])
        return (scipy.linalg.expm(affine * (old - young)) @ np.append(start, 1))[:-1]

    stacked = scipy.sparse.vstack(list(parts.values()), format="csr")

    def slope(elapsed, moments):
        return weights(old - elapsed) @ (stacked @ moments).reshape(len(parts), -1) + mutations

    solver = scipy.integrate.DOP853(slope, 0, start, old - young, rtol=3e-14, atol=1e-12)
    while solver.status == "running":
        solver.step()
    assert solver.status == "finished"
    return solver.y
