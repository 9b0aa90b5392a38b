"""What every reader of genotypes yields."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from driftfit.arrays import Flags, Integers
from driftfit.data.popmap import Popmap
from driftfit.errors import InputError
from driftfit.files import PathLike

if TYPE_CHECKING:
    from driftfit._data import CallCounter

Letters = NDArray[np.uint8]
Names = NDArray[np.object_]

_CHUNK_BYTES = 1 << 22
_BRIEF_CHUNKS = 8  # in a usual one
SLOTS = 4  # the most that a record has
UNKNOWN = ord(".")  # an ancestral allele that the file does not know


class Fate(IntEnum):
    """What becomes of a record. Of several reasons to drop it, the first applies."""

    OUTSIDE = 0
    NOT_AUTOSOME = 1
    NO_GENOTYPES = 2
    NOT_SNP = 3
    FILTERED = 4
    REPEATED = 5
    FEW_CALLS = 6
    INVARIANT = 7
    MULTIALLELIC = 8
    TRANSITION = 9
    NO_ANCESTRAL = 10
    LOW_CONFIDENCE = 11
    THIRD_ANCESTRAL = 12
    KEPT = 13


REASONS = {
    Fate.OUTSIDE: "outside the chosen regions",
    Fate.NOT_AUTOSOME: "on a sex chromosome or organelle",
    Fate.NO_GENOTYPES: "no GT field",
    Fate.NOT_SNP: "not a SNP",
    Fate.FILTERED: "failed FILTER",
    Fate.REPEATED: "repeats a position",
    Fate.FEW_CALLS: "too few calls",
    Fate.INVARIANT: "invariant",
    Fate.MULTIALLELIC: "more than two alleles",
    Fate.TRANSITION: "not a transversion",
    Fate.NO_ANCESTRAL: "no ancestral allele",
    Fate.LOW_CONFIDENCE: "ancestral allele of low confidence",
    Fate.THIRD_ANCESTRAL: "ancestral allele is a third base",
}


@dataclass(frozen=True)
class Sites:
    """Consecutive records. Each has a few slots for its alleles; the reference is in slot 0.

    A VCF record that holds several SNPs has a row for each.
    """

    chromosomes: Names
    positions: Integers  # from 1
    names: Names
    alleles: Letters  # records x slots: distinct upper-case letters or digits; 0 if unused
    counts: NDArray[np.int32]  # records x groups x slots
    fates: NDArray[np.uint8]  # KEPT, unless the format alone shows why not
    ancestral: Letters  # lower case for low confidence; 0 if the file has no such field
    filtered: Flags
    offsets: Integers  # of the position from the start of the record
    spans: Integers  # sites that the record covers from its start; 0 in its later rows
    half_calls: NDArray[np.int32]
    # These describe the chunk, not its records.
    sizes: tuple[int, ...]  # chromosomes in each group, as far as is known yet
    progress: float  # the share of the file that has been read
    # Only some formats have these.
    diploids: NDArray[np.int32] | None = None  # records x groups x copies of slot 1's allele
    readings: NDArray[np.uint16] | None = None  # records x `Layout.columns`; see readings.hpp
    has_readings: Flags | None = None
    members: tuple[int, ...] = ()  # the columns of `readings` in each group
    # And these come with calls that are made again.
    written: NDArray[np.int32] | None = None  # the counts as a filter would have seen them
    support: NDArray[np.int32] | None = None  # records x groups x 2: the most for each allele

    @classmethod
    def of(
        cls, chromosomes: Sequence[str] | Names, positions: Sequence[int] | Integers, **fields: Any
    ) -> "Sites":
        """With defaults for what a format does not record."""
        count = len(positions)
        defaults: dict[str, Any] = {
            "names": np.full(count, ".", dtype=object),
            "fates": np.full(count, Fate.KEPT, dtype=np.uint8),
            "ancestral": np.zeros(count, dtype=np.uint8),
            "filtered": np.zeros(count, dtype=bool),
            "half_calls": np.zeros(count, dtype=np.int32),
            "offsets": np.zeros(count, dtype=np.int64),
            "spans": np.ones(count, dtype=np.int64),
        }
        return cls(
            np.asarray(chromosomes, dtype=object),
            np.asarray(positions, dtype=np.int64),
            **(defaults | fields),
        )

    def __len__(self) -> int:
        return len(self.positions)

    def _arrays(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def __getitem__(self, rows: slice | Integers) -> "Sites":
        return dataclasses.replace(self, **{k: v[rows] for k, v in self._arrays().items()})

    def after(self, earlier: "Sites") -> "Sites":
        """These records, with `earlier` put in front."""
        before = earlier._arrays()
        joined: Any = {k: np.concatenate([before[k], v]) for k, v in self._arrays().items()}
        return dataclasses.replace(self, **joined)


@dataclass(frozen=True)
class Layout:
    """How to count a source's samples."""

    groups: Integers  # for each sample; -1 to skip it
    haploid: Flags  # for each sample: a call counts once
    group_count: int
    keep_half_calls: bool = True
    keep_filtered: bool = False
    names: bool = False  # whether the records' names are wanted
    readings: bool = False  # whether each call's reads are wanted, if the format has them
    brief: bool = False  # only the first records may be, so chunks are small

    @property
    def columns(self) -> Integers:
        """The samples that are counted, by group."""
        order = np.argsort(self.groups, kind="stable")
        return order[self.groups[order] >= 0]

    @property
    def members(self) -> tuple[int, ...]:
        """How many samples each group has."""
        return tuple(np.bincount(self.groups[self.columns], minlength=self.group_count).tolist())

    def sum_by_group(self, values: NDArray[Any]) -> NDArray[np.int32]:
        """Sum `values`, whose second axis follows `columns`, over each group."""
        present, starts = np.unique(self.groups[self.columns], return_index=True)
        sums = np.zeros((len(values), self.group_count, *values.shape[2:]), dtype=np.int32)
        sums[:, present] = np.add.reduceat(values, starts, axis=1, dtype=np.int32)
        return sums

    def counter(self, samples: Sequence[str]) -> "CallCounter":
        from driftfit._data import CallCounter

        columns = zip(samples, self.groups.tolist(), self.haploid.tolist(), strict=True)
        return CallCounter(list(columns), self.group_count)

    def chunk_records(self, width: int = 0) -> int:
        """How many records to hold at a time, if each takes `width` bytes to decode."""
        size = _CHUNK_BYTES // (_BRIEF_CHUNKS if self.brief else 1)
        return max(1, size // max(width, 16 * self.group_count, 256))


class Source:
    """A file of genotypes or allele counts. It can be read more than once."""

    path: PathLike
    samples: list[str]
    popmap: Popmap | None = None  # the file's own populations
    takes_popmap = True
    numbered = False  # the samples' names only count them, so a popmap may list them in order
    individuals = True  # each sample is an individual, which might be pseudo-haploid
    distinct_sites = False  # records at one position are still different sites
    exact_positions = False  # none is a placeholder
    has_reference = True  # the allele in slot 0 is not just the first one met
    ascertained = False  # the format is mostly used for SNP arrays
    sequence_length: float | None = None
    variants_only = False  # a file may leave out the sites at which its samples have only REF
    keeps_reference = False  # slot 0 is surely the genome's allele, and not the major one
    contigs: Mapping[str, int] = MappingProxyType({})  # that a header declares; 0 for no length
    may_have_readings = False
    most_support: int | None = None  # in bits; greater odds than this are written as certainty
    parts: Sequence["Source"] = ()  # its files, if calls are filled in where they have none
    batches: Sequence[Flags] = ()  # the samples of each file, if it is made of several

    def __init__(self, path: PathLike) -> None:
        raise NotImplementedError

    def read(self, layout: Layout) -> Iterator[Sites]:
        raise NotImplementedError


def with_calls(snps: Sites, counter: "CallCounter", *matrix: NDArray[Any]) -> Sites:
    """`matrix` is the arguments of `count_matrix`."""
    counts, diploids = counter.count_matrix(*matrix)
    return dataclasses.replace(
        snps,
        counts=counts.reshape(len(snps), -1, 2),
        diploids=diploids.reshape(len(snps), -1, 3),
        sizes=tuple(counter.group_sizes()),
    )


def check_samples(path: PathLike, samples: list[str]) -> None:
    if not samples:
        raise InputError(f"{path}: has no samples, and so no genotypes to count")
    name, count = Counter(samples).most_common(1)[0]
    if count > 1:
        raise InputError(f"{path}: names the sample {name} {count} times")


def runs(chromosomes: Names) -> tuple[list[str], Integers]:
    """The name and length of each stretch of records on one chromosome."""
    names = chromosomes.tolist()
    if names and names[0] is names[-1] and names.count(names[0]) == len(names):  # fast, and usual
        return names[:1], np.array([len(names)])
    starts = np.flatnonzero(np.append(len(chromosomes) > 0, chromosomes[1:] != chromosomes[:-1]))
    return chromosomes[starts].tolist(), np.diff(starts, append=len(chromosomes))


def allele_letters(pairs: Sequence[tuple[str, str]]) -> tuple[Letters, NDArray[np.uint8]]:
    """The slots and the fate of records that name two alleles, either of which may be unknown."""
    codes = {pair: code for code, pair in enumerate(set(pairs))}
    table = np.array([_letters_and_fate(*pair) for pair in codes], dtype=np.uint8)
    rows = table[np.fromiter(map(codes.__getitem__, pairs), np.intp, len(pairs))]
    return rows[:, :2], rows[:, 2]


def _letters_and_fate(first: str, second: str) -> tuple[int, int, Fate]:
    first, second = first.upper(), second.upper()
    if not all(len(a) == 1 and a.isascii() and a not in "ID-*" for a in (first, second)):
        return 0, 0, Fate.NOT_SNP
    return ord(first), ord("?" if first == second else second), Fate.KEPT
