"""Telling formats apart by their content."""

import os
import re
from enum import Enum
from pathlib import Path

from driftfit.data.formats import fastsimcoal, fs
from driftfit.data.genotypes import matrices, pools, trees, vcf
from driftfit.data.genotypes.sites import Source
from driftfit.data.text import open_binary
from driftfit.errors import InputError
from driftfit.files import PathLike

_BYTES_SEARCHED = 1 << 16
_MOST_DENSE_AXES = 16
_NUMBERS = re.compile(r"(?:[-+]?(?:[\d.]+(?:e[-+]?\d+)?|nan|inf)\s+){2}", re.IGNORECASE)
# Populations stand between the alleles, which tells it from other tables with these columns.
_SNP_DATA_HEADER = re.compile(r"^(?!.*allele1\W+allele2).*\ballele2\b", re.IGNORECASE)
_COMPANIONS = (".bim", ".fam", ".map", ".snp", ".ind", ".pedsnp", ".pedind")


class Format(Enum):
    FS = ".fs"
    TABLE = "table"
    FASTSIMCOAL = ".obs"
    ANGSD = "realSFS"
    MOMI = "momi2"
    NATIVE = "driftfit"
    VCF = "VCF"
    BCF = "BCF"
    PLINK = "PLINK"
    EIGENSTRAT = "EIGENSTRAT"
    TREES = "tree sequence"
    SYNC = "sync"
    SNP_DATA = "dadi SNP data"


SOURCES: dict[Format, type[Source]] = {
    Format.VCF: vcf.Vcf,
    Format.BCF: vcf.Bcf,
    Format.PLINK: matrices.Plink,
    Format.EIGENSTRAT: matrices.Eigenstrat,
    Format.TREES: trees.Trees,
    Format.SYNC: pools.Sync,
    Format.SNP_DATA: pools.SnpData,
}

_MAGIC = {
    b"BCF\x02": Format.BCF,
    b"\x89KAS": Format.TREES,
    matrices.PLINK_MAGIC: Format.PLINK,
    b"GENO ": Format.EIGENSTRAT,
    b"TGENO ": Format.EIGENSTRAT,
}


def detect(path: PathLike) -> tuple[PathLike, Format]:
    """The file and its format. `path` may be the prefix of a PLINK or EIGENSTRAT set."""
    if not os.path.exists(path):
        suffixes = (*matrices.PLINK_SUFFIXES, *matrices.EIGENSTRAT_SUFFIXES)
        path = next(filter(os.path.exists, (os.fspath(path) + end for end in suffixes)), path)
    elif not os.path.isfile(path):
        raise InputError(f"{path}: is a folder or a pipe, and must be a regular file")
    with open_binary(path) as stream:
        start = stream.read(_BYTES_SEARCHED)
    for magic, kind in _MAGIC.items():
        if start.startswith(magic):
            return path, kind
    suffix = Path(os.fspath(path).removesuffix(".gz")).suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{path}: is a spreadsheet; save it as CSV")
    if suffix in (".yaml", ".yml"):
        raise InputError(
            f"{path}: is YAML, not data; a model comes before the data, and a parameter file "
            "goes with --params"
        )
    if start.startswith(b"PK\x03\x04"):  # tszip's files are zip archives too
        return path, Format.NATIVE if b".npy" in start[:100] else Format.TREES
    if suffix in _COMPANIONS:
        raise InputError(f"{path}: lists SNPs or samples; pass the .bed, .ped or .geno beside it")
    if suffix == ".bed":
        raise InputError(f"{path}: is not PLINK's .bed; a BED of regions goes with --callable")
    if suffix == ".ped":
        return path, Format.PLINK
    if suffix in matrices.EIGENSTRAT_SUFFIXES:
        return path, Format.EIGENSTRAT
    return path, _text_format(start.decode("utf-8-sig", errors="replace"))


def _text_format(text: str) -> Format:
    lines = [line for line in map(str.strip, text.splitlines()) if line]
    first = next((line for line in lines if not line.startswith("#")), "")
    if any(line.startswith(("##fileformat=VCF", "#CHROM\tPOS\tID")) for line in lines):
        return Format.VCF
    if first.startswith("{"):
        return Format.MOMI
    if fastsimcoal.FIRST_LINE.fullmatch(first):
        return Format.FASTSIMCOAL
    if pools.SYNC_ROW.match(first):
        return Format.SYNC
    if any(_SNP_DATA_HEADER.search(line) for line in lines if not line.startswith("#")):
        return Format.SNP_DATA
    if header := fs.HEADER.fullmatch(first):
        if header[2] or header[3].startswith('"'):
            return Format.FS
        if not header[3] and len(header[1].split()) <= _MOST_DENSE_AXES:
            return Format.FS
    return Format.ANGSD if _NUMBERS.match(first + " ") else Format.TABLE
