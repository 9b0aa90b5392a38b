"""Every genotype format against the others, and what is built on them: length, blocks, ploidy."""

import dataclasses
import gzip
import tracemalloc
from collections import Counter

import msprime
import numpy as np
import pytest
import tskit

from bench._genotypes import MISSING, Genotypes, recode
from driftfit import read_data, read_trees, read_vcf
from driftfit.data import blocks, is_genotype_file, stream_counts, tables
from driftfit.data.genotypes import matrices, sites
from driftfit.errors import InputError, LimitError

pytestmark = pytest.mark.filterwarnings("ignore:.*chosen for an array")

WRITERS = {
    "vcf": lambda g, folder: g.write_vcf(folder / "x.vcf"),
    "vcf with depths": lambda g, folder: g.write_vcf(folder / "x.vcf", depths=True),
    "bgzip": lambda g, folder: recode(g.write_vcf(folder / "x.vcf"), folder / "x.vcf.gz"),
    "bcf": lambda g, folder: recode(g.write_vcf(folder / "x.vcf", depths=True), folder / "x.bcf"),
    "bed": lambda g, folder: g.write_plink(folder / "x.bed"),
    "ped": lambda g, folder: g.write_plink(folder / "x.ped"),
    "pgen": lambda g, folder: g.write_pgen(folder / "x.pgen"),
    "geno": lambda g, folder: g.write_eigenstrat(folder / "x.geno"),
    "packed": lambda g, folder: g.write_eigenstrat(folder / "x.geno", "packed"),
    "transposed": lambda g, folder: g.write_eigenstrat(folder / "x.geno", "transposed"),
}


@pytest.fixture
def fasta(save):
    """A is ancestral everywhere."""
    return save("x.fa", "".join(f">{contig}\n{'A' * 100_000}\n" for contig in "123"))


def simulate(samples, *, model=None, rate=1e-7, discrete=True, seed=1):
    islands = msprime.Demography.island_model([1000] * 10, 1e-3)
    ts = msprime.sim_ancestry(
        samples, demography=islands, sequence_length=2e4, recombination_rate=1e-8, random_seed=seed
    )
    return msprime.sim_mutations(ts, rate, model=model, discrete_genome=discrete, random_seed=seed)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_simulated_genome_is_the_same_in_every_format(kind, tmp_path, fasta, assert_same):
    ts = simulate({0: 4, 1: 3, 2: 2}, discrete=False, rate=5e-8)
    ts = ts.delete_sites(np.flatnonzero(np.diff(ts.sites_position.astype(int)) == 0))
    genotypes = Genotypes(
        ts.genotype_matrix().astype(bool).reshape(ts.num_sites, -1, 2).sum(axis=2, dtype=np.uint8),
        [f"pop_{person.population}" for person in ts.individuals()],
        np.full(ts.num_sites, "1"),
        ts.sites_position.astype(int) + 1,
    )
    path = WRITERS[kind](genotypes, tmp_path)
    assert is_genotype_file(path)
    spectrum = read_data(path, popmap=genotypes.popmap, ancestral_fasta=fasta, sequence_length=2e4)
    assert_same(spectrum, read_trees(ts), but=["ledger"])
    expected = ts.allele_frequency_spectrum(
        [ts.samples(deme) for deme in range(3)], polarised=True, span_normalise=False
    )
    np.testing.assert_array_equal(spectrum.to_numpy().data, expected)


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("samples", [5, 203])
def test_missing_calls_and_haploids_in_every_format(
    kind, samples, tmp_path, monkeypatch, fasta, table_of
):
    monkeypatch.setattr(sites, "_CHUNK_BYTES", 1 << 14)
    monkeypatch.setattr(tables, "_CHUNK_CHARACTERS", 500)
    monkeypatch.setattr(tables, "_LINES_SEARCHED", 50)
    rng = np.random.default_rng(samples)
    genotypes = Genotypes.random(301, samples, 1, missing=0.2, contigs=3, seed=samples)
    homes, ploidy = rng.integers(3, size=samples), rng.choice([1, 2], samples)
    homes[:3] = 0, 1, 2  # the last is left out, and shows both alleles to a .ped file
    genotypes.dosages[:, 2], ploidy[2] = 1, 2
    dosages = np.where((ploidy == 1) & (genotypes.dosages == 1), 2, genotypes.dosages)
    rows = [f"s{i} P{homes[i]} {ploidy[i]}\n" for i in np.flatnonzero(homes < 2)]
    (popmap := tmp_path / "popmap").write_text("sample pop ploidy\n" + "".join(rows))
    member = (homes[:, None] == [0, 1]) * ploidy[:, None]
    derived, called = (dosages % MISSING) @ member // 2, (dosages != MISSING) @ member
    expected = Counter(map(tuple, np.hstack([derived, called])[called.sum(axis=1) > 1].tolist()))

    path = WRITERS[kind](dataclasses.replace(genotypes, dosages=dosages.astype("u1")), tmp_path)
    spectrum = read_data(path, popmap=popmap, ancestral_fasta=fasta)
    assert table_of(spectrum) == expected
    assert spectrum.sizes == tuple(member.sum(axis=0))


def test_a_haploid_draws_fairly_and_alike_in_every_format(tmp_path, save, fasta):
    genotypes = Genotypes.random(2000, 4, 1)
    genotypes.dosages[:] = 1
    popmap = save("popmap", "sample pop ploidy\n" + "".join(f"s{i} P 1\n" for i in (3, 1, 2)))
    first, *others = (
        read_data(write(genotypes, tmp_path), popmap=popmap, ancestral_fasta=fasta).counts
        for write in WRITERS.values()
    )
    assert all(np.array_equal(first, other) for other in others)
    np.testing.assert_allclose(first, [250, 750, 750, 250], atol=4 * 22)


def test_pseudo_haploids_are_found(tmp_path):
    genotypes = Genotypes.random(1500, 6, 2)
    genotypes.dosages[:, 4:] &= 2
    with pytest.warns(UserWarning, match="pseudo-haploid: s4, s5"):
        assert read_vcf(genotypes.write_vcf(tmp_path / "x.vcf"), genotypes.popmap).sizes == (6, 4)


@pytest.mark.parametrize("kind", ["bed", "ped", "pgen", "geno", "packed", "transposed"])
def test_a_truncated_matrix_or_snp_file_is_refused(kind, tmp_path):
    path = WRITERS[kind](Genotypes.random(40, 9, 2), tmp_path)
    suffixes = (".bim", ".map", ".pvar", ".snp")
    snps = next(file for file in tmp_path.iterdir() if file.suffix in suffixes)
    for file in (path, snps):
        whole = file.read_bytes()
        for cut in np.random.default_rng(0).integers(len(whole) - 20, size=15):
            if kind == "ped" and whole[:cut].count(b" ") % 85 == 0 and file == path:
                continue  # whole samples are missing, which no other file shows
            file.write_bytes(whole[:cut])
            with pytest.raises(InputError, match=r"x\.[a-z]+"):
                read_data(path)
        file.write_bytes(whole)


def test_a_huge_text_matrix_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(matrices, "MAX_GENOTYPES_IN_MEMORY", 100)
    with pytest.raises(LimitError, match="held in memory"):
        read_data(Genotypes.random(40, 9, 2).write_plink(tmp_path / "x.ped"))


@pytest.mark.parametrize(("kind", "name"), [("vcf", "chrX"), ("geno", "23")])
def test_sex_chromosomes_are_pointed_out(kind, name, tmp_path):
    genotypes = dataclasses.replace(Genotypes.random(40, 9, 2), chromosomes=np.full(40, name))
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        read_data(WRITERS[kind](genotypes, tmp_path), popmap=genotypes.popmap)
    assert f"includes {name.removeprefix('chr')};" in str(caught[-1].message)


def test_a_ped_file_has_no_reference(tmp_path):
    with pytest.raises(InputError, match="names no reference"):
        read_data(Genotypes.random(4, 9, 2).write_plink(tmp_path / "x.ped"), polarize="ref")


def test_a_set_is_found_by_its_prefix_and_warned_of(tmp_path):
    Genotypes.random(40, 9, 2).write_plink(tmp_path / "x.bed")
    with pytest.warns(UserWarning, match="chosen for an array"):
        spectrum = read_data(tmp_path / "x")
    assert (spectrum.populations, spectrum.sizes, spectrum.folded) == (("P0", "P1"), (10, 8), True)


@pytest.mark.parametrize("model", ["jc69", "infinite_alleles", "binary", "blosum62"])
@pytest.mark.parametrize("gaps", [False, True])
def test_trees_match_their_genotypes(model, gaps, table_of, monkeypatch):
    monkeypatch.setattr(sites, "_CHUNK_BYTES", 1 << 17)
    ts = simulate({0: 3, 4: 2}, rate=2e-6, model=model)
    if gaps:  # isolated samples are missing, unless a mutation sits on them
        edited = ts.dump_tables()
        edited.edges.keep_rows((ts.edges_child >= 10) | (np.arange(ts.num_edges) % 3 > 0))
        edited.mutations.time = np.full(ts.num_mutations, tskit.UNKNOWN_TIME)
        edited.build_index()
        edited.compute_mutation_parents()
        ts = edited.tree_sequence()
    expected = Counter()
    for variant in ts.variants():
        alleles = set(variant.genotypes) - {-1}
        parts = np.split(variant.genotypes, [6])
        if len(alleles) == 2 and 0 in alleles:
            expected[(*((p > 0).sum() for p in parts), *((p >= 0).sum() for p in parts))] += 1
    found = table_of(read_trees(ts))
    assert {c: n for c, n in found.items() if 0 < c[0] + c[1] < c[2] + c[3]} == expected


@pytest.mark.parametrize("kept", [[[0, 2e4]], [[16e3, 2e4]], [[1e3, 3e3], [9e3, 12e3]]])
def test_the_length_of_trees_leaves_out_what_has_none(kept):
    ts = simulate({0: 4}, discrete=False).keep_intervals(kept)
    assert read_trees(ts).sequence_length == pytest.approx(np.diff(kept).sum())


def test_ten_populations_and_ancient_samples(tmp_path, assert_same):
    import tszip

    sets = [msprime.SampleSet(10, deme) for deme in range(10)] + [msprime.SampleSet(1, 3, 40.0)]
    ts = simulate(sets, discrete=False)
    spectrum = read_trees(ts)
    assert spectrum.populations[3:6] == ("pop_3", "pop_3_sampled_40_0", "pop_4")
    assert (spectrum.time_units, spectrum.sequence_length) == ("generations", 2e4)
    assert spectrum.segregating_sites == ts.num_sites
    assert spectrum.diversity("pop_7", per_site=True) == pytest.approx(ts.diversity(ts.samples(7)))
    ts.dump(tmp_path / "x.trees")
    tszip.compress(ts, tmp_path / "x.tsz")
    assert_same(read_trees(tmp_path / "x.trees"), spectrum)
    assert_same(read_trees(tmp_path / "x.tsz"), spectrum)
    (tmp_path / "x.trees").write_bytes((tmp_path / "x.trees").read_bytes()[:5000])
    with pytest.raises(InputError, match="not a readable tree sequence"):
        read_trees(tmp_path / "x.trees")


def test_files_add_up_to_a_genome(tmp_path, assert_same):
    whole = Genotypes.random(900, 6, 2, missing=0.1, contigs=3)
    paths = []
    for name in "123":
        rows = whole.chromosomes == name
        places = whole.chromosomes[rows], whole.positions[rows]
        part = Genotypes(whole.dosages[rows], whole.populations, *places)
        paths.append(part.write_vcf(tmp_path / f"{name}.vcf"))
    expected = read_vcf(whole.write_vcf(tmp_path / "all.vcf"), whole.popmap)
    assert_same(read_vcf(paths, whole.popmap), expected)
    with pytest.raises(InputError, match="given twice"):
        read_vcf(paths + paths[:1], whole.popmap)
    with pytest.raises(InputError, match=r"2\.bcf: starts with the same sites as .*2\.vcf"):
        read_vcf([*paths, recode(paths[1], tmp_path / "2.bcf")], whole.popmap)


@pytest.mark.parametrize("contigs", [1, 3000])
def test_blocks_cut_chromosomes_and_pool_loci(contigs, tmp_path):
    genotypes = Genotypes.random(9000, 4, 1, contigs=contigs)
    path = genotypes.write_vcf(tmp_path / "x.vcf")
    spectrum = read_vcf(path, genotypes.popmap)
    np.testing.assert_array_equal(spectrum.blocks.sum(axis=0), spectrum.counts)
    sizes = spectrum.blocks.sum(axis=1)
    # A short chromosome is cut into few, long blocks. Loci, of three SNPs each, stay whole.
    assert (len(sizes), set(sizes[:-1])) == ((29, {320}) if contigs == 1 else (188, {48}))
    fixed = read_vcf(path, genotypes.popmap, block_size=50_000)
    assert fixed.blocks.shape[0] == max(9, contigs)


def test_memory_does_not_grow_with_the_records(tmp_path, monkeypatch):
    monkeypatch.setattr(sites, "_CHUNK_BYTES", 1 << 18)
    monkeypatch.setattr(blocks, "_BATCH_ROWS", 1 << 10)
    peaks = []
    for snps in (100, 5000, 50_000):  # the first loads the modules
        genotypes = Genotypes.random(snps, 3, 1)
        path = genotypes.write_vcf(tmp_path / "x.vcf")
        tracemalloc.start()
        read_vcf(path, genotypes.popmap)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


@pytest.mark.parametrize("seed", range(3))
def test_callable_regions_match_a_plain_mask(seed, tmp_path, save):
    rng = np.random.default_rng(seed)
    genotypes = Genotypes.random(600, 4, 1, contigs=20, seed=seed)
    starts, contigs = rng.integers(1600, size=80), rng.integers(2, 22, size=80)
    ends = starts + rng.integers(300, size=80)
    is_callable = np.zeros((22, 2000), dtype=bool)
    lines = ["track name=callable\n", "browser position chr1:1-2\n"]
    for contig, start, end in zip(contigs, starts, ends, strict=True):
        is_callable[contig, start:end] = True
        lines.append(f"chr{contig}\t{start}\t{end}\tname\n")
    path = genotypes.write_vcf(tmp_path / "x.vcf")
    spectrum = read_vcf(path, genotypes.popmap, callable_bed=save("x.regions", "".join(lines)))
    inside = is_callable[genotypes.chromosomes.astype(int), genotypes.positions - 1]
    assert (spectrum.ledger.kept, spectrum.sequence_length) == (inside.sum(), is_callable.sum())


def test_the_length_shrinks_with_every_site_dropped(tmp_path):
    genotypes = Genotypes.random(20_000, 6, 2, missing=0.2)
    path = genotypes.write_vcf(tmp_path / "x.vcf")
    whole = read_vcf(path, genotypes.popmap, sequence_length=1e6)
    share = np.all(genotypes.dosages != MISSING, axis=1).mean()  # of the sites, variable or not
    assert whole.sequence_length == 1e6
    assert whole.project([6, 6]).sequence_length == pytest.approx(1e6 * share, rel=0.02)
    for spectrum in (
        read_vcf(path, genotypes.popmap, sequence_length=1e6, project=[6, 6]),
        read_vcf(path, genotypes.popmap, sequence_length=1e6, min_called=6),
    ):
        assert spectrum.sequence_length == pytest.approx(whole.project([6, 6]).sequence_length)
    with pytest.raises(InputError, match="is less than the"):
        read_vcf(path, genotypes.popmap, sequence_length=10)


def test_fasta_and_outgroup_polarize_alike(tmp_path, save, table_of):
    rng = np.random.default_rng(0)
    genotypes = Genotypes.random(200, 5, 1, contigs=4)
    outgroup = genotypes.dosages[:, 4] = rng.choice([0, 0, 0, 2, 2, 1, MISSING], 200)
    sequences = np.full((5, 2500), b"G")
    letters = np.array([b"A", b"N", b"c", b"."])[outgroup]
    sequences[genotypes.chromosomes.astype(int), genotypes.positions - 1] = letters
    entries = (
        b">chr%d a note\r\n" % contig + b"\r\n".join(map(bytes, sequences[contig].reshape(-1, 50)))
        for contig in (4, 2, 1, 3)
    )
    fasta = save("x.fa.gz", gzip.compress(b"\n".join(entries)))
    copies = genotypes.dosages[:, :4].sum(axis=1)
    derived = np.where(outgroup == 2, 8 - copies, copies)[outgroup % 2 == 0]
    expected = Counter((count, 8) for count in derived.tolist())

    path, popmap = genotypes.write_vcf(tmp_path / "x.vcf"), genotypes.popmap | {"s4": "out"}
    assert table_of(read_vcf(path, popmap, outgroup="out")) == expected
    assert table_of(read_vcf(path, popmap, populations=["P0"], ancestral_fasta=fasta)) == expected
    with pytest.raises(InputError, match="1 has 4 bases, but there is a site at 51"):
        read_vcf(path, popmap, ancestral_fasta=save("short.fa", ">1\nACGT\n"))


def test_sync(save):
    dates = save("dates", "pool generation\nF0 0\nF9 9\n")
    rows = "2L 5 A 7:0:3:0:0:0 1:0:9:0:2:0\n2L 6 T 0:9:0:0:0:0 .:.:.:.:.:.\n"
    rows += "2L 9 G 4:0:0:1:0:0 90:1:0:30:0:0\n"
    chunks = list(stream_counts(save("x.sync", rows), dates))
    assert [label for chunk in chunks for label in chunk.labels()] == ["2L:5", "2L:9"]
    assert np.vstack([chunk.derived for chunk in chunks]).tolist() == [[3, 9], [4, 90]]
    assert np.vstack([chunk.called for chunk in chunks]).tolist() == [[10, 10], [5, 120]]
    with pytest.raises(InputError, match="line 3: expected a chromosome"):
        list(stream_counts(save("x.sync", rows[:-5]), dates))
    with pytest.raises(InputError, match="counts reads"):
        read_data(save("x.sync", rows))


def test_snp_data(save, table_of):
    header = "# note\nIn Out Allele1 A B Allele2 A B Gene Position\n"
    rows = "-C- -t- C 3 1 T 1 1 g 5\n-C- -C- C 2 2 T 1 0 g 5\n-C- --- C 2 2 T 2 0 h 1\n"
    with pytest.warns(UserWarning, match="1 SNPs repeat the label"):
        spectrum = read_data(save("x.txt", header + rows))
    assert table_of(spectrum) == {(3, 1, 4, 2): 1, (1, 0, 3, 2): 1}
    with pytest.raises(InputError, match="line 2: the same distinct populations"):
        read_data(save("x.txt", header.replace("Allele2 A B", "Allele2 B A") + rows))
    assert not is_genotype_file(save("x.tsv", "pos allele1 allele2 generation n derived\n"))


@pytest.mark.parametrize(
    ("first", "again"),
    [("N S", "N.1 S.1"), ("N S", "N_2 S_2"), ("N S", "n2 s2"), ("N...4 S...5", "N...7 S...8")],
)
def test_snp_data_whose_header_was_made_distinct(first, again, save, table_of):
    rows = "-A- -A- A 7 8 G 1 0 un 10\n-C- -C- C 4 2 T 4 6 un 300\n"
    spectrum = read_data(save("x", f"in out Allele1 {first} Allele2 {again} Gene Position\n{rows}"))
    assert spectrum.populations == ("N", "S")
    assert table_of(spectrum) == {(1, 0, 8, 8): 1, (4, 6, 8, 8): 1}
    with pytest.raises(InputError, match="in the same order"):
        read_data(save("x", f"in out Allele1 N S Allele2 S.1 N.1 Gene Position\n{rows}"))
