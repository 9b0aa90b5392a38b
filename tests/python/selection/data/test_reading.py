import gzip

import numpy as np
import pytest

from driftfit.data import tables
from driftfit.errors import InputError
from driftfit.selection import read_series
from driftfit.selection.data.spool import spooled

SAMPLES = {"": [(100, 20, 2), (40, 10, 4), (0, 30, 21)]}
GENOTYPES = np.array([[0, 1, 0, 1, 2, 2], [2, 2, -1, 1, 0, 1], [1, 0, 0, 0, -1, -1]])  # of ALT
DATES = "sample years_ago\n" + "".join(f"s{i} {2500 - 1250 * (i // 2)}\n" for i in range(6))


@pytest.fixture
def write(tmp_path):
    def write(content, name="series.tsv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        "generations_ago\tn\tderived\n100\t20\t2\n40\t10\t4\n0\t30\t21\n",
        "My counts\r\n\r\nDerived;N;Generations ago\r\n21;30;0\r\n;;\r\n2;20;100\r\n4;10;40\r\n",
        "generation,n,derived\n7,20,2\n67,10,4\n107,30,21\n",
        "years_BP n derived\n2500 20 2\n1000 10 4\n0 12 8\n0 18 13\n",
        "d_F0 n_F0 d_F60 n_F60 d_F100 n_F100\n2 20 4 10 21 30\n",
        gzip.compress(b"generations_ago n derived\n100 20 2\n40 10 4\n0 30 21\n"),
    ],
)
def test_one_series_written_many_ways(write, text):
    assert read_series(write(text), generation_time=25).samples() == SAMPLES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time n derived\n0 4 1\n", "line 1: exactly one column must give the time"),
        ("generation years_ago n derived\n0 0 4 1\n", "line 1: exactly one column"),
        ("years_ago n derived\n0 4 1\n", "--generation-time"),
        ("generation n derived\n0 4 1\n5 4 7\n", "line 3: derived is 7, .* not individuals"),
        ("generation n derived\n0 4 0.25\n", "line 2: derived is 0.25, but must be a whole"),
        ("generation n derived\n0 4 NA\n", "line 2: derived is 'NA'"),
        ("generation n derived\n", "no rows"),
        ("d_F0 n_F0 d_F9\n1 2 1\n", "d_F9 has no matching n_"),
        ("gene generation n derived\na 0 4 1\na 9 4 1\nb 0 4 1\nb 9 4 1\n", "gene tells apart"),
        ("rep,generation,n,derived\nA,0,4,1\n,9,4,1\n", "line 3: rep is '', but must be a name"),
        ("locus generation n derived\nasip 0 4 1\nASIP 9 4 1\n", "line 3: .* is spelt 'asip'"),
        ("a b\n1 2\n", "found no header"),
    ],
)
def test_bad_tables(write, text, message):
    with pytest.raises(InputError, match=f"series.tsv.*{message}"):
        read_series(write(text))


def test_a_point_between_thousands_is_not_read_as_a_fraction(write):
    with pytest.raises(InputError, match=r"4\.471 years old"):
        read_series(write("years_ago n derived\n4.471 1 0\n950 1 1\n"), generation_time=28)


def test_a_locus_by_name_or_place(write):
    path = write("locus chr pos generation n derived\nrs1 2 50 0 9 1\nrs2 2 70 0 9 2\n")
    for locus in ("rs2", "2:70"):
        assert read_series(path, locus=locus).samples() == {"": [(0, 9, 2)]}
    with pytest.raises(InputError, match=r"did you mean rs2\?"):
        read_series(path, locus="RS2")
    with pytest.raises(InputError, match=r"there are 2 loci .* --locus"):
        read_series(path).samples()


@pytest.mark.parametrize("order", ["by locus", "by time"])
def test_streaming_gives_the_whole_table(write, monkeypatch, order):
    monkeypatch.setattr(tables, "_CHUNK_CHARACTERS", 500)
    rows = [(i, t) for i in range(700) for t in (0, 10, 25 + i // 600) if (i + t) % 11]
    rows.sort(key=lambda row: row[order == "by time"])
    lines = (f"snp{i} {t} 20 {(i + t) % 20}\n" for i, t in rows)
    path = write("locus generation n derived\n" + "".join(lines))
    whole = read_series(path)
    with spooled(path, {}, progress=False) as spool:
        chunks = list(spool.chunks(256))
    assert [len(chunk) for chunk in chunks] == [256, 256, 188]
    for name in ("loci", "n", "derived"):
        assert (np.concatenate([getattr(c, name) for c in chunks]) == getattr(whole, name)).all()


@pytest.fixture
def vcf(write):
    header = "##fileformat=VCFv4.2\n##contig=<ID=1>\n"
    header += '##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    header += "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT s0 s1 s2 s3 s4 s5\n".replace(" ", "\t")
    calls = np.array(["0/0", "0/1", "1/1", "./."])[GENOTYPES]
    rows = [f"1 {i + 1} rs{i} A {'CGT'[i]} . . . GT {' '.join(c)}\n" for i, c in enumerate(calls)]
    return write(header + "".join(rows).replace(" ", "\t"), "a.vcf")


@pytest.fixture
def plink(write):
    write("".join(f"f s{i} 0 0 0 -9\n" for i in range(6)), "b.fam")
    write("".join(f"1 rs{i} 0 {i + 1} {'CGT'[i]} A\n" for i in range(3)), "b.bim")
    codes = np.pad(np.array([3, 2, 0, 1])[GENOTYPES], [(0, 0), (0, 2)]).reshape(-1, 4)
    return write(b"\x6c\x1b\x01" + bytes((codes @ [1, 4, 16, 64]).tolist()), "b.bed")


@pytest.fixture
def eigenstrat(write):
    write("".join(f"s{i} U all\n" for i in range(6)), "c.ind")
    write("".join(f"rs{i} 1 0 {i + 1} A {'CGT'[i]}\n" for i in range(3)), "c.snp")
    return write("".join("".join(row) + "\n" for row in np.array([*"2109"])[GENOTYPES]), "c.geno")


@pytest.mark.parametrize("kind", ["vcf", "plink", "eigenstrat"])
def test_genotypes_with_dates(request, write, kind):
    path = request.getfixturevalue(kind)
    series = read_series(path, dates=write(DATES), generation_time=25)
    assert series.loci.tolist() == ["rs0", "rs1", "rs2"]
    assert series.labels["allele"].tolist() == ["C", "G", "T"]
    assert series.design.generations_ago.tolist() == [100, 50, 0]
    assert series.n.tolist() == [[4, 4, 4], [4, 2, 4], [4, 4, 0]]
    assert series.derived.tolist() == [[1, 1, 4], [4, 1, 1], [1, 0, 0]]
    with pytest.raises(InputError, match="--dates"):
        read_series(path)


def test_rounding_dates_merges_samples(write, vcf):
    genotypes = read_series(vcf, dates=write(DATES), generation_time=25, round_dates=2000)
    assert genotypes["rs0"].samples() == {"": [(80, 8, 2), (0, 4, 4)]}
    table = read_series(write("generations_ago n derived\n14 1 1\n6 1 0\n4 1 1\n"), round_dates=10)
    assert table.samples() == {"": [(10, 2, 1), (0, 1, 1)]}


def test_options_choose_sites(write, vcf):
    options = {"dates": write(DATES), "generation_time": 25, "transversions": True}
    assert read_series(vcf, **options).loci.tolist() == ["rs0", "rs2"]
    with pytest.raises(InputError, match="no SNP is left"):
        read_series(vcf, **options, exclude_chromosomes=["1"])
    with pytest.raises(InputError, match="takes no transversions"):
        read_series(write("generation n derived\n0 4 1\n"), transversions=True)


def test_successive_cultures_are_not_taken_for_replicates(write, vcf):
    rows = zip(["Neolithic"] * 3 + ["Iron"] * 3, [90, 80, 80, 30, 20, 20], strict=True)
    lines = (f"s{i} {culture} {time}\n" for i, (culture, time) in enumerate(rows))
    dates = write("sample population generations_ago\n" + "".join(lines))
    with pytest.raises(InputError, match=r"common period .* --pool"):
        read_series(vcf, dates=dates)
    pooled = read_series(vcf, dates=dates, pool=True, locus="rs0")
    assert pooled.samples() == {"": [(90, 2, 0), (80, 4, 1), (30, 2, 1), (20, 4, 4)]}
    chosen = read_series(vcf, dates=dates, populations=["Iron"], locus="1:1")
    assert chosen.samples() == {"": [(30, 2, 1), (20, 4, 4)]}


def test_pools_in_replicates(write):
    sync = write("2L\t5\tA\t9:1:0:0:0:0\t8:3:0:0:0:0\t5:6:0:0:1:0\t2:7:0:0:0:0\n", "a.sync")
    dates = write("pool replicate generation\n1 R1 0\n2 R2 0\n3 R1 15\n4 R2 15\n")
    series = read_series(sync, dates=dates)
    assert series.samples() == {"R1": [(15, 10, 1), (0, 11, 6)], "R2": [(15, 11, 3), (0, 9, 7)]}
    pooled = read_series(sync, dates=dates, pool=True)
    assert pooled.samples() == {"": [(15, 21, 4), (0, 20, 13)]}
