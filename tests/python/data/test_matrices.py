"""What is particular to PLINK and EIGENSTRAT: the order of alleles, hashes, and short forms."""

import dataclasses

import numpy as np
import pgenlib
import pytest

from bench._genotypes import Genotypes
from driftfit import read_data
from driftfit.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*chosen for an array")

POPMAP = {"d": "A", "b": "A", "c": "B", "a": "B"}
CELLS = {(4, 0, 4, 4): 1, (3, 0, 4, 4): 1, (4, 1, 4, 4): 1}


@pytest.fixture
def geno(save):
    """Three SNPs, as convertf packs them."""
    save("x.ind", "d M A\nb M A\nc M B\na M B\n")
    save("x.snp", "r1 1 0 10 A G\nr2 1 0 20 A G\nr3 1 0 30 A G\n")
    records = [b"GENO       4       3 7a7f4 c646e", b"\x0a", b"\x1a", b"\x06"]
    return save("x.geno", b"".join(record.ljust(48, b"\0") for record in records))


@pytest.mark.parametrize("suffixes", [("pedsnp", "pedind"), ("bim", "fam")])
def test_convertf_lists_the_reference_first(suffixes, geno, save, table_of):
    rows = (f"1  {f'r{n}':>12} {0:12.6f} {10 * n:12} A G\n" for n in (1, 2, 3))
    save(f"y.{suffixes[0]}", "".join(rows))
    save(f"y.{suffixes[1]}", "".join(f"{n} {name} 0 0 1 1\n" for n, name in enumerate(POPMAP)))
    for path in (geno, save("y.bed", b"\x6c\x1b\x01\x0f\x0b\x2f")):
        assert table_of(read_data(path, popmap=POPMAP, polarize="ref")) == CELLS


def test_a_renamed_bim_has_no_known_reference(tmp_path):
    path = Genotypes.random(40, 9, 2).write_plink(tmp_path / "x.bed")
    path.with_suffix(".bim").rename(path.with_suffix(".pedsnp"))
    assert read_data(path).folded
    with pytest.raises(InputError, match="names no reference"):
        read_data(path, polarize="ref")


@pytest.mark.parametrize("name", ["x.bed", "x.pgen", "x.geno", "x.vcf"])
def test_the_major_allele_is_no_reference(name, tmp_path):
    writer = {"bed": "plink", "geno": "eigenstrat"}.get(name[2:], name[2:])
    true = Genotypes.random(400, 20, 4)
    minor = np.where(true.dosages.sum(axis=1, keepdims=True) > 20, 2 - true.dosages, true.dosages)
    options = {"popmap": true.popmap, "polarize": "ref", "populations": ["P1"]}
    assert not read_data(getattr(true, f"write_{writer}")(tmp_path / name), **options).folded
    path = getattr(dataclasses.replace(true, dosages=minor), f"write_{writer}")(tmp_path / name)
    with pytest.raises(InputError, match="its reference is the major allele"):
        read_data(path, **options)
    assert read_data(path, **options, fold=True).folded


def test_hashes_show_sorted_samples_and_snps(geno, save, table_of):
    save("x.ind", "d M West\nb F West\nc M East\na M Ignore\n")
    assert read_data(geno).sizes == (4, 2)
    save("x.ind", "a M B\nb M A\nc M B\nd M A\n")
    with pytest.raises(InputError, match=r"x\.ind: does not match the hash.*--no-hashcheck"):
        read_data(geno)
    save("x.ind", "D M A\nB M A\nC M B\nA M B\n")
    assert table_of(read_data(geno, polarize="ref", no_hashcheck=True)) == CELLS
    save("x.ind", "d M A\nb M A\nc M B\na M B\n")
    save("x.snp", "r2 1 0 10 A G\nr1 1 0 20 A G\nr3 1 0 30 A G\n")
    with pytest.raises(InputError, match=r"x\.snp: does not match the hash"):
        read_data(geno)
    with pytest.raises(InputError, match="--no-hashcheck does not apply"):
        read_data(save("x.treemix", "A B\n1,1 2,0\n"), no_hashcheck=True)


def test_transposed_rows_need_no_padding(geno, save, table_of):
    path = save("x.tgeno", b"TGENO       4       3 0 0".ljust(48, b"\0") + b"\x00\x10\xa4\xa8")
    assert table_of(read_data(path, polarize="ref")) == CELLS


@pytest.mark.parametrize(
    ("text", "snps"),
    [
        ("1 r1 10\n1 r2 20\n", 2),
        ("1 r1 0 -10\n1 r2 0 20\n", 1),
        ("1 r1 -10\n1 r2 20\n", 1),
        ("NA r1 NA NA\nNA r2 NA NA\n", 2),
    ],
)
def test_forms_of_map(text, snps, save):
    save("x.map", text)
    path = save("x.ped", "A a 0 0 1 1 A G C C\nA b 0 0 1 1 A A C T\n")
    assert read_data(path).segregating_sites == snps


def test_a_bim_may_lack_the_genetic_position(tmp_path, assert_same):
    path = Genotypes.random(40, 9, 2).write_plink(tmp_path / "x.bed")
    expected, bim = read_data(path, polarize="ref"), path.with_suffix(".bim")
    bim.write_text(bim.read_text().replace("\t0\t", "\t"))
    assert_same(read_data(path, polarize="ref"), expected)


@pytest.mark.parametrize("ploidy", [1, 2])
def test_a_pgen_is_read_as_the_vcf_that_it_was_made_from(ploidy, save, tmp_path, assert_same):
    rng = np.random.default_rng(0)
    alts = rng.choice(["C", "C,G", "C,G,T", "T,*", "AT", "."], 300)
    refs = np.full(300, "A", dtype=object)
    refs[::7], alts[::7] = "ACG", np.resize(["ACT", "TCC", "AGG,A", "A", "GCC,*"], 43)
    counts = [alt.count(",") + 1 + (alt != ".") for alt in alts]
    calls = np.array([rng.choice(rng.integers(n, size=3), (6, 2)) for n in counts], np.int32)
    calls[rng.random((300, 6)) < 0.1] = -9
    filters = rng.choice(["PASS", ".", "q10"], 300)
    infos = rng.choice(["AA=A", "DP=3;AA=c|||", "AA=G;DP=1", "AA=A", "XAA=C", "AA=."], 300)
    rows = [
        f"1\t{10 * row + 1}\t.\t{refs[row]}\t{alts[row]}\t.\t{filters[row]}\t{infos[row]}"
        for row in range(300)
    ]
    header = "##fileformat=VCFv4.2\n" + "##contig=<ID=x>\n" * 1500
    header += "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO"
    save("x.pvar", "\n".join([header, *rows, ""]))
    save("x.psam", "#IID\tSEX\n" + "".join(f"{name}\tNA\n" for name in "abcdef"))
    with pgenlib.PgenWriter(bytes(tmp_path / "x.pgen"), 6, 300, allele_ct_limit=4) as writer:
        for row, count in zip(np.sort(calls), counts, strict=True):
            writer.append_alleles(row.ravel(), allele_ct=max(count, 2))
    texts = ["".join(f"\t{a}/{b}" for a, b in row).replace("-9", ".") for row in calls]
    records = [f"{row}\tGT{text}" for row, text in zip(rows, texts, strict=True)]
    vcf = save("x.vcf", "\n".join([header + "\tFORMAT\ta\tb\tc\td\te\tf", *records, ""]))
    popmap = save("popmap", f"sample pop ploidy\na P 2\nb P {ploidy}\nd Q {ploidy}\nf Q 2\n")
    for polarize in ("auto", "ref", "none"):
        found, expected = (
            read_data(path, popmap=popmap, polarize=polarize) for path in (tmp_path / "x", vcf)
        )
        assert_same(found, expected, but=["ledger"])
        assert found.ledger.dropped == expected.ledger.dropped


def test_the_companions_of_a_pgen(tmp_path, save, assert_same):
    genotypes = Genotypes.random(40, 4, 2)
    path = genotypes.write_pgen(tmp_path / "x.pgen")
    expected = read_data(genotypes.write_plink(tmp_path / "x.bed"), polarize="ref")
    save("x.psam", "#IID\tSuperPop\tPopulation\ns0\tE\tP0\ns1\tE\tP0\ns2\tE\tP1\ns3\tE\tP1\n")
    assert_same(read_data(path, polarize="ref"), expected)
    save("x.psam", "#IID\ns0\ns1\ns2\ns3\n")
    with pytest.raises(InputError, match="needs a popmap"):
        read_data(path)
    save("x.psam", "#IID\ns0\ns1\ns2\n")
    with pytest.raises(InputError, match=r"does not belong with .* 3 samples of x\.psam"):
        read_data(path, popmap={"s0": "P"})
    path.with_suffix(".psam").unlink()
    packed = path.with_suffix(".pvar").rename(path.with_suffix(".pvar.zst"))
    with pytest.raises(InputError, match=r"x\.pvar\.zst: unpack it"):
        read_data(path)
    packed.unlink()
    assert_same(read_data(path, polarize="ref"), expected)  # with the .bim and .fam
