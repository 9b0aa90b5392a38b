"""Which parts of the genome count: chromosomes, overlaps, and files of different samples."""

import dataclasses

import numpy as np
import pytest

from bench._genotypes import MISSING, Genotypes, recode
from driftfit import read_data
from driftfit.data import stream_counts
from driftfit.data.genotypes import sites
from driftfit.errors import InputError

HEADER = "##fileformat=VCFv4.2\n#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT "


@pytest.fixture(params=[2000, 1 << 22])
def chunks(request, monkeypatch):
    monkeypatch.setattr(sites, "_CHUNK_BYTES", request.param)


@pytest.fixture
def vcf(save):
    def vcf(name, records, samples="a"):
        return save(name, "\n".join([HEADER + samples, *records, ""]).replace(" ", "\t"))

    return vcf


def on_chromosomes(names, extents=None):
    """Ten SNPs on each."""
    genotypes = Genotypes.random(10 * len(names), 6, 2)
    positions = np.outer(extents or [1000] * len(names), np.arange(1, 11)).ravel() // 10
    return dataclasses.replace(genotypes, chromosomes=np.repeat(names, 10), positions=positions)


@pytest.mark.parametrize(
    "name",
    [
        *("X", "chrZ", "PseudochrZ", "ChrC", "Pt", "MtDNA", "chrM", "NC_000023.11", "SUPER_W"),
        *("chrY_KI270740v1_random", "mitochondrion_genome", "Chromosome_X"),
        *("AgamP4_X", "AgamP4_Mt", "HiC_scaffold_X", "chrZ_RagTag", "chrX_MATERNAL", "ChrX.1"),
        *("X_chromosome", "hg38_chrX", "Pf3D7_MIT_v3", "Pf3D7_API_v3", "sexchr"),
    ],
)
def test_a_non_autosome_is_left_out(name, read):
    genotypes = on_chromosomes(["1", name, "2"])
    spectrum = read(genotypes)
    assert spectrum.ledger.dropped == {"on a sex chromosome or organelle": 10}
    assert f"{name} left out" in spectrum.findings[0].text
    assert read(genotypes, keep_non_autosomes=True).ledger.kept == 30


@pytest.mark.parametrize(
    ("names", "left_out"),
    [
        ("I II III IV V X", 1),
        ("chrX chrI chrIX chrXI chrM", 1),
        ("ChrA ChrB ChrC ChrD", 0),
        ("1 c1 X1 scaffold_23 max Zm1 NC_000001.11 contig_x", 0),
        ("21 22 23", 0),
        ("Gac_IX Gac_X Gac_XI 1_C scaffold_12_x w_1", 0),
    ],
)
def test_a_name_is_read_in_its_context(names, left_out, read, tmp_path):
    genotypes = on_chromosomes(names.split())
    assert sum(read(genotypes).ledger.dropped.values()) == 10 * left_out
    lines = (tmp_path / "x.vcf").read_text().splitlines(keepends=True)
    (tmp_path / "x.vcf").write_text("".join(x for x in lines if not x.startswith("##contig")))
    ledger = read_data(tmp_path / "x.vcf", popmap=genotypes.popmap).ledger
    assert sum(ledger.dropped.values()) == 10 * left_out


@pytest.mark.filterwarnings("ignore:.*chosen for an array")
@pytest.mark.parametrize(("extent", "kept"), [(155_000_000, 20), (45_000_000, 30)])
def test_23_is_x_if_it_is_too_long_for_its_number(extent, kept, read, tmp_path):
    genotypes = on_chromosomes(["21", "22", "23"], [47_000_000, 50_000_000, extent])
    assert read(genotypes).ledger.kept == kept
    assert read_data(genotypes.write_plink(tmp_path / "x.bed")).ledger.kept == kept


@pytest.mark.filterwarnings("ignore:.*chosen for an array")
@pytest.mark.parametrize(("names", "kept"), [(["1", "23"], 10), (["1", "23", "29"], 30)])
def test_23_is_x_in_plink_unless_the_numbers_go_on(names, kept, tmp_path):
    assert read_data(on_chromosomes(names).write_plink(tmp_path / "x.bed")).ledger.kept == kept


def test_the_length_leaves_them_out_too(read, save):
    genotypes = on_chromosomes(["1", "X"])
    bed = save("x.regions", "1 0 1000\nX 0 1000\nY 0 500\n")
    for options in ({"callable_bed": bed}, {"sequence_length": 1000}, {"sequence_length": 2000}):
        assert read(genotypes, **options).sequence_length == 1000


def test_a_time_series_keeps_them(tmp_path, save):
    path = on_chromosomes(["1", "X"]).write_vcf(tmp_path / "x.vcf")
    dates = save("dates", "sample generation\n" + "".join(f"s{i} {i // 3}\n" for i in range(6)))
    with pytest.warns(UserWarning, match="includes X"):
        assert sum(map(len, stream_counts(path, dates))) == 20


def test_an_option_that_matches_nothing_is_refused(read, save):
    genotypes = on_chromosomes(["NC_000001.11", "NC_000023.11"])
    for options, message in [
        ({"exclude_chromosomes": ["X", "MT"]}, r"no chromosome X to exclude \(X is NC_000023.11"),
        ({"exclude_chromosomes": ["NC_000023.11", "7"]}, "no chromosome 7"),
        ({"callable_bed": save("x.regions", "1 0 9\n")}, "shares no chromosome"),
        ({"ancestral_fasta": save("x.fa", ">1\nA\n")}, "shares no chromosome"),
    ]:
        with pytest.raises(InputError, match=message):
            read(genotypes, **options)
    assert read(on_chromosomes(["1", "X"]), exclude_chromosomes=["X", "Y"]).ledger.kept == 10


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("regions", [False, True])
def test_overlapping_blocks_count_each_site_once(seed, regions, chunks, vcf, save):
    rng = np.random.default_rng(seed)
    covered, paths = np.zeros(3000, dtype=bool), []
    covered[1500] = True
    for name in "ab":
        records = []
        for start in np.sort(rng.choice(np.arange(1, 2500), 70, replace=False)):
            end = start + rng.integers(30, 90)
            records.append(f"1 {start} . A <*> . . END={end} GT 0/0")
            covered[start : end + 1] = True
        paths.append(vcf(f"{name}.vcf", [*records, "1 1500 . A C . . . GT 0/1"]))
    bed = save("x.regions", "1 99 999\n1 1399 2399\n") if regions else None
    spectrum = read_data(paths, popmap={"a": "P"}, callable_bed=bed)
    expected = covered[100:1000].sum() + covered[1400:2400].sum() if regions else covered.sum()
    assert (spectrum.sequence_length, spectrum.segregating_sites) == (expected, 1)


def test_overlapping_files_count_each_snp_once(chunks, read, tmp_path, table_of):
    whole = Genotypes.random(300, 6, 2, contigs=2)
    parts = whole.take(whole.positions > 3000), whole.take(whole.positions < 5000)
    paths = [part.write_vcf(tmp_path / f"{i}.vcf") for i, part in enumerate(parts)]
    assert table_of(read_data(paths, popmap=whole.popmap)) == table_of(read(whole))
    twice = whole.take(np.r_[0:100, 60:300])
    assert read(twice).segregating_sites == read(whole).segregating_sites


def test_a_thinned_copy_adds_nothing(whole, read, tmp_path, table_of):
    thinned = whole.take(slice(3, None, 7))
    paths = [thinned.write_vcf(tmp_path / "a.vcf"), whole.write_vcf(tmp_path / "b.vcf")]
    for order in (paths, paths[::-1]):
        assert table_of(read_data(order, popmap=whole.popmap)) == table_of(read(whole))


def test_a_snp_counts_once_however_it_is_written(chunks, vcf, table_of):
    records = [
        "1 10 . ACG TCA . . . GT 0/1 0/0",
        "1 11 . C T . . . GT 0/1 0/1",
        "1 12 . G A . . . GT 0/1 0/0",
        "1 20 . ACG ACT . . . GT 0/1 0/0",
        "1 20 . ACG GCT . . . GT 0/0 1/1",
    ]
    spectrum = read_data(vcf("x.vcf", records, "a b"), popmap={"P": ["a", "b"]}, polarize="ref")
    assert table_of(spectrum) == {(1, 4): 2, (2, 4): 2, (3, 4): 1}


BATCHES = {
    "populations": [range(6), range(6, 12)],
    "cohorts": [range(0, 12, 2), range(1, 12, 2)],
    "individuals": [[sample] for sample in range(12)],
}


@pytest.fixture(scope="module")
def whole(split):
    genotypes = split.genotypes().take(slice(3000))
    return dataclasses.replace(genotypes, chromosomes=np.repeat(["b1", "a2"], 1500))


@pytest.mark.parametrize("name", BATCHES)
def test_a_merge_of_variant_files_gets_its_reference_calls(name, whole, read, assert_same):
    dosages = whole.dosages.copy()
    for batch in BATCHES[name]:
        dosages[np.ix_(~dosages[:, batch].any(axis=1), batch)] = MISSING
    merged = dataclasses.replace(whole, dosages=dosages)
    assert_same(read(merged), read(whole), but=["findings"])
    assert "REF is filled in" in read(merged).findings[0].text
    popmap = {"P": ["s0", "s1"], "Q": ["s11"]}
    assert_same(read(merged, popmap=popmap), read(whole, popmap=popmap), but=["findings"])
    assert read(merged, absent_calls="missing").called is not None


def test_a_population_that_drops_out_is_missing(whole, read):
    dosages = whole.dosages.copy()
    dosages[::3, :6] = MISSING
    assert read(dataclasses.replace(whole, dosages=dosages)).findings == ()


def write_apart(whole, rows, folder):
    """A file for each population, with the SNPs that `rows` chooses from its genotypes."""
    paths = []
    for name, first in (("A", 0), ("B", 6)):
        part = whole.take(samples=slice(first, first + 6))
        path = part.take(rows(part)).write_vcf(folder / f"{name}.vcf")
        header = "\t".join(part.samples), "\t".join(whole.samples[first : first + 6])
        path.write_text(path.read_text().replace(*header))
        paths.append(path)
    return [paths[0], recode(paths[1], folder / "B.bcf")]


@pytest.mark.parametrize("variants_only", [False, True])
def test_a_file_for_each_population(variants_only, chunks, whole, read, tmp_path, table_of):
    whole = whole.take(slice(1300, 1700))
    paths = write_apart(whole, lambda g: g.dosages.any(axis=1) | (not variants_only), tmp_path)
    assert table_of(read_data(paths, popmap=whole.popmap)) == table_of(read(whole))


def test_a_site_that_a_file_of_joint_calls_lacks_is_missing(whole, tmp_path):
    rng = np.random.default_rng(0)
    paths = write_apart(whole, lambda g: rng.random(3000) < 0.8, tmp_path)
    spectrum = read_data(paths, popmap=whole.popmap)
    assert spectrum.counts @ (spectrum.called[:, 0] == 0) == pytest.approx(480, rel=0.15)


def test_a_gvcf_for_each_sample(chunks, vcf, table_of):
    block = "1 {} . A <*> . . END={} GT 0/0".format
    snp = "1 {} . A {},<*> . . . GT {}".format
    first = [block(1, 9), snp(10, "C", "0/1"), block(11, 29), snp(30, "G", "1/1"), block(31, 100)]
    second = [block(5, 19), snp(20, "T", "0/1"), snp(30, "G", "0/1"), block(31, 120)]
    paths, popmap = [vcf("a.vcf", first), vcf("b.vcf", second, "b")], {"a": "P", "b": "Q"}
    spectrum = read_data(paths, popmap=popmap, polarize="ref")
    assert table_of(spectrum) == {(1, 0, 2, 2): 1, (0, 1, 2, 2): 1, (2, 1, 2, 2): 1}
    assert spectrum.sequence_length == 120
    assert spectrum.project([2, 2]).sequence_length == pytest.approx(16 + 71)


def test_files_that_cannot_be_joined_are_refused(whole, tmp_path, vcf):
    def half_of_b(part):
        return part.dosages.any(axis=1) & ((part.chromosomes == "b1") | ("A" in part.populations))

    with pytest.raises(InputError, match="were not called there"):
        read_data(write_apart(whole, half_of_b, tmp_path), popmap=whole.popmap)
    snp = "{} {} . {} C . . . GT 0/1".format
    first = vcf("a.vcf", [snp(1, 5, "A"), snp(2, 5, "A")])
    for records, message in [
        ([snp(2, 5, "A"), snp(1, 5, "A")], "different orders"),
        ([snp(1, 9, "A"), snp(1, 5, "A")], "b.vcf: 1:5 is out of order"),
        ([snp(1, 5, "G")], "differ in REF at 1:5"),
    ]:
        with pytest.raises(InputError, match=message):
            read_data([first, vcf("b.vcf", records, "b")], popmap={"a": "P", "b": "Q"})


def test_one_block_and_one_snp_have_a_length(vcf):
    path = vcf("x.vcf", ["1 1 . A <*> . . END=999 GT 0/0", "1 1000 . A G . . . GT 0/1"])
    assert read_data(path, popmap={"a": "P"}).sequence_length == 1000


def test_row_numbers_are_no_length(vcf):
    records = [f"1 {n} . A G . . . GT 0/1" for n in range(1, 200)] + ["1 200 . A . . . . GT 0/0"]
    assert read_data(vcf("x.vcf", records), popmap={"a": "P"}).sequence_length is None


@pytest.mark.filterwarnings("ignore:.*chosen for an array")
@pytest.mark.parametrize("name", ["x.bed", "x.pgen"])
def test_a_merge_that_went_through_plink_is_refused(name, whole, read, tmp_path, table_of):
    dosages = whole.dosages.copy()
    for batch in BATCHES["populations"]:
        dosages[np.ix_(~dosages[:, batch].any(axis=1), batch)] = 3
    merged = dataclasses.replace(whole, dosages=dosages)
    path = (merged.write_plink if name == "x.bed" else merged.write_pgen)(tmp_path / name)
    with pytest.raises(InputError, match=r"files of variants alone.*--absent-calls reference"):
        read_data(path, popmap=whole.popmap)
    filled = read_data(path, popmap=whole.popmap, polarize="ref", absent_calls="reference")
    assert table_of(filled) == table_of(read(whole))


def test_an_invariant_record_that_fails_takes_only_its_own_site(vcf):
    def length(failing):
        records = [
            f"1 {n} . A {'G' if n % 10 == 0 else '.'} . {'LowQual' if n in failing else '.'} . GT "
            + ("0/1" if n % 10 == 0 else "0/0")
            for n in range(1, 1001)
        ]
        return read_data(vcf("x.vcf", records), popmap={"a": "P"}).sequence_length

    snps = range(10, 1001, 50)
    assert (length(snps), length([*snps, 3])) == (980, 979)
