"""The options of every command that reads data."""

import argparse
import dataclasses
import re
import warnings
from collections.abc import Sequence
from typing import Any

import driftfit
from driftfit.cli.parsing import list_of, number_or, pairs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """For commands that read a spectrum, from any format."""
    group = parser.add_argument_group("reading the data")
    add = group.add_argument
    add("--popmap", metavar="FILE", help="sample and population; optionally ploidy and years_ago")
    add(
        "--populations",
        type=list_of(str),
        metavar="A,B",
        help="the axes to keep, in order; or names for a file that has none",
    )
    add(
        "--rename",
        type=_renaming,
        metavar="OLD=NEW,...",
        help="give populations the names of the model's demes; other options use the old names",
    )
    add(
        "--project",
        type=lambda text: text if text == "auto" else _sizes(text),
        metavar="A=N,B=N",
        help="subsample to these numbers of chromosomes, or 'auto' to keep the most SNPs "
        "(default: each site keeps its own sample sizes)",
    )
    add("--fold", action="store_true", help="count minor alleles")
    add(
        "--mask",
        action="append",
        metavar="RULE",
        help="cells to leave out: singletons, minor:K or derived:K (K copies or fewer)",
    )
    add(
        "--min-minor",
        metavar="auto|none|K|F%",
        help="the filter on rare alleles that the SNPs went through, which the model then meets "
        "too (default: found from the data)",
    )
    add(
        "--genotypes",
        choices=("auto", "calls", "reads"),
        help="believe the file's calls, or call again from AD, PL or GL and allow for the errors "
        "(default: the reads, if they are few)",
    )
    add(
        "--ascertained-in",
        type=list_of(str),
        metavar="A,B",
        help="the SNPs were found in these populations only, as on an array",
    )
    add(
        "--keep-non-autosomes",
        action="store_true",
        help="keep sex chromosomes and organelles, which their names otherwise leave out",
    )
    add(
        "--sequence-length",
        type=number_or("total"),
        metavar="L",
        help="sites surveyed, before any is dropped or projected away; "
        "or 'total', the sum of a spectrum's cells",
    )
    add("--sizes", type=_sizes, metavar="A=N,B=N", help="the chromosomes in realSFS output")
    add(
        "--rows",
        type=_rows,
        metavar="sum|K",
        help="for a file of several spectra: add them up, or take the Kth",
    )
    add(
        "--block-size",
        type=_whole,
        metavar="BP",
        help="for errors (default: gives 25 to 200 blocks)",
    )
    add_site_arguments(parser)


def add_site_arguments(parser: argparse.ArgumentParser) -> None:
    """For commands that read genotypes. `site_options` collects them."""
    add = parser.add_argument_group("choosing sites from genotypes").add_argument
    add(
        "--polarize",
        choices=("auto", "aa", "ref", "none"),
        help="the ancestral allele: the file's (aa), REF, or none",
    )
    add("--ancestral-fasta", metavar="FILE", help="take ancestral alleles from this sequence")
    add("--outgroup", metavar="POP", help="take ancestral alleles from this population")
    add(
        "--low-confidence",
        choices=("keep", "drop"),
        help="sites whose ancestral allele is in lower case (default: keep)",
    )
    add("--half-calls", choices=("keep", "drop"), help="the allele in ./1 (default: keep)")
    add("--keep-filtered", action="store_true", help="keep records and calls that fail FILTER, FT")
    add(
        "--absent-calls",
        choices=("auto", "reference", "missing"),
        help="what it means that a file, or a batch merged into one, has no call at a site",
    )
    add("--transversions", action="store_true", help="drop transitions")
    add(
        "--min-called",
        type=lambda text: int(text) if text.isdecimal() else _sizes(text),
        metavar="N|A=N,B=N",
        help="chromosomes that a site needs in each population",
    )
    add("--callable", dest="callable_bed", metavar="BED", help="the regions that were surveyed")
    add(
        "--no-hashcheck",
        action="store_true",
        help="for a packed .geno whose samples or SNPs were renamed, but not moved",
    )
    add("--exclude-chromosomes", type=list_of(str), metavar="X,Y", help="leave these out")


def site_options(args: argparse.Namespace) -> dict[str, Any]:
    """Keyword arguments for `stream_counts`."""
    from driftfit.data.options import SiteOptions

    return _given(args, SiteOptions)


def load(args: argparse.Namespace, paths: Sequence[str], **overrides: Any) -> "driftfit.Spectrum":
    from driftfit.data.masks import parse_rule
    from driftfit.data.options import ReadOptions

    for rule in args.mask or ():  # now, and not after a long read
        parse_rule(rule)
    return driftfit.read_data(paths, **({"progress": True} | _given(args, ReadOptions) | overrides))


def warn_if_filtered(spectrum: "driftfit.Spectrum") -> None:
    """A cut on allele frequency is common, and a fit would take it for history."""
    cells, counts, masked = spectrum.observations()
    derived = cells.derived.sum(axis=1)
    singletons, doubletons = counts[derived == 1].sum(), counts[derived == 2].sum()
    plenty = counts.sum() >= 1000 and sum(spectrum.sizes) >= 10
    expected = len(masked.derived) or spectrum.genotyping.matters
    if plenty and not expected and singletons <= doubletons / 2:
        warnings.warn(
            f"there are {singletons:,.0f} singletons to {doubletons:,.0f} doubletons; if rare "
            "alleles were filtered out, mask them too: --mask singletons, or --min-minor K",
            stacklevel=1,
        )


def _given(args: argparse.Namespace, options: type[Any]) -> dict[str, Any]:
    values = {field.name: getattr(args, field.name, None) for field in dataclasses.fields(options)}
    return {name: value for name, value in values.items() if value is not None}


def _renaming(text: str) -> dict[str, str]:
    return pairs(text, ".+", "expected pairs like YRI=AFR,CEU=EUR, not {text!r}")


def _sizes(text: str) -> dict[str, int] | list[int]:
    if all(item.isdecimal() for item in list_of(str)(text)):
        return list_of(int)(text)
    sizes = pairs(text, r"\d{1,9}", "expected sizes like YRI=20,CEU=20, not {text!r}", "=:")
    return {name: int(size) for name, size in sizes.items()}


def _whole(text: str) -> int:
    """Also in the form 1e6."""
    if not re.fullmatch(r"\d{1,12}(\.\d+)?([eE]\+?0?\d)?", text) or not float(text).is_integer():
        raise argparse.ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(float(text))


def _rows(text: str) -> int | str:
    return text if text == "sum" else _whole(text)
