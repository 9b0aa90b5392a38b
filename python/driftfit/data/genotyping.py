"""How a spectrum's alleles came to be counted: inbreeding, uncertain calls and ascertainment."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from driftfit.arrays import Flags, Floats, Integers
from driftfit.data.cells import Cells

Table = tuple[tuple[float, ...], ...]
Chances = tuple[Table, ...]  # [class of the site's depth][true derived copies][called copies]

_CERTAIN: Chances = (((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)),)
_RARE_CLASS = 0.005  # of the sites with some number of calls; a rarer one is not worth its cells
_NEGLIGIBLE = 1e-12  # the chance of a number of pairs
MOST_INBREEDING = 0.9999  # at 1, a heterozygote would be impossible


def as_chances(matrices: Any) -> Chances:
    return tuple(map(_tuples, np.reshape(matrices, (-1, 3, 3)).astype(float).tolist()))


@dataclass(frozen=True)
class AxisCalls:
    """The individuals behind one axis."""

    inbreeding: float | None = None  # F, if it was measured
    calls: Chances = _CERTAIN
    weak: Chances | None = None  # the part of `calls` that leaves the derived allele in doubt
    haploids: int = 0  # of the chromosomes sampled
    sampled: int = 0  # chromosomes, if there are haploids
    drawn_from: tuple[tuple[int, float], ...] = ()  # if projected: the sites' calls, with shares

    @property
    def certain(self) -> bool:
        return self.calls == _CERTAIN and self.weak is None

    def pairs(self, called: int) -> Floats:
        """The chance that so many called chromosomes hold both of 0, 1, ... individuals."""
        if not self.drawn_from:
            return self._whole_pairs(called)
        chances = np.zeros(called // 2 + 1)
        for source, share in self.drawn_from:
            for pairs, chance in enumerate(self._whole_pairs(source) * share):
                if chance > _NEGLIGIBLE:
                    chances += chance * _pairs_in_subsample(pairs, source - 2 * pairs, called)
        chances[chances < _NEGLIGIBLE] = 0
        return np.asarray(chances / chances.sum())

    def projected(self, called: Integers, sites: Floats) -> AxisCalls:
        """After a projection of sites with these calls."""
        if self.drawn_from:  # a subsample of a subsample is a subsample of the whole
            return self
        shares = np.bincount(called, sites) / sites.sum()
        return replace(self, drawn_from=tuple((n, s) for n, s in enumerate(shares.tolist()) if s))

    def _whole_pairs(self, called: int) -> Floats:
        """Each individual is called with the same chance."""
        pairs, diploids = np.arange(called // 2 + 1), (self.sampled - self.haploids) // 2
        logs = np.where(pairs == pairs[-1], 0.0, -math.inf)
        if self.haploids and called:
            rate = min(called / self.sampled, 1 - 1e-9)
            ways = _log_choose(diploids, pairs) + _log_choose(self.haploids, called - 2 * pairs)
            logs = ways - pairs * math.log(rate / (1 - rate)) if np.isfinite(ways).any() else logs
        chances = np.exp(logs - logs.max())
        return np.asarray(chances / chances.sum())


@dataclass(frozen=True)
class Genotyping:
    axes: tuple[AxisCalls, ...]
    # Under so many copies of its minor allele, a site was kept only if a carrier was beyond doubt.
    sure_copies: int = 0
    ascertained_in: tuple[int, ...] = ()  # the axes, if only some, within which every SNP varies
    depths: Table = ()  # the share of the sites by [chromosomes called][class of depth], if several

    @classmethod
    def plain(cls, axes: int) -> Genotyping:
        return cls((AxisCalls(),) * axes)

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Genotyping:
        """The inverse of `dataclasses.asdict`, through JSON."""
        axes = tuple(
            AxisCalls(**{name: _tuples(value) for name, value in axis.items()})
            for axis in content["axes"]
        )
        return cls(
            axes,
            int(content["sure_copies"]),
            *_tuples([content["ascertained_in"], content["depths"]]),
        )

    @property
    def certain(self) -> bool:
        """Whether every call is believed."""
        return not self.sure_copies and all(axis.certain for axis in self.axes)

    @property
    def matters(self) -> bool:
        """Whether a likelihood that knew nothing of it would be wrong."""
        inbred = any(axis.inbreeding for axis in self.axes)
        return inbred or not self.certain or bool(self.ascertained_in)

    def can_keep(self, cells: Cells) -> Flags:
        """Which cells can hold a SNP that was kept."""
        kept = cells.on_axes(self.ascertained_in) if self.ascertained_in else cells
        if not self.sure_copies:
            return kept.polymorphic
        few = cells.derived.sum(axis=1) < self.sure_copies
        return np.asarray(kept.polymorphic & ~(few & (cells.fold_side == 0)))

    def on_axes(self, axes: Sequence[int]) -> Genotyping:
        panel = tuple(new for new, old in enumerate(axes) if old in self.ascertained_in)
        return replace(self, axes=tuple(self.axes[axis] for axis in axes), ascertained_in=panel)

    def depth_shares(self) -> Floats:
        """For each number of chromosomes called."""
        if not self.depths:
            return np.zeros((0, 0))
        shares = np.array(self.depths)
        shares *= shares >= _RARE_CLASS * shares.sum(axis=1, keepdims=True)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def projected(self, called: Integers, sites: Floats, sizes: Sequence[int]) -> Genotyping:
        """After sites with these calls, sites x axes, are projected to `sizes`."""
        return replace(
            self,
            axes=tuple(
                axis if np.all(own == size) else axis.projected(own, sites)
                for axis, own, size in zip(self.axes, called.T, sizes, strict=True)
            ),
        )

    def without_doubt(self) -> Genotyping:
        """For a spectrum in which the cells under `sure_copies` are masked.

        The other cells hardly depend on how depth varies, so its classes are pooled.
        """
        calls = np.arange(len(self.depths)) @ np.array(self.depths) if self.depths else None
        axes = tuple(
            replace(a, calls=as_chances(np.average(a.calls, 0, calls)), weak=None)
            for a in self.axes
        )
        return Genotyping(axes, ascertained_in=self.ascertained_in)


def mean_genotyping(parts: Sequence[Genotyping], weights: Floats) -> Genotyping:
    """Of parts of a genome that agree in `sure_copies`, ascertainment and classes of depth."""

    def mean(values: Sequence[Any]) -> Any:
        return values[0] if len(set(values)) == 1 else np.average(values, axis=0, weights=weights)

    axes = []
    for own in zip(*(part.axes for part in parts), strict=True):
        measured = any(axis.inbreeding is not None for axis in own)
        doubted = any(axis.weak for axis in own)
        axes.append(
            replace(
                own[int(weights.argmax())],
                inbreeding=float(mean([a.inbreeding or 0.0 for a in own])) if measured else None,
                calls=as_chances(mean([a.calls for a in own])),
                weak=as_chances(mean([weak_part(a) for a in own])) if doubted else None,
            )
        )
    depths = _tuples(np.asarray(mean([part.depths for part in parts])).tolist())
    return replace(parts[0], axes=tuple(axes), depths=depths)


def weak_part(axis: AxisCalls) -> Chances:
    """With no doubt about carriers, only the calls that lack the allele do not show it."""
    return axis.weak or as_chances(np.multiply(axis.calls, [1, 0, 0]))


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _log_choose(n: Any, k: Any) -> Floats:
    """-inf where k is not from 0 to n."""
    n, k = np.broadcast_arrays(n, k)
    logs = np.append(0, np.log(np.arange(1, max(n.max(), 1) + 1)).cumsum())
    valid = (k >= 0) & (k <= n)
    n, k = n * valid, k * valid
    return np.where(valid, logs[n] - logs[k] - logs[n - k], -math.inf)


def _pairs_in_subsample(pairs: int, lone: int, drawn: int) -> Floats:
    """m whole pairs are drawn, one chromosome from each of i other pairs, and the rest are lone."""
    whole = np.arange(drawn // 2 + 1)[:, None]
    halves = drawn - 2 * whole - np.arange(min(lone, drawn) + 1)
    ways = _log_choose(pairs, whole) + _log_choose(pairs - whole, halves) + halves * math.log(2)
    ways += _log_choose(lone, drawn - 2 * whole - halves) - _log_choose(2 * pairs + lone, drawn)
    return np.asarray(np.exp(ways).sum(axis=1))
