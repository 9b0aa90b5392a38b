"""No text file is cut in the middle of a line without a word, and a whole last line is read."""

import warnings

import pytest

from bench._genotypes import Genotypes
from driftfit import read_data
from driftfit.errors import InputError

POPMAP = "s0 North\ns1 South\ns2 North\ns3 South\ns4 North\ns5 South\n"
SNP_DATA = "in out Allele1 A Allele2 A"
# The file that is cut, its text, and the options that read it.
TEXTS = {
    "x.fs": ('5 unfolded "A"\n0 310 150 100 0\n1 1 0 0 1\n', {}),
    "x.tsv": ("A:4\tcount\n1\t310\n2\t150\n3\t100\n", {}),
    "x_jointDAFpop1_0.obs": (
        "1 observation\n\td0_0\td0_1\nd1_0 90 31\nd1_1 25 12\nd1_2 11 10\n",
        {},
    ),
    "x_DSFS.obs": ("1 observation\n1 3\n900 31 25 12\n", {}),
    "x.sfs": ("9000.500000 31.250000 25.000000 12.125000\n", {"sizes": [3]}),
    "x.winsfs": ("#SHAPE=<4>\n9000 31 25 12\n", {}),
    "x.blueprint": ("nseq: 4\nwhether_folded: true\nSFS: 310 150\nL: 100000\n", {}),
    "x.treemix": ("A B\n15,1 3,11\n2,14 0,14\n2,14 1,13\n", {}),
    "x.snps": (f"{SNP_DATA}\n-A- -A- A 7 G 11\n-C- -C- C 4 T 14\n", {}),
    "x.labelled": (f"{SNP_DATA} Gene\n-A- -A- A 7 G 11 g\n-C- -C- C 4 T 14 h\n", {}),
}


def outcome(read):
    """What was read, and whether anything was said of truncation."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        spectrum = read()
    facts = spectrum.populations, spectrum.sizes, spectrum.sequence_length
    cells, counts, _ = spectrum.observations()
    warned = any("truncated" in str(warning.message) for warning in caught)
    return (facts, cells.derived.tolist(), counts.tolist()), warned


def check_every_cut(path, read, *, lines=None):
    """A cut at the end of a line leaves a file that may be whole, and so is not tried."""
    whole = path.read_bytes()
    expected, warned = outcome(read)
    assert not warned
    path.write_bytes(whole[:-1])
    assert outcome(read)[0] == expected
    start = len(b"".join(whole.splitlines(keepends=True)[:-lines])) if lines else 0
    for cut in range(start + 1, len(whole) - 1):
        if whole[cut - 1 : cut + 1].count(b"\n") == 0:
            path.write_bytes(whole[:cut])
            try:
                found, warned = outcome(read)
            except InputError:
                continue
            assert warned or found == expected, whole[:cut]


@pytest.mark.parametrize("name", TEXTS)
def test_spectra_and_counts(name, save):
    text, options = TEXTS[name]
    path = save(name, text)
    check_every_cut(path, lambda: read_data(path, **options))


@pytest.mark.parametrize(
    "text", [POPMAP, "sample,pop,years_ago\ns0,P,0\ns1,P,8050\ns2,P,8050\n"], ids=["plain", "dated"]
)
def test_popmaps(text, save, tmp_path):
    vcf, popmap = Genotypes.random(50, 6, 1).write_vcf(tmp_path / "x.vcf"), save("popmap", text)
    check_every_cut(popmap, lambda: read_data(vcf, popmap=popmap), lines=2)


@pytest.mark.parametrize(
    ("data", "suffix"),
    [
        *(("bed", suffix) for suffix in ("bim", "fam")),
        *(("ped", suffix) for suffix in ("ped", "map")),
        *(("pgen", suffix) for suffix in ("pvar", "psam")),
        *(("geno", suffix) for suffix in ("geno", "snp", "ind")),
    ],
)
def test_genotypes(data, suffix, tmp_path):
    genotypes = Genotypes.random(12, 8, 2)
    genotypes.dosages[-1, 0] = 1
    writer = {"pgen": genotypes.write_pgen, "geno": genotypes.write_eigenstrat}
    path = writer.get(data, genotypes.write_plink)(tmp_path / f"x.{data}")
    check_every_cut(path.with_suffix(f".{suffix}"), lambda: read_data(path), lines=2)


def test_a_fam_that_has_lost_a_line(tmp_path):
    path = Genotypes.random(40, 8, 2).write_plink(tmp_path / "x.bed")
    fam = path.with_suffix(".fam")
    fam.write_text("".join(fam.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(InputError, match="has genotypes for more than 7 samples"):
        read_data(path)


@pytest.mark.filterwarnings("error")
def test_nothing_is_said_where_a_line_is_plainly_whole(save, tmp_path):
    vcf = Genotypes.random(50, 6, 1).write_vcf(tmp_path / "x.vcf")
    assert read_data(vcf, popmap=save("popmap", POPMAP.strip())).sizes == (6, 6)
    for name in ("x.fs", "x.sfs"):
        text, options = TEXTS[name]
        read_data(save(name, text.strip()), **options)
