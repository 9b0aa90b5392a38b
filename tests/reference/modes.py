"""The engine in NumPy: the same events in the same basis, with no truncation and no plan.

Going into the past, the chance of a cell is a polynomial in the frequencies on the branches that
hold its lineages. It is held by its coefficients on the products of

    b_0 = 1,   b_1 = x,   b_k = P_k(2x - 1) - P_{k-2}(2x - 1).

Each event is a linear map of those. A mutation arises where every frequency is 0, so a cell's
branch length grows at the sum of the polynomial's slopes there.

The events are the engine's own timeline, as tests/probe/factors.cpp prints it. The total degree
never passes the number of chromosomes, so interpolation at one more node than that is exact.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy.integrate import quad_vec, solve_ivp

NO_BRANCH = -1  # of a deme that holds no lineages


class State(NamedTuple):
    polynomials: np.ndarray  # an axis for the cells, then one for each of `branches`
    branches: list[int]
    lengths: np.ndarray  # of each cell, from the mutations so far

    def ending_in(self, last):
        """The polynomials with the branches `last` as their last axes, and the other branches."""
        polynomials, branches = self.polynomials, list(self.branches)
        for branch in last:
            if branch == NO_BRANCH:
                polynomials = polynomials[..., None] * np.eye(polynomials.shape[-1])[0]
                branches.append(branch)
            else:
                polynomials = np.moveaxis(polynomials, 1 + branches.index(branch), -1)
                branches.append(branches.pop(branches.index(branch)))
        return polynomials, branches[: len(branches) - len(last)]


class Modes:
    """The events for one dense spectrum, of `sizes` chromosomes."""

    def __init__(self, sizes):
        self.sizes = sizes
        self.cells = np.array(list(product(*(range(size + 1) for size in sizes))))
        self.count = count = sum(sizes) + 1
        self.in_legendre = np.eye(count) - np.eye(count, k=2)  # column k is b_k
        self.in_legendre[:2, 1] = 0.5
        self.nodes = (1 - np.cos(np.linspace(0, np.pi, count))) / 2
        self.expand = np.linalg.inv(self.basis(self.nodes)).T  # from values at nodes to modes
        k = np.arange(count)
        self.decay = k * (k - 1) / 4
        self.influx = self.slopes(0.0)

    def basis(self, x):
        """b_k(x), with k on a new last axis."""
        return legendre.legvander(2 * x - 1, self.count - 1) @ self.in_legendre

    def slopes(self, x):
        return 2 * legendre.legval(2 * x - 1, legendre.legder(self.in_legendre)).T

    def spectrum(self, events):
        *_, (_, _, _, last) = self.walk(events)
        spectrum = last.lengths.reshape([size + 1 for size in self.sizes])
        spectrum.flat[[0, -1]] = 0
        return spectrum

    def walk(self, events):
        """Each event, with the state before it, after it, and after its branches have drifted."""
        state = State(np.ones(len(self.cells)), [], np.zeros(len(self.cells)))
        for event in events:
            before = state
            polynomials, others = state.ending_in(event["in"])
            polynomials, lengths = getattr(self, event["kind"])(event, polynomials, state.lengths)
            started = state = State(
                polynomials, others + [out["branch"] for out in event["out"]], lengths
            )
            for out in event["out"]:
                state = self.drift(out, state)
            yield event, before, started, state

    def sample(self, event, polynomials, lengths):
        """Multiplies by the binomial chance. Earlier mutations leave this sample without a copy."""
        n, derived, x = self.sizes[event["sample"]], self.cells[:, event["sample"]], self.nodes
        rows = [math.comb(n, d) * x**d * (1 - x) ** (n - d) for d in range(n + 1)] @ self.expand
        return np.einsum("c...,ck->c...k", polynomials, rows[derived]), lengths * (derived == 0)

    def merge(self, event, polynomials, lengths):
        """Both frequencies are the same."""
        values = self.basis(self.nodes)
        table = np.einsum("qi,qj,qk->ijk", values, values, self.expand)
        return np.tensordot(polynomials, table, 2), lengths

    def pulse(self, event, polynomials, lengths):
        """The source's frequency is y, and the destination's was move * y + stay * z."""
        y, z = np.meshgrid(self.nodes, self.nodes, indexing="ij")
        source, dest = self.basis(y), self.basis(event["move"] * y + event["stay"] * z)
        table = np.einsum("yzi,yzj,yk,zl->ijkl", source, dest, self.expand, self.expand)
        return np.tensordot(polynomials, table, 2), lengths

    def drift(self, out, state):
        """Damps each mode along a branch. At the root only the branch lengths are left."""
        polynomials, others = state.ending_in([out["branch"]])
        lengths = state.lengths
        for stretch in out["stretches"]:
            (epoch,), recent, ancient = stretch["epochs"], stretch["recent"], stretch["ancient"]
            alone = _where_absent(polynomials, len(others))
            if ancient == math.inf:  # mode 1, which never decays, is in no polymorphic cell
                source = self.influx[2:] * epoch["end_size"] / self.decay[2:]
                return State(polynomials[..., 0], others, lengths + alone[:, 2:] @ source)

            def damping(time, epoch=epoch, recent=recent):
                return np.exp(-self.decay * _clock(epoch, recent, time))

            source = self.influx * quad_vec(damping, recent, ancient, epsrel=1e-13)[0]
            polynomials, lengths = polynomials * damping(ancient), lengths + alone @ source
        return State(polynomials, [*others, out["branch"]], lengths)

    def migration(self, event, polynomials, lengths):
        """Solves c' = c G for the coefficients c, where row k of G expands the generator's image of
        mode k. A flow adds rate * (x_source - x_dest) d/dx_dest to the generator."""
        demes, x = len(event["in"]), self.nodes
        modes = np.array([k for k in np.ndindex(*[self.count] * demes) if sum(k) < self.count])
        times_x = (self.basis(x).T * x) @ self.expand
        slope = self.slopes(x).T @ self.expand

        def on_axes(matrices):
            factors = (matrices.get(deme, np.eye(self.count)) for deme in range(demes))
            return math.prod(f[np.ix_(k, k)] for f, k in zip(factors, modes.T, strict=True))

        influx = sum(on_axes({deme: slope})[:, 0] for deme in range(demes))
        solution = np.eye(len(modes), len(modes) + 1)  # a last column for the branch lengths
        for period in event["periods"]:
            flows = sum(
                rate * (on_axes({source: times_x, dest: slope}) - on_axes({dest: slope @ times_x}))
                for source, dest, rate in period["flows"]
            )

            def change(time, flat, flows=flows, epochs=period["epochs"]):
                decay = self.decay[modes] @ [1 / _size(epoch, time) for epoch in epochs]
                c = flat.reshape(len(modes), -1)[:, :-1]
                return np.column_stack([c @ flows - c * decay, c @ influx]).ravel()

            span = period["recent"], period["ancient"]
            solved = solve_ivp(change, span, solution.ravel(), "DOP853", rtol=1e-13, atol=1e-13)
            solution = solved.y[:, -1].reshape(solution.shape)

        carried, after = polynomials[..., *modes.T] @ solution, np.zeros_like(polynomials)
        after[..., *modes.T] = carried[..., :-1]
        return after, lengths + _where_absent(carried, carried.ndim - 2)[:, -1]


def _where_absent(polynomials, branches):
    """Sets the frequency on the first `branches` to 0, where all modes but mode 0 vanish."""
    return polynomials[:, *[0] * branches]


def _size(epoch, time):
    start, end = epoch["start_size"], epoch["end_size"]
    age = (time - epoch["end_time"]) / (epoch["start_time"] - epoch["end_time"])
    return end + (start - end) * age if epoch["linear"] else end * (start / end) ** age


def _clock(epoch, recent, ancient):
    """The integral of 1 / N."""
    near, far = _size(epoch, recent), _size(epoch, ancient)
    if near == far:
        return (ancient - recent) / near
    growth = math.log(far / near)
    mean = growth / math.expm1(growth) if epoch["linear"] else -math.expm1(-growth) / growth
    return (ancient - recent) / near * mean
