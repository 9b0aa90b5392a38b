"""The joint site frequency spectrum, held as its observed cells."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftfit.data.axes import parse_axis_name
from driftfit.data.cells import Cells, Floats, Integers
from driftfit.data.text import listed, suggestion
from driftfit.errors import InputError, LimitError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_DENSE_CELLS = 50_000_000
MAX_CHROMOSOMES = 10_000_000
TIME_UNITS = ("generations", "years")


class Observations(NamedTuple):
    """What a likelihood sums over. All cells are distinct, polymorphic and not above the fold."""

    cells: Cells  # unmasked
    counts: Floats
    masked: Cells


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Spectrum:
    """Counts of sites by the derived alleles in each sample. Sparse and immutable.

    Cells are distinct and sorted. Masked and monomorphic cells keep their counts, but no
    likelihood or statistic uses them. A folded spectrum follows dadi: see `Cells.folding`.
    """

    populations: tuple[str, ...]  # the axes' names
    sizes: tuple[int, ...]  # chromosomes sampled on each axis
    configs: Integers  # cells x axes: derived alleles
    counts: Floats
    called: Integers | None  # cells x axes: chromosomes called; None if no call is missing
    folded: bool
    masked: Cells  # polymorphic cells to leave out, observed or not
    time_units: str | None  # of `sample_times`: "generations", "years", or None for the model's
    sequence_length: float | None
    blocks: csr_array | None  # genomic blocks x cells; its columns sum to `counts`
    named: bool  # False if the source had no names, and `populations` are placeholders

    def __init__(
        self,
        populations: Sequence[str] | None,
        sizes: Sequence[int],
        configs: ArrayLike,
        counts: ArrayLike,
        *,
        called: ArrayLike | None = None,
        folded: bool = False,
        masked: Cells | None = None,
        time_units: str | None = None,
        sequence_length: float | None = None,
        blocks: csr_array | None = None,
    ) -> None:
        """Repeated cells are added up. With `folded`, cells and masks are folded."""
        full = _whole_numbers(sizes, "sizes")
        names = _checked_names(populations, full)
        cells = _checked_cells(configs, called, full)
        weights = np.asarray(counts, dtype=float)
        if weights.shape != cells.derived.shape[:1]:
            raise InputError(f"there are {len(cells.derived)} configs but {weights.size} counts")
        if not np.all(np.isfinite(weights) & (weights >= 0)):
            raise InputError("counts must be finite and not negative")
        if blocks is not None and not (
            blocks.shape[1] == len(weights) and np.allclose(blocks.sum(axis=0), weights)
        ):
            raise InputError("blocks must have a column for each config, which sums to its count")
        if sequence_length is not None and not 0 < sequence_length < math.inf:
            raise InputError(f"the sequence length must be positive, not {sequence_length}")
        if time_units not in (None, *TIME_UNITS):
            raise InputError(f"time_units must be generations or years, not {time_units!r}")

        cells, weights, blocks = _merged(cells, weights, blocks, folded)
        complete = bool(np.all(cells.sizes == full))
        masked = Cells(cells.derived[:0], full) if masked is None else masked
        masked = _checked_cells(masked.derived, masked.called, full)
        masked = masked.take(masked.polymorphic)
        if complete:
            masked = Cells(masked.derived[np.all(masked.called == full, axis=1)], full)
        masked = (masked.folding()[0] if folded else masked).distinct()[0]
        for array in (*cells, *masked, weights):
            array.flags.writeable = False
        vars(self).update(
            populations=names,
            sizes=tuple(full.tolist()),
            configs=cells.derived,
            counts=weights,
            called=None if complete else cells.sizes,
            folded=bool(folded),
            masked=masked,
            time_units=time_units,
            sequence_length=None if sequence_length is None else float(sequence_length),
            blocks=blocks,
            named=populations is not None,
        )

    def __repr__(self) -> str:
        axes = ", ".join(f"{p}:{n}" for p, n in zip(self.populations, self.sizes, strict=True))
        kind = "folded" if self.folded else "unfolded"
        return f"<Spectrum {axes}; {kind}; {self.segregating_sites:.10g} SNPs>"

    @property
    def demes(self) -> tuple[str, ...]:
        """The deme that each axis samples: `CEU` for `CEU` and for `CEU_sampled_20000_0`."""
        return tuple(parse_axis_name(name)[0] for name in self.populations)

    @property
    def sample_times(self) -> tuple[float | None, ...]:
        """Each axis's time before the present; None stands for its deme's end time."""
        return tuple(parse_axis_name(name)[1] for name in self.populations)

    @property
    def cells(self) -> Cells:
        return Cells(self.configs, np.array(self.sizes) if self.called is None else self.called)

    @property
    def segregating_sites(self) -> float:
        """The number of SNPs outside the mask."""
        return float(self.observations().counts.sum())

    def axis(self, population: str) -> int:
        if population not in self.populations:
            hint = suggestion(population, self.populations)
            raise InputError(
                f"the spectrum has no population {population}{hint}; "
                f"it has {listed(self.populations)}"
            )
        return self.populations.index(population)

    def observations(self, *, also: Sequence[Spectrum] = ()) -> Observations:
        """The cells and counts that enter a likelihood.

        Cells seen only in the spectra `also` (bootstrap replicates, say) join with a count of 0.
        """
        cells, counts = self.cells, self.counts
        if also:
            cells = Cells.join([cells, *(self.conform(other).cells for other in also)])
            cells = cells.distinct()[0]
            counts = self.counts_on(cells)
        keep = cells.polymorphic & (self.masked.locate(cells) < 0)
        return Observations(cells.take(keep), counts[keep], self.masked)

    def counts_on(self, cells: Cells) -> Floats:
        """The count in each of `cells`. For a replicate, use `data.conform(replicate)` first."""
        return np.append(self.counts, 0.0)[self.cells.locate(cells)]

    def block_counts_on(self, cells: Cells) -> csr_array:
        """Each genomic block's count in each of `cells`: a sparse array, blocks x cells."""
        if self.blocks is None:
            raise InputError("the spectrum has no genomic blocks; build it from genotypes")
        source = self.cells.locate(cells)
        target = np.flatnonzero(source >= 0)
        return _moved(self.blocks, source[target], target, np.ones(len(target)), len(source))

    def conform(self, other: Spectrum) -> Spectrum:
        """`other` with this spectrum's order of axes and folding. The samples must be the same."""
        if self.named and other.named and other.populations != self.populations:
            if set(other.populations) != set(self.populations):
                raise InputError(f"{other} does not have the populations of {self}")
            other = other.subset(self.populations)
        if other.sizes != self.sizes:
            raise InputError(f"{other} does not have the sample sizes of {self}")
        if other.folded and not self.folded:
            raise InputError(f"{other} is folded, but {self} is not")
        return other.fold() if self.folded else other

    def replace(self, **changes: Any) -> Spectrum:
        """A copy with some of the constructor's arguments changed."""
        arguments = dict(vars(self))
        if not arguments.pop("named"):
            arguments["populations"] = None
        return Spectrum(**(arguments | changes))

    def fold(self) -> Spectrum:
        """Count minor alleles. A cell is masked if it or its mirror image was."""
        return self if self.folded else self.replace(folded=True)

    def subset(self, populations: Sequence[str]) -> Spectrum:
        """Keep these axes, in this order, and sum over the others."""
        axes = [self.axis(name) for name in populations]
        cells = self.cells.on_axes(axes)
        if len(axes) < len(self.sizes) and len(self.masked.derived):
            raise InputError("a spectrum with masked cells cannot be summed over an axis")
        return self.replace(
            populations=populations,
            sizes=[self.sizes[axis] for axis in axes],
            configs=cells.derived,
            called=cells.called,
            masked=self.masked.on_axes(axes),
        )

    @classmethod
    def from_numpy(
        cls,
        array: ArrayLike,
        populations: Sequence[str] | None = None,
        *,
        folded: bool = False,
        sequence_length: float | None = None,
    ) -> Spectrum:
        """From a dense array with n + 1 cells on each axis. A masked array keeps its mask."""
        dense: Any = np.ma.array(array, dtype=float, ndmin=1, copy=True)
        values, mask = dense.data, np.ma.getmaskarray(dense)
        if values.size == 0:
            raise InputError("the array is empty")
        mask.flat[[0, -1]] = True
        values[mask & ~(np.isfinite(values) & (values >= 0))] = 0
        sizes = np.array(values.shape) - 1
        masked = Cells(np.argwhere(mask), sizes)
        if folded:  # there, the mask above the fold only says that the spectrum is folded
            masked = masked.take(masked.fold_side <= 0)
        return cls(
            populations,
            sizes.tolist(),
            np.argwhere(values),
            values[values != 0],
            folded=folded,
            masked=masked,
            sequence_length=sequence_length,
        )

    def to_numpy(self) -> np.ma.MaskedArray[Any, np.dtype[np.float64]]:
        """The dense array. Its mask covers the corners, the masked cells and any folded half."""
        if self.called is not None:
            raise InputError(
                "a spectrum with missing calls has no dense form: project it to fixed sample "
                "sizes (--project), or save it in driftfit's own format (.npz)"
            )
        shape = tuple(size + 1 for size in self.sizes)
        if math.prod(shape) > MAX_DENSE_CELLS:
            raise LimitError(
                f"a dense spectrum would have {math.prod(shape):,} cells, over the limit of "
                f"{MAX_DENSE_CELLS:,}: keep it sparse (.npz or .tsv), or project it"
            )
        values = np.zeros(shape)
        values[tuple(self.configs.T)] = self.counts
        mask = np.zeros(shape, dtype=bool)
        if self.folded:
            mask |= 2 * sum(np.indices(shape, dtype=np.int32, sparse=True)) > sum(self.sizes)
        mask[tuple(self.masked.derived.T)] = True
        mask.flat[[0, -1]] = True
        return np.ma.MaskedArray(values, mask)


def _whole_numbers(values: ArrayLike, name: str) -> Integers:
    array = np.asarray(values)
    if array.dtype.kind not in "iu" and not (
        array.dtype.kind == "f" and np.all((array == np.rint(array)) & (np.abs(array) < 2.0**53))
    ):
        raise InputError(f"{name} must be whole numbers")
    return array.astype(np.int64, copy=False)


def _checked_names(populations: Sequence[str] | None, sizes: Integers) -> tuple[str, ...]:
    if sizes.ndim != 1 or sizes.size == 0 or sizes.min() < 1:
        raise InputError(f"each axis needs at least one chromosome; the sizes are {sizes.tolist()}")
    if sizes.max() > MAX_CHROMOSOMES:
        raise LimitError(f"{sizes.max():,} chromosomes is over the limit of {MAX_CHROMOSOMES:,}")
    if populations is None:
        return tuple(f"pop{axis}" for axis in range(len(sizes)))
    names = (populations,) if isinstance(populations, str) else tuple(map(str, populations))
    if len(names) != len(sizes):
        raise InputError(f"there are {len(sizes)} axes but {len(names)} names: {listed(names)}")
    if len(set(names)) < len(names) or not all(names):
        raise InputError(f"each axis needs a name of its own; the names are {listed(names)}")
    return names


def _checked_cells(configs: ArrayLike, called: ArrayLike | None, full: Integers) -> Cells:
    derived = _whole_numbers(configs, "configs")
    if derived.size == 0 or (derived.ndim == 1 and len(full) == 1):
        derived = derived.reshape(-1, len(full))
    if derived.ndim != 2 or derived.shape[1] != len(full):
        raise InputError(f"configs need a column for each of the {len(full)} axes")
    sizes: NDArray[np.int64] = full
    if called is not None:
        sizes = _whole_numbers(called, "called")
        if sizes.shape != derived.shape or np.any(sizes > full):
            raise InputError("called must have the shape of configs, and not exceed the sizes")
        if np.all(sizes == full):
            sizes = full
    if np.any(derived < 0) or np.any(derived > sizes):
        raise InputError("a derived count must lie between 0 and the chromosomes called")
    return Cells(derived, sizes)


def _merged(
    cells: Cells, counts: Floats, blocks: csr_array | None, folded: bool
) -> tuple[Cells, Floats, csr_array | None]:
    """Drop empty cells, fold if asked, and add up repeats."""
    source = np.flatnonzero(counts)
    cells, share = cells.take(source), np.ones(len(source))
    if folded:
        cells, origin, share = cells.folding()
        source = source[origin]
    cells, target = cells.distinct()
    width = len(cells.derived)
    if blocks is not None:
        blocks = _moved(blocks, source, target, share, width)
    return cells, np.bincount(target, counts[source] * share, width).astype(float), blocks


def _moved(
    blocks: csr_array, source: Integers, target: Integers, share: Floats, width: int
) -> csr_array:
    """`blocks` with a share of each source column added to its target column."""
    from scipy.sparse import csr_array

    return csr_array(blocks @ csr_array((share, (source, target)), shape=(blocks.shape[1], width)))
