"""Telling formats apart by their content."""

import os
import re
from enum import Enum
from pathlib import Path

from driftfit.data import foreign
from driftfit.data.formats import angsd, fastsimcoal, fs, npy, stairway
from driftfit.data.genotypes import beagle, eigenstrat, pgen, plink, pools, treemix, trees, vcf
from driftfit.data.genotypes.sites import Source
from driftfit.data.text import open_binary
from driftfit.errors import InputError
from driftfit.files import PathLike

_BYTES_SEARCHED = 1 << 16
_MOST_DENSE_AXES = 16
_MOST_TITLE_LINES = 10
_NUMBERS = re.compile(r"(?:[-+]?(?:[\d.]+(?:e[-+]?\d+)?|nan|inf)\s+){2}", re.IGNORECASE)
# Populations stand between the alleles, which tells it from other tables with these columns.
_SNP_DATA_HEADER = re.compile(r"^(?!.*allele1\W+allele2).*\ballele2\b", re.IGNORECASE)
_COMPANIONS = (".bim", ".fam", ".map", ".snp", ".ind", ".pedsnp", ".pedind", ".pvar", ".psam")


class Format(Enum):
    FS = ".fs"
    TABLE = "table"
    FASTSIMCOAL = ".obs"
    ANGSD = "realSFS"
    NPY = ".npy"
    STAIRWAY = "Stairway Plot blueprint"
    MOMI = "momi2"
    NATIVE = "driftfit"
    VCF = "VCF"
    BCF = "BCF"
    PLINK = "PLINK"
    PGEN = "PLINK 2"
    EIGENSTRAT = "EIGENSTRAT"
    TREES = "tree sequence"
    SYNC = "sync"
    BEAGLE = "Beagle"
    SNP_DATA = "dadi SNP data"
    TREEMIX = "TreeMix"


SOURCES: dict[Format, type[Source]] = {
    Format.VCF: vcf.Vcf,
    Format.BCF: vcf.Bcf,
    Format.PLINK: plink.Plink,
    Format.PGEN: pgen.Pgen,
    Format.EIGENSTRAT: eigenstrat.Eigenstrat,
    Format.TREES: trees.Trees,
    Format.SYNC: pools.Sync,
    Format.BEAGLE: beagle.Beagle,
    Format.SNP_DATA: pools.SnpData,
    Format.TREEMIX: treemix.TreeMix,
}

_MAGIC = {
    b"BCF\x02": Format.BCF,
    b"\x89KAS": Format.TREES,
    npy.MAGIC: Format.NPY,
    **dict.fromkeys(pgen.MAGICS, Format.PGEN),
    plink.MAGIC: Format.PLINK,
    b"GENO ": Format.EIGENSTRAT,
    b"TGENO ": Format.EIGENSTRAT,
}
# For a file whose content is too little or too damaged to tell.
_SUFFIXES = {".blueprint": Format.STAIRWAY, ".treemix": Format.TREEMIX, ".npy": Format.NPY}


def detect(path: PathLike) -> tuple[PathLike, Format]:
    """The file and its format. `path` may be the prefix of a PLINK or EIGENSTRAT set."""
    if not os.path.exists(path):
        suffixes = (*plink.SUFFIXES, pgen.SUFFIX, *eigenstrat.SUFFIXES)
        path = next(filter(os.path.exists, (os.fspath(path) + end for end in suffixes)), path)
    elif not os.path.isfile(path):
        foreign.refuse(path)
        raise InputError(f"{path}: is a folder or a pipe, and must be a regular file")
    with open_binary(path) as stream:
        start = stream.read(_BYTES_SEARCHED)
    suffix = Path(os.fspath(path).removesuffix(".gz")).suffix.lower()
    if suffix == pgen.SUFFIX:
        return path, Format.PGEN
    for magic, kind in _MAGIC.items():
        if start.startswith(magic):
            return path, kind
    foreign.refuse_binary(path)
    if suffix in (".yaml", ".yml"):
        raise InputError(
            f"{path}: is YAML, not data; a model comes before the data, and a parameter file "
            "goes with --params"
        )
    if start.startswith(b"PK\x03\x04"):  # tszip's files are zip archives too
        return path, Format.NATIVE if b".npy" in start[:100] else Format.TREES
    if suffix in _COMPANIONS:
        raise InputError(
            f"{path}: lists SNPs or samples; pass the .bed, .ped, .pgen or .geno beside it"
        )
    if suffix == ".bed":
        raise InputError(f"{path}: is not PLINK's .bed; a BED of regions goes with --callable")
    if suffix == ".ped":
        return path, Format.PLINK
    if suffix in eigenstrat.SUFFIXES:
        return path, Format.EIGENSTRAT
    text = start.decode("utf-8-sig", errors="replace")
    lines = [line for line in map(str.strip, text.splitlines()) if line]
    if marked := _marked_format(lines) or _SUFFIXES.get(suffix):
        return path, marked
    foreign.refuse(path)
    return path, _plain_format(lines)


def _marked_format(lines: list[str]) -> Format | None:
    """The text formats that have a header or a kind of row of their own."""
    rows = [line for line in lines if not line.startswith("#")]
    first = rows[0] if rows else ""
    if any(line.startswith(("##fileformat=VCF", "#CHROM\tPOS\tID")) for line in lines):
        return Format.VCF
    if first.startswith("{"):
        return Format.MOMI
    if fastsimcoal.FIRST_LINE.fullmatch(first):
        return Format.FASTSIMCOAL
    if beagle.HEADER.match(first) or beagle.label_columns(first) is not None:
        return Format.BEAGLE
    if pools.SYNC_ROW.match(first):
        return Format.SYNC
    if any(map(_SNP_DATA_HEADER.search, rows)):
        return Format.SNP_DATA
    if (header := fs.HEADER.fullmatch(first)) and (header[2] or header[3].startswith('"')):
        return Format.FS
    if any(map(angsd.SHAPE_HEADER.match, lines)):
        return Format.ANGSD
    if any(map(stairway.OWN_KEY.match, rows)):
        return Format.STAIRWAY
    if any(treemix.pairs_in(row) > 1 for row in rows[:_MOST_TITLE_LINES]):
        return Format.TREEMIX
    return None


def _plain_format(lines: list[str]) -> Format:
    rows = [line for line in lines if not line.startswith("#")] + [""]
    header = fs.HEADER.fullmatch(rows[0])
    if header and not header[3] and len(header[1].split()) <= _MOST_DENSE_AXES:
        return Format.FS
    return Format.ANGSD if _NUMBERS.match(" ".join(rows[:2]) + " ") else Format.TABLE
