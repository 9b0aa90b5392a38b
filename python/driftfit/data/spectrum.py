"""The joint site frequency spectrum, held as its observed cells."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from driftfit.arrays import Flags, Floats, Integers
from driftfit.data import canonical, masks, projection, statistics, survey
from driftfit.data.axes import axis_name, parse_axis_name
from driftfit.data.cells import Cells, distinct_rows
from driftfit.data.genotyping import Genotyping
from driftfit.data.ledger import Finding, Ledger
from driftfit.data.survey import Survey
from driftfit.errors import InputError, LimitError
from driftfit.wording import listed, suggestion

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_DENSE_CELLS = 50_000_000
MAX_COUNT = 1e100  # so that no sum or square overflows
_SMALL_PATTERN = 256  # cells; a mask may hide all of one, though no SNP has that pattern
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
    sequence_length: float | None  # the sites at which one of its unmasked SNPs could have shown
    survey: Survey | None  # how they divide, and their share of all sites surveyed
    blocks: csr_array | None  # genomic blocks x cells; its columns sum to `counts`
    ledger: Ledger | None  # how it was built from genotypes
    findings: tuple[Finding, ...]  # what the data has been through
    genotyping: Genotyping  # and what a likelihood needs of that
    overlapping: bool  # each pattern of calls is a spectrum of the same sites; see `overlap.py`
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
        ledger: Ledger | None = None,
        survey: Survey | None = None,
        findings: Sequence[Finding] = (),
        genotyping: Genotyping | None = None,
        overlapping: bool = False,
    ) -> None:
        """Repeated cells are added up. With `folded`, cells and masks are folded."""
        full = canonical.whole_numbers(sizes, "sizes").copy()
        names = canonical.checked_names(populations, full)
        cells = canonical.checked_cells(configs, called, full)
        weights = np.asarray(counts, dtype=float)
        if weights.shape != cells.derived.shape[:1]:
            raise InputError(f"there are {len(cells.derived)} configs but {weights.size} counts")
        if not np.all((weights >= 0) & (weights <= MAX_COUNT)):
            raise InputError(f"counts must lie between 0 and {MAX_COUNT:g}")
        if blocks is not None and not (
            blocks.shape[1] == len(weights) and np.allclose(blocks.sum(axis=0), weights)
        ):
            raise InputError("blocks must have a column for each config, which sums to its count")
        if sequence_length is not None and not 0 < sequence_length < math.inf:
            raise InputError(f"the sequence length must be positive, not {sequence_length}")
        if genotyping is not None and len(genotyping.axes) != len(full):
            raise InputError("the genotyping must describe each axis")
        if time_units not in (None, *TIME_UNITS):
            raise InputError(f"time_units must be generations or years, not {time_units!r}")
        if overlapping and (survey is None or np.any(survey.locate(cells) < 0)):
            raise InputError("overlapping spectra need a survey with a pattern for each")

        cells, weights, blocks = canonical.merged(cells, weights, blocks, folded)
        complete = bool(np.all(cells.sizes == full))
        masked = Cells(cells.derived[:0], full) if masked is None else masked
        masked = canonical.checked_cells(masked.derived, masked.called, full)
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
            ledger=ledger,
            survey=survey and survey.fitted_to(full, blocks),
            findings=tuple(findings),
            genotyping=genotyping or Genotyping.plain(len(full)),
            overlapping=bool(overlapping),
            named=populations is not None,
        )

    def __repr__(self) -> str:
        axes = ", ".join(f"{p}:{n}" for p, n in zip(self.populations, self.sizes, strict=True))
        kind = "folded" if self.folded else "unfolded"
        if self.overlapping:
            return f"<Spectrum {axes}; {kind}; {len(self.surveyed().shares)} overlapping parts>"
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
        self.require_joint("a count of the SNPs")
        return float(self.observations().counts.sum())

    @property
    def block_shares(self) -> Floats:
        """The share of the SNPs that each block should hold.

        With no survey of them they are equal, but the genome's end may cut the last.
        """
        if self.survey and (shares := self.survey.block_shares()) is not None:
            return shares
        snps = self.block_counts_on(self.observations().cells).sum(axis=1)
        lengths = np.ones(len(snps))
        if snps[-1] < (usual := snps[:-1].mean()):
            lengths[-1] = snps[-1] / usual
        return lengths / float(lengths.sum())

    def require_joint(self, operation: str) -> None:
        """Refuse what would count a site once for each part that holds it; see `parts_of`."""
        if self.overlapping:
            raise InputError(
                f"{operation} needs one joint spectrum, but the data is several overlapping "
                "spectra of the same sites, which cannot be added up"
            )

    def surveyed(self) -> Survey:
        """Its survey, or else one from its SNPs."""
        return self.survey or survey.estimate(self.cells, self.counts)

    def usable_length(self, surveyed: float | None = None) -> float | None:
        """Its sequence length, if so many sites were surveyed before any was dropped.

        Its own length, even rounded, is not reduced a second time.
        """
        own = self.sequence_length
        if surveyed is None:
            return own
        if self.survey is None or (own is not None and abs(surveyed - own) <= min(0.5, 1e-4 * own)):
            return surveyed
        return surveyed * self.survey.kept

    def noting(self, finding: Finding) -> Spectrum:
        """With this finding in place of any on its topic."""
        others = [other for other in self.findings if other.topic != finding.topic]
        return self.replace(findings=[*others, finding])

    def axis(self, population: str) -> int:
        if population not in self.populations:
            hint = suggestion(str(population), self.populations)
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
        keep = self.genotyping.can_keep(cells) & (self.masked.locate(cells) < 0)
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
        return canonical.moved(
            self.blocks, source[target], target, np.ones(len(target)), len(source)
        )

    def conform(self, other: Spectrum) -> Spectrum:
        """`other` with this spectrum's order of axes and folding. The samples must be the same."""
        if self.named and other.named and other.populations != self.populations:
            if set(other.populations) != set(self.populations):
                raise InputError(f"{other} does not have the populations of {self}")
            other = other.subset(self.populations)
        if other.sizes != self.sizes:
            raise InputError(f"{other} does not have the sample sizes of {self}")
        if other.overlapping != self.overlapping or (
            self.overlapping
            and not np.array_equal(other.surveyed().patterns, self.surveyed().patterns)
        ):
            raise InputError(f"{other} does not have the parts of {self}")
        if other.folded and not self.folded:
            raise InputError(f"{other} is folded, but {self} is not")
        return other.fold() if self.folded else other

    def replace(self, **changes: Any) -> Spectrum:
        """A copy with some of the constructor's arguments changed."""
        arguments = dict(vars(self))
        if not arguments.pop("named"):
            arguments["populations"] = None
        return Spectrum(**(arguments | changes))

    def rename(self, names: Mapping[str, str]) -> Spectrum:
        """Give populations new names. Each axis keeps its sample time."""
        for old in sorted(names.keys() - self.demes):
            self.axis(old)
        axes = zip(self.populations, self.demes, self.sample_times, strict=True)
        renamed = [
            axis_name(names[deme], time) if deme in names else names.get(name, name)
            for name, deme, time in axes
        ]
        return self.replace(populations=renamed)

    def fold(self) -> Spectrum:
        """Count minor alleles. A cell is masked if it or its mirror image was."""
        return self if self.folded else self.replace(folded=True)

    def subset(self, populations: Sequence[str]) -> Spectrum:
        """Keep these axes, in this order, and sum over the others.

        A cell is masked if any masked cell went into it.
        """
        populations = [populations] if isinstance(populations, str) else populations
        axes = [self.axis(name) for name in populations]
        if len(axes) < len(self.sizes):
            self.require_joint("a choice of populations")
        if self.genotyping.sure_copies and len(axes) < len(self.sizes):
            return self.without_doubt().subset(populations)
        genotyping = self.genotyping.on_axes(axes)
        if self.genotyping.ascertained_in and not genotyping.ascertained_in:
            panel = listed(self.populations[axis] for axis in self.genotyping.ascertained_in)
            raise InputError(f"the SNPs were ascertained in {panel}, so one of those must be kept")
        cells, whole = self.cells.on_axes(axes), self.surveyed()
        return self.replace(
            populations=populations,
            sizes=[self.sizes[axis] for axis in axes],
            configs=cells.derived,
            called=cells.called,
            masked=self.masked.on_axes(axes),
            survey=whole.recalled(whole.patterns[:, axes]),
            genotyping=genotyping,
        )._with_usable_sites()

    def marginalize(self, *populations: str) -> Spectrum:
        """Sum over these axes."""
        dropped = {self.axis(name) for name in populations}
        return self.subset([p for axis, p in enumerate(self.populations) if axis not in dropped])

    def with_calls(self, least: Integers | int) -> Spectrum:
        """Without the sites that have fewer chromosomes called than this, on any axis."""
        self.require_joint("a least number of calls")
        enough = np.all(self.cells.called >= least, axis=1)
        if not enough.any():
            raise InputError(f"no site has as many chromosomes called as {listed(np.ravel(least))}")
        whole = self.surveyed()
        changes = self._surveying(whole, np.all(whole.patterns >= least, axis=1))
        if not enough.all():
            cells, rows = self.cells.take(enough), np.flatnonzero(enough)
            changes.update(
                configs=cells.derived,
                called=cells.called,
                counts=self.counts[rows],
                blocks=None if self.blocks is None else self.blocks[:, rows],
            )
        if not (kept := np.all(self.masked.called >= least, axis=1)).all():
            changes["masked"] = self.masked.take(kept)
        return self.replace(**changes) if changes else self

    def project(self, sizes: Mapping[str, int] | Sequence[int]) -> Spectrum:
        """Subsample to these numbers of chromosomes. Names also choose and order the axes.

        Sites with too few calls are dropped, variable or not, so the sequence length shrinks.
        A cell is masked if any masked cell went into it.
        """
        from scipy.sparse import csr_array

        self.require_joint("a projection")
        if isinstance(sizes, Mapping):
            chosen = self if tuple(sizes) == self.populations else self.subset(list(sizes))
            return chosen.project(list(sizes.values()))
        target = canonical.whole_numbers(sizes, "sample sizes")
        if target.shape != (len(self.sizes),):
            raise InputError(f"give one sample size for each of {listed(self.populations)}")
        projection.check_sizes(self.populations, target, np.array(self.sizes))
        if self.called is None and tuple(target) == self.sizes:
            return self.with_calls(target)
        if target.sum() < 2 * (copies := self.genotyping.sure_copies):
            raise InputError(
                f"the calls are uncertain, so a projection must mask alleles with under {copies} "
                f"copies, and {target.sum()} chromosomes leave no others: keep {2 * copies} or "
                "more, or do not project"
            )
        kept = self.with_calls(target).without_doubt()
        weights = csr_array(kept.counts[None]) if kept.blocks is None else kept.blocks
        configs, blocks = projection.project(kept.cells, weights, target)
        masked = None
        if count := len(kept.masked.derived):
            reached = projection.project(kept.masked, csr_array(np.ones((1, count))), target)[0]
            masked = Cells(reached, target)
        sites = kept.survey and kept.survey.recalled(0 * kept.survey.patterns + target)
        while sites and sites.blocks is not None and sites.blocks.shape[0] > blocks.shape[0]:
            sites = dataclasses.replace(sites, blocks=projection.pooled(sites.blocks))
        return kept.replace(
            sizes=target,
            configs=configs,
            counts=blocks.sum(axis=0),
            called=None,
            masked=masked,
            blocks=blocks if blocks.shape[0] > 1 else None,
            survey=sites,
            genotyping=kept.genotyping.projected(kept.cells.called, kept.counts, target.tolist()),
        )

    def recommend_projection(self) -> tuple[dict[str, int], float]:
        """The sizes that keep the most SNPs over all populations jointly, and that number."""
        self.require_joint("a projection")
        cells, counts, _ = self.observations()
        if not len(counts):
            raise InputError("the spectrum has no SNPs")
        if self.called is None:
            return dict(zip(self.populations, self.sizes, strict=True)), float(counts.sum())
        if self.genotyping.sure_copies:  # a projection masks the rare alleles
            return self.without_doubt().recommend_projection()
        sizes, kept = projection.best_sizes(cells, counts)
        return dict(zip(self.populations, sizes.tolist(), strict=True)), kept

    def mask(self, rule: masks.Rule) -> Spectrum:
        """Leave more cells out of every likelihood, for the data and the model alike.

        `minor:K` names the cells where either allele has K copies or fewer over all axes, and
        `derived:K` those where the derived one has; `singletons` is `minor:1`. A function gets
        (derived, called), each cells x axes, and returns which cells to mask. Sites with so few
        calls that all of their cells are masked leave the sequence length.
        """
        patterns = np.array([self.sizes])
        if self.called is not None:
            patterns = self.called[distinct_rows(list(self.called.T))[0]]
            if self.survey:
                small = (self.survey.patterns + 1).prod(axis=1, dtype=float) <= _SMALL_PATTERN
                patterns = np.concatenate([patterns, self.survey.patterns[small]])
        masked = Cells.join([self.masked, masks.cells_under(rule, patterns, self.populations)])
        return self.replace(masked=masked)._with_usable_sites()

    def without_doubt(self) -> Spectrum:
        """With a mask over the cells in which uncertain calls have left only some of the SNPs."""
        if not (copies := self.genotyping.sure_copies):
            return self
        text = (
            f"Uncertain calls: SNPs with under {copies} copies are masked, as their carriers "
            "cannot be followed through a projection, a subset or a sum; to keep them, read the "
            "genotypes in one go, with --populations and no --project."
        )
        masked = self.mask(f"minor:{copies - 1}").noting(Finding("doubt", text))
        return masked.replace(genotyping=self.genotyping.without_doubt())

    def ascertained_in(self, populations: Sequence[str]) -> Spectrum:
        """Condition every likelihood on each SNP's varying within these populations together."""
        self.require_joint("ascertainment")
        populations = [populations] if isinstance(populations, str) else populations
        for name in set(populations) - set(self.demes):
            self.axis(name)
        names = zip(self.populations, self.demes, strict=True)
        axes = tuple(axis for axis, own in enumerate(names) if set(own) & set(populations))
        if sum(self.sizes[axis] for axis in axes) < 2:
            raise InputError("no SNP can be ascertained in fewer than two chromosomes")
        panel = axes if len(axes) < len(self.sizes) else ()
        chosen = self.replace(genotyping=dataclasses.replace(self.genotyping, ascertained_in=panel))
        text = (
            f"Ascertainment: only the {chosen.segregating_sites:,.0f} SNPs that vary within "
            f"{listed(populations)} count, in the model too (--ascertained-in)."
        )
        return chosen.noting(Finding("ascertainment", text))

    def diversity(self, a: str, *, per_site: bool = False) -> float:
        """Mean pairwise differences.

        Like the other statistics, it is a sum over the unmasked SNPs. `per_site` divides it by
        the sequence length.
        """
        return self._total(statistics.diversity, [a], per_site)

    def divergence(self, a: str, b: str, *, per_site: bool = False) -> float:
        return self._total(statistics.divergence, [a, b], per_site)

    def f2(self, a: str, b: str, *, per_site: bool = False) -> float:
        return self._total(statistics.f2, [a, b], per_site)

    def f3(self, target: str, a: str, b: str, *, per_site: bool = False) -> float:
        return self._total(statistics.f3, [target, a, b], per_site)

    def f4(self, a: str, b: str, c: str, d: str, *, per_site: bool = False) -> float:
        return self._total(statistics.f4, [a, b, c, d], per_site)

    def fst(self, a: str, b: str) -> float:
        """Hudson's estimator, as a ratio of sums."""
        self.require_joint("a statistic")
        cells, counts, _ = self.observations()
        terms = statistics.fst_terms(cells, self.axis(a), self.axis(b))
        between, divergence = (float(statistics.total(term, counts)) for term in terms)
        if not divergence > 0:
            raise InputError(f"FST needs SNPs with two chromosomes called in both {a} and {b}")
        return between / divergence

    def _total(self, statistic: Callable[..., Floats], names: list[str], per_site: bool) -> float:
        self.require_joint("a statistic")
        length = self.sequence_length if per_site else 1.0
        if length is None:
            raise InputError("a statistic per site needs the spectrum's sequence length")
        cells, counts, _ = self.observations()
        return float(statistics.total(statistic(cells, *map(self.axis, names)), counts)) / length

    def _surveying(self, whole: Survey, wanted: Flags) -> dict[str, Any]:
        """The changes that leave only the sites of these patterns."""
        if (part := whole.take(wanted)) is whole:
            return {}
        length = self.sequence_length and self.sequence_length * part.kept / whole.kept
        return {"survey": part, "sequence_length": length}

    def _with_usable_sites(self) -> Spectrum:
        """Without the sites at which no unmasked SNP could have shown."""
        if self.overlapping or (self.called is None and self.survey is None):
            return self
        whole = self.surveyed()
        changes = self._surveying(whole, ~masks.hides_all(self.masked, whole.patterns, self.folded))
        return self.replace(**changes) if changes else self

    @classmethod
    def from_numpy(
        cls,
        array: ArrayLike,
        populations: Sequence[str] | None = None,
        *,
        folded: bool = False,
        sequence_length: float | None = None,
    ) -> Spectrum:
        """From a dense array with n + 1 cells on each axis. A masked array keeps its mask.

        A spectrum of dadi or moments also keeps its names and its folding.
        """
        populations = getattr(array, "pop_ids", None) if populations is None else populations
        folded = folded or getattr(array, "folded", False) is True
        dense: Any = np.ma.array(array, dtype=float, ndmin=1, copy=True)
        values, mask = dense.data, np.ma.getmaskarray(dense)
        if values.size == 0:
            raise InputError("the array is empty")
        mask.flat[[0, -1]] = True
        values[mask & ~((values >= 0) & (values <= MAX_COUNT))] = 0
        sizes = np.array(values.shape) - 1
        masked = Cells(np.argwhere(mask), sizes)
        if folded:  # there, the mask above the fold only says that the spectrum is folded
            above = masked.fold_side > 0
            values[tuple(masked.derived[above & masked.polymorphic].T)] = 0
            masked = masked.take(~above)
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
        self.require_joint("a dense array")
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
