"""The chromosomes of the data: which are left out, and which are no autosomes by their names."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftfit.arrays import Integers
from driftfit.data.genotypes.sites import Fate, Sites, Source, runs
from driftfit.errors import InputError
from driftfit.wording import listed, suggestion

POSITION_BITS = 40

# A prefix, the name proper, and what marks an unplaced piece of it.
_PARTS = re.compile(
    r"(?:pseudo_?chr(?:omosome)?|omosome|om|super|scaffold|lg|group|linkage_?group)?[_.-]?"
    r"(.+?)(?:het|[_.-](?:.*_)?(?:random|unloc|alt|fix|unplaced|nonpar|par\d?)(?:_?\d+)?)?"
)
# The same between the words of an assembly's name, as in AgamP4_X or chrZ_RagTag.
_AMONG_WORDS = re.compile(
    r"(?:(?!contig|ctg)[a-z][a-z0-9]*[_.-])*(?:chr)?([xyzw]|ix|xi|mt(?:dna)?|mit|pt|api)"
    r"(?:[_.-](?:ragtag|hap\d|[mp]at(?:ernal)?|chr(?:omosome)?|v\d)|\.\d)?"
)
_SEX = re.compile(r"[xyzw]|xy|par[12]|x[lr]|sex_?chr(?:omosome)?")
_ORGANELLE = re.compile(
    r"[mc]|(?:mt|pt|cp)(?:_?dna|_?genome)?|pltd|mito?|api|(?:.*[_.-])?"
    r"(?:mitochondri(?:on|a|al)|chloroplast|plastid|plastome|apicoplast|mitogenome)(?:[_.-].*)?"
)
_ACCESSIONS = {
    accession: name
    for name, accessions in {
        # Human, mouse, fly, worm, cattle, dog, pig, horse, chicken, zebrafish, yeast, Arabidopsis.
        "x": "nc_000023 cm000685 nc_060947 nc_000086 nc_004354 nc_003284 nc_037357 nc_006621 "
        "nc_010461 nc_009175",
        "y": "nc_000024 cm000686 nc_060948 nc_000087 nc_024512 nc_010462",
        "z": "nc_006127",
        "w": "nc_006126",
        "mt": "nc_012920 nc_001807 j01415 nc_005089 nc_024511 nc_001328 nc_006853 nc_002008 "
        "nc_000845 nc_001640 nc_002333 nc_001224 nc_037304 nc_001284",
        "pt": "nc_000932",
    }.items()
    for accession in accessions.split()
}
_HUMAN_CODES = {"23": "x", "24": "y", "25": "xy", "26": "mt", "90": "mt", "91": "xy"}
_REAL_CHROMOSOME = 10_000_000  # base pairs
_LONGER_THAN_AN_AUTOSOME = 2  # times those before it, as autosomes are numbered by their length


def chromosome_key(name: str) -> str:
    """`chr1` and `1` are one chromosome."""
    return name.lower().removeprefix("chr")


def _stem(key: str) -> str:
    parts = _AMONG_WORDS.fullmatch(key) or _PARTS.fullmatch(key)
    return _ACCESSIONS.get(key.partition(".")[0]) or (parts[1] if parts else key)


class Located(NamedTuple):
    """For each record."""

    coordinates: Integers  # on a line along which the chromosomes lie; -1 with no position
    fates: NDArray[np.uint8]  # KEPT, unless its chromosome is left out


class Chromosomes:
    """Each is judged when it is first met, from the header and from those before it."""

    def __init__(self, sources: Sequence[Source], excluded: Sequence[str]) -> None:
        self._by_code = sources[0].ascertained  # PLINK and EIGENSTRAT number them as in humans
        self._excluded = {chromosome_key(name): name for name in excluded}
        self._declared = {
            chromosome_key(name): length for s in sources for name, length in s.contigs.items()
        }
        self._stems = set(map(_stem, self._declared))
        self._met: dict[str, tuple[str, int, Fate]] = {}  # by name: its key, number and fate
        self._numbers: dict[str, int] = {}
        self.names: dict[str, str] = {}  # by key, like the rest
        self.extents: dict[str, int] = {}  # the last position met
        # Those to leave out as no autosomes; None to judge each by its name.
        self.unwanted: Collection[str] | None = ()
        self.left_out: set[str] = set()

    def locate(self, sites: Sites) -> Located:
        names, lengths = runs(sites.chromosomes)
        lasts = np.maximum.reduceat(sites.positions, np.cumsum(lengths) - lengths).tolist()
        numbers, fates = [], []
        for name, last in zip(names, lasts, strict=True):
            key, number, fate = self._met.get(name) or self._meet(name)
            self.extents[key] = max(self.extents.get(key, 0), last)
            numbers.append(number << POSITION_BITS)
            fates.append(fate)
        coordinates = np.repeat(numbers, lengths) + sites.positions
        coordinates[(sites.positions <= 0) | (sites.positions >> POSITION_BITS > 0)] = -1
        return Located(coordinates, np.repeat(np.array(fates, dtype=np.uint8), lengths))

    def is_left_out(self, key: str) -> bool:
        """Also for a chromosome that has no record."""
        if key in self.names or key in self._excluded:
            return key in self.left_out or key in self._excluded
        return bool(self.unwanted is None or self.unwanted) and self._kind(key) is not None

    def non_autosomes(self) -> set[str]:
        """Of those that were met and not excluded, by all that is known now."""
        return {key for key in self.names if key not in self._excluded and self._kind(key)}

    def has_autosomes(self) -> bool:
        return bool(self.names.keys() - self._excluded.keys() - self.non_autosomes())

    def may_be_x(self) -> bool:
        """Whether 23 is the last of a human's numbers, with nothing to show what it is."""
        return (
            {"22", "23"} <= self.names.keys() - self._excluded.keys() - self.non_autosomes()
            and not {"x", "z", "27"} & self._stems
            and self._length("22") < _REAL_CHROMOSOME
        )

    def listed(self, keys: Collection[str]) -> str:
        return listed((name for key, name in self.names.items() if key in keys), 5)

    def check_excluded(self, origin: str, also_known: Collection[str]) -> None:
        """Refuse a name that matches nothing.

        A stock list like X,Y,MT may name some that the data lack, if it misses none that they have.
        """
        known = {*self.names, *self._declared, *also_known}
        unmatched, missed = self._excluded.keys() - known, self.non_autosomes()
        stock = len(unmatched) < len(self._excluded) and not missed
        for key, name in self._excluded.items():
            if key in unmatched and not (stock and self._kind(key)):
                same = [other for other in missed if self._kind(other) == self._kind(key)]
                hint = f" ({name} is {self.listed(same)} here)" if same else ""
                raise InputError(
                    f"{origin}: has no chromosome {name} to exclude"
                    f"{hint or suggestion(name, self.names.values())}; "
                    f"it has {listed(self.names.values())}"
                )

    def _meet(self, name: str) -> tuple[str, int, Fate]:
        key = chromosome_key(name)
        if key not in self.names:
            self.names[key] = name
            self._stems.add(_stem(key))
            unwanted = self._kind(key) if self.unwanted is None else key in self.unwanted
            if unwanted and key not in self._excluded:
                self.left_out.add(key)
        fate = Fate.NOT_AUTOSOME if key in self.left_out else Fate.KEPT
        fate = Fate.OUTSIDE if key in self._excluded else fate
        self._met[name] = key, self._numbers.setdefault(key, len(self._numbers)), fate
        return self._met[name]

    def _kind(self, key: str) -> str | None:
        """The usual name of a sex chromosome or an organelle."""
        stem = _stem(key)
        if stem in _HUMAN_CODES:
            return _HUMAN_CODES[stem] if stem == key and self._has_human_codes() else None
        if not (_SEX.fullmatch(stem) or _ORGANELLE.fullmatch(stem)):
            return None
        if stem in ("x", "xl") and {"ix", "xi"} & self._stems:  # Roman numerals
            return None
        if len(stem) == 1 and {"a", "b", chr(ord(stem) - (1 if stem < "w" else 4))} <= self._stems:
            return None  # letters in their order
        return "mt" if stem in ("m", "mit") or "mito" in stem else stem.removesuffix("dna")

    def _has_human_codes(self) -> bool:
        if {"27", "28", "29", "x", "z"} & self._stems:
            return False
        shortest = max(self._length("21"), self._length("22"))
        if shortest >= _REAL_CHROMOSOME and self._length("23"):
            return self._length("23") > _LONGER_THAN_AN_AUTOSOME * shortest
        return self._by_code

    def _length(self, key: str) -> int:
        return self._declared.get(key) or self.extents.get(key, 0)
