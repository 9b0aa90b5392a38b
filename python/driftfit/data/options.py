"""The options that every reader shares."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Literal

from driftfit.data.floors import Floor
from driftfit.data.popmap import PopmapLike
from driftfit.errors import InputError
from driftfit.files import PathLike

Sizes = Mapping[str, int] | Sequence[int]  # chromosomes, by name or in the order of the axes


@dataclass(frozen=True, kw_only=True)
class SiteOptions:
    """Which sites of a genotype file to keep, and which allele to count."""

    popmap: PopmapLike | None = None
    # "auto" uses the file's ancestral alleles if most SNPs have one, and else none.
    polarize: Literal["auto", "aa", "ref", "none"] = "auto"
    ancestral_fasta: PathLike | None = None
    outgroup: str | None = None  # a population of the popmap
    low_confidence: Literal["keep", "drop"] = "keep"  # ancestral alleles in lower case
    half_calls: Literal["keep", "drop"] = "keep"  # the one allele of a call like ./1
    keep_filtered: bool = False
    transversions: bool = False
    min_called: Sizes | int = 0  # chromosomes that a site needs in each population
    callable_bed: PathLike | None = None
    exclude_chromosomes: Sequence[str] = ()
    absent_calls: Literal["auto", "reference", "missing"] = "auto"  # see `genotypes.batches`
    no_hashcheck: bool = False  # for a packed .geno whose samples or SNPs were renamed
    block_size: int | None = None  # base pairs; by default see `blocks.Tally`

    def __post_init__(self) -> None:
        for name, choices in (
            ("polarize", ("auto", "aa", "ref", "none")),
            ("low_confidence", ("keep", "drop")),
            ("half_calls", ("keep", "drop")),
            ("absent_calls", ("auto", "reference", "missing")),
        ):
            if getattr(self, name) not in choices:
                given = getattr(self, name)
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {given!r}")
        ways = [self.polarize != "auto", self.ancestral_fasta is not None, bool(self.outgroup)]
        if sum(ways) > 1:
            raise InputError("give only one of --polarize, --ancestral-fasta and --outgroup")
        if self.block_size is not None and self.block_size < 1:
            raise InputError(f"the block size must be at least 1, not {self.block_size}")


@dataclass(frozen=True, kw_only=True)
class ReadOptions(SiteOptions):
    """Everything that `read_data` takes."""

    populations: Sequence[str] | None = None  # selects and orders axes, or names unnamed ones
    rename: Mapping[str, str] | None = None  # applied last: see `Spectrum.rename`
    project: Sizes | Literal["auto"] | None = None
    fold: bool = False
    mask: Sequence[str] = ()  # rules: see `Spectrum.mask`
    # The filter on rare alleles that the SNPs went through: "auto", "none", 3 or "5%". By default
    # it is "auto", except for a stored spectrum that was examined already, or is of version 1.
    min_minor: str | int | None = None
    keep_non_autosomes: bool = False
    # "auto" calls genotypes again from AD, PL or GL if the depth is too low to believe the file's.
    genotypes: Literal["auto", "calls", "reads"] = "auto"
    ascertained_in: Sequence[str] = ()  # the populations in which the SNPs were found, if only some
    sequence_length: float | Literal["total"] | None = None  # "total": the sum of all cells
    sizes: Sizes | None = None  # for realSFS output, which does not say
    rows: int | Literal["sum"] | None = None  # for a file of several spectra: which one, from 1
    progress: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("populations", "mask", "exclude_chromosomes", "ascertained_in"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, (value,))
        length = self.sequence_length
        if length not in (None, "total") and (isinstance(length, str) or not 0 < length < math.inf):
            raise InputError(f"the sequence length must be a positive number, not {length}")
        if self.genotypes not in ("auto", "calls", "reads"):
            raise InputError(f"genotypes must be one of auto, calls, reads, not {self.genotypes!r}")
        if self.min_minor is not None and self.min_minor not in ("auto", "none"):
            Floor.parse(self.min_minor)
        if isinstance(self.project, str) and self.project != "auto":
            raise InputError(f"project must be sample sizes or 'auto', not {self.project!r}")

    def site_flags_given(self) -> list[str]:
        """The options that mean nothing for a ready-made spectrum, as a command line has them."""
        given = [f.name for f in fields(SiteOptions) if getattr(self, f.name) != f.default]
        given += ["keep_non_autosomes"] * self.keep_non_autosomes
        given += ["genotypes"] * (self.genotypes != "auto")
        return ["--" + name.removesuffix("_bed").replace("_", "-") for name in given]
