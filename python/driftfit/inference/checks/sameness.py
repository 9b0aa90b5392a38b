"""Whether two likelihoods are of the same SNPs, whatever the order and the names of their axes."""

from collections.abc import Sequence

import numpy as np

from driftfit.data.cells import Cells
from driftfit.inference.likelihood import Likelihood


def difference(first: Likelihood, second: Likelihood) -> str:
    """What keeps their values from being compared; nothing if they can be."""
    if first.data.folded != second.data.folded:
        return "their data: only one is folded"
    if first.data.overlapping != second.data.overlapping:
        return "their data: only one is of overlapping spectra"
    if first.data.overlapping and (first.mutation_rate is None) != (second.mutation_rate is None):
        return "having a mutation rate, as fits of overlapping spectra must not"
    if sorted(first.data.sizes) != sorted(second.data.sizes):
        return "their data: the samples have other sizes"
    for order in (_by_name, _by_content):
        axes = order(first), order(second)
        if _same_cells(first, second, *axes):
            panels = [
                [axis in like.data.genotyping.ascertained_in for axis in own]
                for like, own in zip((first, second), axes, strict=True)
            ]
            return "" if panels[0] == panels[1] else "their ascertainment"
    return "their data: the SNPs or the masks are not the same"


def same_names(first: Likelihood, second: Likelihood) -> bool:
    """Whether each name stands for the same sample in both."""
    return set(first.data.populations) == set(second.data.populations) and _same_cells(
        first, second, _by_name(first), _by_name(second)
    )


def _by_name(like: Likelihood) -> list[int]:
    return sorted(range(len(like.samples)), key=like.data.populations.__getitem__)


def _by_content(like: Likelihood) -> list[int]:
    cells, counts, _ = like.observations
    moments = [(counts @ cells.derived**power).astype(np.float32) for power in (1, 2)]
    keys = list(zip(like.data.sizes, *moments, strict=True))
    return sorted(range(len(keys)), key=keys.__getitem__)


def _same_cells(
    first: Likelihood, second: Likelihood, own: Sequence[int], other: Sequence[int]
) -> bool:
    """Counts may differ by rounding, as a projection sums in the order of the axes."""
    a, b = first.observations, second.observations
    _, cell = Cells.join([a.cells.on_axes(own), b.cells.on_axes(other)]).distinct()
    gaps = np.bincount(cell, np.concatenate([a.counts, -b.counts]))
    if np.abs(gaps).sum() > 1e-12 * a.counts.sum():
        return False
    masks = a.masked.on_axes(own), b.masked.on_axes(other)
    return len(masks[0].derived) == len(masks[1].derived) and bool(
        np.all(masks[0].locate(masks[1]) >= 0)
    )
