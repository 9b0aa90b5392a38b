"""Formats that driftfit knows and does not read. Each is refused by its name, with the way on."""

import os
import re
import zipfile
from pathlib import Path
from typing import NamedTuple

from driftfit.data.text import open_binary
from driftfit.errors import InputError
from driftfit.files import PathLike

_BYTES_SEARCHED = 4096


class Foreign(NamedTuple):
    name: str
    way_on: str
    suffixes: str = ""
    magic: bytes = b""  # a pattern for the start of a binary file
    opening: bytes = b""  # one for the start of a text file, in any case

    def error(self, path: PathLike) -> InputError:
        return InputError(f"{path}: is {self.name}, which driftfit does not read; {self.way_on}")


_CALL = "call genotypes first, as with bcftools, and pass the VCF"
_DEMES = "write the model as demes YAML, or choose a ready-made one; .obs files are read as data"
_EXPORT = "export the genotypes as VCF"
_SPIDER = "convert it to VCF, as with PGDSpider"
_UNPACK = "unpack it, or compress it with gzip"

_SPREADSHEET = Foreign(
    "a spreadsheet (Excel or OpenDocument)",
    "save it as CSV",
    ".xlsx .xlsm .xlsb .xls .ods .numbers",
    rb"\xd0\xcf\x11\xe0",
)
_ZARR = Foreign("a Zarr store", f"{_EXPORT}, as with vcztools view", ".zarr .vcz")
_ZIP = Foreign("a zip archive", _UNPACK)
_FORMATS = (
    _SPREADSHEET,
    _ZARR,
    Foreign("a fastsimcoal template (.tpl)", _DEMES, ".tpl"),
    Foreign("a fastsimcoal parameter file (.par)", _DEMES, ".par"),
    Foreign(
        "a fastsimcoal model (.tpl or .par)", _DEMES, opening=rb"//.*\n\s*\d+ samples to simulate"
    ),
    Foreign(
        "a fastsimcoal estimation file (.est)",
        "write the model as demes YAML, and its bounds in a parameter file for --params",
        ".est",
        opening=rb"(//.*\s+)*\[PARAMETERS\]",
    ),
    Foreign("a BAM file of reads", _CALL, ".bam", rb"BAM\x01"),
    Foreign("a CRAM file of reads", _CALL, ".cram", rb"CRAM[\x01-\x04]"),
    Foreign("a SAM file of reads", _CALL, ".sam", opening=rb"@(HD|SQ|RG|PG)\t"),
    Foreign("a FASTQ file of reads", f"map them, {_CALL}", ".fastq .fq", opening=rb"@.*\n.*\n\+"),
    Foreign("a pileup", _CALL, ".pileup .mpileup"),
    Foreign(
        "a FASTA file",
        "turn an alignment into VCF, as with snp-sites -v; "
        "an ancestral sequence goes with --ancestral-fasta",
        ".fasta .fa .fna .fas",
        opening=rb">.*\n[ACGTUNRYKMSWBDHV.?-]+\s*$",
    ),
    Foreign("a NEXUS alignment", _SPIDER, ".nex .nexus", opening=rb"#NEXUS"),
    Foreign("a PHYLIP alignment", _SPIDER, ".phy .phylip"),
    Foreign(
        "ANGSD's site allele frequencies (.saf)",
        "estimate the spectrum with realSFS or winsfs, and pass that",
        ".saf .saf.idx .saf.pos .saf.shuf",
        rb"safv\d\0|safvshuf",
    ),
    Foreign(
        "ANGSD's allele frequencies (.mafs)",
        "estimate the spectrum with -doSaf and realSFS, and pass that",
        ".mafs",
        opening=rb"chromo\tposition\tmajor\tminor\t.*\tnInd\s*$",
    ),
    Foreign("a Structure file", _SPIDER, ".str .stru .ustr .structure .strct_in"),
    Foreign(
        "a Genepop file", _SPIDER, ".genepop", opening=rb"(?s:.*)\npop\s*\n[^,\n]*,\s*\d{4,6}\s"
    ),
    Foreign("a Genepop or Oxford .gen file", f"{_SPIDER} or plink2 --gen", ".gen"),
    Foreign("an Arlequin project", _SPIDER, ".arp", opening=rb"(#.*\s+)*\[Profile\]"),
    Foreign("a BGEN file", "convert it with plink2 --bgen --make-pgen", ".bgen", rb".{16}bgen"),
    Foreign("a GDS file", f"{_EXPORT}, as with SeqArray's seqGDS2VCF", ".gds", rb"COREARRAY"),
    Foreign("an HDF5 file", _EXPORT, ".h5 .hdf5", rb"\x89HDF"),
    Foreign("a Hail table", f"{_EXPORT}, with hail.export_vcf", ".mt .vds"),
    Foreign("an R object", _EXPORT, ".rds .rdata .rda", rb"RD[XA][23]\n|X\n\0\0\0[\x02\x03]"),
    Foreign("PLINK's transposed text", "convert it with plink --tfile --make-bed", ".tped .tfam"),
    Foreign(
        "PLINK's table of dosages",
        "pass the .bed or .pgen that it was made from",
        ".traw",
        opening=rb"FID\s+IID\s+PAT\s+MAT\s+SEX\s+PHENOTYPE\s",
    ),
    Foreign(
        "a HapMap table", "convert it to VCF, as with TASSEL", ".hmp .hmp.txt", opening=rb"rs#\s"
    ),
    Foreign("a file of haplotypes", "convert it with plink2 --haps --make-pgen", ".haps .hap"),
    Foreign(
        "the output of ms",
        "save the simulation as a tree sequence or VCF",
        ".ms",
        opening=rb"(?s:.*)\n//.*\s+segsites:",
    ),
    Foreign("an index", "pass the file that it indexes", ".tbi .csi .bai", rb"(TBI|CSI|BAI)\x01"),
    Foreign("compressed with bzip2", _UNPACK, magic=rb"BZh\d1AY&SY"),
    Foreign("compressed with xz", _UNPACK, magic=rb"\xfd7zXZ"),
    Foreign("compressed with Zstandard", _UNPACK, magic=rb"\x28\xb5\x2f\xfd"),
    Foreign("a tar archive", "unpack it", magic=rb".{257}ustar[\0 ]"),
)


def refuse_binary(path: PathLike) -> None:
    """Refuse a file whose first bytes leave no doubt."""
    start = _start(path)
    for kind in _FORMATS:
        if kind.magic and re.match(kind.magic, start, re.DOTALL):
            raise kind.error(path)
    if start.startswith(b"PK\x03\x04") and (archive := _archive_kind(path)):
        raise archive.error(path)


def refuse(path: PathLike) -> None:
    """Also go by the name and by the first lines. For what is in no format of driftfit's."""
    refuse_binary(path)
    name = Path(path).name.lower().removesuffix(".gz")
    for kind in _FORMATS:
        if name.endswith(tuple(kind.suffixes.split())):
            raise kind.error(path)
    start = _start(path).removeprefix(b"\xef\xbb\xbf").lstrip()
    for kind in _FORMATS:
        if kind.opening and re.match(kind.opening, start, re.IGNORECASE | re.MULTILINE):
            raise kind.error(path)
    if any(Path(path, marker).exists() for marker in (".zgroup", "zarr.json")):
        raise _ZARR.error(path)


def _start(path: PathLike) -> bytes:
    if not os.path.isfile(path):  # a pipe can be read only once
        return b""
    with open_binary(path) as stream:
        return stream.read(_BYTES_SEARCHED)


def _archive_kind(path: PathLike) -> Foreign | None:
    """None for NumPy's and tszip's archives, and for a damaged one, which their readers explain."""
    try:
        with zipfile.ZipFile(path) as archive:
            parts = {part for name in archive.namelist() for part in name.split("/")}
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        return None
    if parts & {"xl", "mimetype"}:
        return _SPREADSHEET
    if parts & {"call_genotype", "calldata"}:
        return _ZARR
    ours = parts & {".zgroup", "zarr.json"} or any(".np" in part for part in parts)
    return None if ours else _ZIP
