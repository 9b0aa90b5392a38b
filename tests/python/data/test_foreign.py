"""Formats that are known, and refused by name."""

import bz2
import gzip
import io
import zipfile

import pytest

from driftfit import Model, read_data
from driftfit.errors import InputError

TEMPLATE = "//demes\n1 samples to simulate :\n//sizes\nNNOW\n//sample sizes\n6\n"


def archive(*names):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as packed:
        for name in names:
            packed.writestr(name, "")
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.tpl", TEMPLATE, "fastsimcoal template"),
        ("x.PAR", TEMPLATE, "fastsimcoal parameter file"),
        ("x", TEMPLATE, "fastsimcoal model"),
        ("x", "// Priors\n[PARAMETERS]\n1 NNOW unif 10 1e5 output\n", "fastsimcoal estimation"),
        ("x", gzip.compress(b"BAM\x01"), "BAM"),
        ("x", b"CRAM\x03\x00", "CRAM"),
        ("x", "@HD\tVN:1.6\n", "SAM"),
        ("x", ">a\r\nACGT\r\n", "FASTA"),
        ("x", gzip.compress(b"@read\nACGT\n+\nIIII\n"), "FASTQ"),
        ("x", b"safv3\0\0\0", r"\.saf"),
        ("x.saf.gz", gzip.compress(bytes(40)), r"\.saf"),
        ("x.str", "1 1 2 2\n1 1 2 1\n", "Structure"),
        ("x.txt", "Title\nlocus1\nPOP\na1 , 0102\n", "Genepop"),
        ("x", '[Profile]\nTitle="x"\n', "Arlequin"),
        ("x", bytes(16) + b"bgen", "BGEN"),
        ("x", b"COREARRAYx0A", "GDS"),
        ("x", "ms 4 1 -t 2\n1 2 3\n\n//\nsegsites: 2\n", "output of ms"),
        ("x.tped", "1 r1 0 10 A A\n", "transposed text"),
        ("x", archive("[Content_Types].xml", "xl/workbook.xml"), "spreadsheet"),
        ("x", archive(".zgroup", "call_genotype/.zarray"), "Zarr"),
        ("x", archive("calls.vcf"), "zip archive"),
        ("x.vcf.bz2", bz2.compress(b"##fileformat=VCF"), "bzip2"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "binary",
)
def test_a_known_format_is_refused_by_name(name, content, message, save):
    with pytest.raises(InputError, match=f"{name}: is .*{message}.*does not read; "):
        read_data(save(name, content))


def test_a_zarr_folder(tmp_path):
    (tmp_path / ".zgroup").touch()
    with pytest.raises(InputError, match="is a Zarr store"):
        read_data(tmp_path)


def test_a_template_is_no_model(save):
    with pytest.raises(InputError, match=r"is a fastsimcoal template.*demes YAML"):
        Model(save("x.tpl", TEMPLATE))


def test_content_counts_before_the_name(save):
    assert read_data(save("x.par", "3 unfolded\n0 7 0\n")).segregating_sites == 7
