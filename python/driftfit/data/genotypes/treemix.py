"""TreeMix's counts: a header of populations, then a row of `count,count` for each SNP."""

import itertools
import re
import warnings
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from driftfit.arrays import Flags
from driftfit.data import truncation
from driftfit.data.canonical import MAX_CHROMOSOMES
from driftfit.data.genotypes.sites import Layout, Sites, Source, check_samples
from driftfit.data.popmap import Group, Member, Popmap
from driftfit.data.tables import holds_data, split_into
from driftfit.data.text import open_text, share_read
from driftfit.errors import InputError
from driftfit.files import PathLike
from driftfit.wording import listed

_PAIR = re.compile(r"\d{1,8} ?, ?\d{1,8}", re.ASCII)
_TO_BLANKS = str.maketrans('\t;|"', "    ")
_WITHOUT_DIGITS = str.maketrans("", "", "0123456789")
_CHUNK_CHARACTERS = 1 << 20
_LINES_SEARCHED = 10
# With each allele seen at this many SNPs, and never an odd number of times, calls are doubled.
_SNPS_THAT_SHOW_DOUBLING = 100


def _plain(text: str) -> str:
    """With blanks between the populations, whatever separated them."""
    return text.replace('","', " ").translate(_TO_BLANKS)


def pairs_in(line: str) -> int:
    """How many populations a row of counts has; 0 for any other line."""
    rest, count = _PAIR.subn("", _plain(line))
    return 0 if rest.strip() else count


def refuse_other_columns(path: PathLike) -> None:
    """If the first row with several pairs of counts has anything else."""
    with open_text(path) as stream:
        for number, line in enumerate(itertools.islice(stream, _LINES_SEARCHED), 1):
            fields = _plain(line).split()
            others = [field for field in fields if not _PAIR.fullmatch(field)]
            if holds_data(line) and len(fields) - len(others) > 1:
                if not others or pairs_in(line):
                    return
                raise InputError(
                    f"{path}, line {number}: has TreeMix's counts, but also {listed(others, 3)}; "
                    "each column must be a population's, like 5,1, or 0,0 for none: remove the rest"
                )


class TreeMix(Source):
    """Columns stand for samples, so a popmap may pool or date them. There are no positions."""

    individuals = False
    distinct_sites = True
    has_reference = False

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self._header_line, header, width = 0, "", 0
        with open_text(path) as stream:
            for number, line in enumerate(stream, 1):
                if _PAIR.match(_plain(line).lstrip()):
                    width = _plain(line).count(",")
                    break
                if holds_data(line):
                    self._header_line, header = number, line
        names = split_into(header, width) if width else None
        if names is None:
            refuse_other_columns(path)
            if not width:
                raise InputError(f"{path}: has no row of TreeMix's counts, like 5,1 3,1")
            raise InputError(
                f"{path}, line {number}: has counts for {width} populations, so the line above "
                "must name as many"
            )
        check_samples(path, names)
        self.samples = names
        self.popmap = Popmap(str(path), {name: Member(Group(name)) for name in names})

    def read(self, layout: Layout) -> Iterator[Sites]:
        columns = layout.columns
        doubled = self._doubled[columns]
        if doubled.any():
            names = listed(self.samples[column] for column in columns[doubled])
            warnings.warn(
                f"{self.path}: every count is even, so counted as pseudo-haploid: {names}",
                stacklevel=2,
            )
        for pairs, progress in self._chunks():
            counts = layout.sum_by_group(pairs[:, columns] >> doubled[:, None])
            yield Sites.of(
                np.full(len(counts), "0", dtype=object),
                np.zeros(len(counts), dtype=np.int64),
                alleles=np.tile(np.frombuffer(b"01", np.uint8), (len(counts), 1)),
                counts=counts,
                sizes=tuple((counts[:, :, 0] + counts[:, :, 1]).max(axis=0).tolist()),
                progress=progress,
            )

    @cached_property
    def _doubled(self) -> Flags:
        """The columns of haploid calls that were written as homozygotes."""
        even = np.ones(len(self.samples), dtype=bool)
        seen = np.zeros((len(self.samples), 2), dtype=np.int64)
        for pairs, _ in self._chunks():
            even &= ~np.any(np.bitwise_or.reduce(pairs) & 1, axis=1)
            if not even.any():
                break
            seen[even] += np.count_nonzero(pairs[:, even], axis=0)
        return np.asarray(even & (seen.min(axis=1) >= _SNPS_THAT_SHOW_DOUBLING))

    def _chunks(self) -> Iterator[tuple[NDArray[np.int32], float]]:
        """SNPs x populations x 2, and the share of the file that has been read."""
        first_line = self._header_line + 1
        with open_text(self.path) as stream:
            for _ in range(self._header_line):
                stream.readline()
            while lines := stream.readlines(_CHUNK_CHARACTERS):
                pairs = self._parse(lines)
                if pairs is None:
                    pairs = self._parse(self._checked_rows(lines, first_line))
                first_line += len(lines)
                if pairs is not None:
                    if holds_data(lines[-1]) and not lines[-1].endswith("\n"):
                        self._check_open_line(pairs, first_line - 1)
                    yield pairs, share_read(stream)

    def _parse(self, lines: list[str]) -> NDArray[np.int32] | None:
        """None unless there are lines, and each is a row of counts."""
        text, width = _plain("".join(lines)), len(self.samples)
        skeletons = set(text.translate(_WITHOUT_DIGITS).splitlines())
        if not lines or any(skeleton.split() != [","] * width for skeleton in skeletons):
            return None
        try:
            counts = np.loadtxt(text.replace(",", " ").splitlines(), np.int32, ndmin=2)
            pairs = counts.reshape(len(lines), width, 2)
        except ValueError:
            return None
        return pairs if pairs.max() <= MAX_CHROMOSOMES else None

    def _checked_rows(self, lines: list[str], first_line: int) -> list[str]:
        """The rows among `lines`. The first that cannot be read is refused."""
        rows = [(number, line) for number, line in enumerate(lines, first_line) if holds_data(line)]
        kept = [line for _, line in rows]
        if self._parse(kept) is None:
            for number, line in rows:
                if self._parse([line]) is None:
                    raise InputError(
                        f"{self.path}, line {number}: expected two counts like 5,1 for each of "
                        f"{len(self.samples)} populations, with 0,0 for none; "
                        f"it has {line.strip()[:80]!r}"
                    )
        return kept

    def _check_open_line(self, pairs: NDArray[np.int32], number: int) -> None:
        called = pairs[:, -1].sum(axis=1)
        # A count that has lost its last digit falls short by 9 or more.
        if len(called) > 2 and np.ptp(called[:-1]) == 0 and 0 < called[-1] <= called[0] - 9:
            raise truncation.truncated(self.path, number, "fewer calls than every row above it")
        truncation.warn_of_open_line(self.path, number)
