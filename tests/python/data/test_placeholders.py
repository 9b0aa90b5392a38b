"""Placeholders are no positions: not for dropping repeats, for blocks, or for a haploid's draw."""

import dataclasses

import numpy as np
import pytest

from bench._genotypes import Genotypes
from driftfit import read_data
from driftfit.data import stream_counts
from driftfit.data.genotypes import sites
from driftfit.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*chosen for an array")

IN_TAGS = np.sort(np.random.default_rng(0).integers(1, 90, 120))
WRITERS = {"vcf": "vcf", "bed": "plink", "ped": "plink", "pgen": "pgen", "geno": "eigenstrat"}


def genotypes_at(chromosome, positions, seed=0):
    genotypes = Genotypes.random(120, 6, 2, seed=seed)
    genotypes.dosages[:, 0] = 1
    return dataclasses.replace(
        genotypes, chromosomes=np.full(120, chromosome), positions=np.resize(positions, 120)
    )


def write(genotypes, path):
    return getattr(genotypes, f"write_{WRITERS[path.suffix[1:]]}")(path)


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize(
    ("chromosome", "positions"),
    [
        *((name, IN_TAGS) for name in ("0", "un", "chrUn", "NA")),
        ("0", IN_TAGS[::-1]),
        ("un", np.arange(1, 121)),
        *(("1", position) for position in (0, 1, 999_999_999)),
    ],
)
def test_every_snp_counts_and_blocks_follow_the_order(
    chromosome, positions, suffix, tmp_path, monkeypatch
):
    monkeypatch.setattr(sites, "_CHUNK_BYTES", 256 * 58)
    genotypes = genotypes_at(chromosome, positions)
    spectrum = read_data(write(genotypes, tmp_path / f"x.{suffix}"), popmap=genotypes.popmap)
    assert spectrum.segregating_sites == 120
    assert spectrum.blocks.sum(axis=1).tolist() == [4] * 30
    assert "Blocks: 30, of up to 4 SNPs with no position." in spectrum.ledger.notes


def test_tags_on_a_made_up_chromosome_show_by_their_references(tmp_path):
    genotypes = genotypes_at("1", IN_TAGS)
    path = write(genotypes, tmp_path / "x.vcf")
    lines = path.read_text().splitlines(keepends=True)
    lines[::2] = (line.replace("\tA\tC\t", "\tG\tT\t") for line in lines[::2])
    path.write_text("".join(lines))
    assert read_data(path, popmap=genotypes.popmap, fold=True).segregating_sites == 120


@pytest.mark.parametrize("chromosome", ["0", "chrUn"])
def test_a_real_contig_may_have_such_a_name(chromosome, tmp_path, assert_same):
    positions = np.sort([*range(1, 118_000, 1000), 5001, 9001])
    real, named = (genotypes_at(name, positions) for name in ("1", chromosome))
    expected = read_data(write(real, tmp_path / "x.vcf"), popmap=real.popmap)
    assert expected.segregating_sites == 118
    assert_same(read_data(write(named, tmp_path / "x.vcf"), popmap=real.popmap), expected)


def test_unplaced_files_are_not_taken_for_copies(tmp_path):
    paths = [write(genotypes_at("0", 0, seed), tmp_path / f"{seed}.bed") for seed in (1, 2)]
    assert read_data(paths, block_size=100).blocks.sum(axis=1).tolist() == [100, 100, 40]


def test_a_scan_keeps_the_labels(tmp_path, save):
    path = write(genotypes_at("un", IN_TAGS), tmp_path / "x.vcf")
    chunks = stream_counts(path, save("dates", "sample generation\ns0 0\ns1 5\n"))
    assert [label for c in chunks for label in c.labels()] == [f"un:{n}" for n in IN_TAGS]


@pytest.mark.parametrize("suffix", ["bed", "pgen", "geno", "vcf"])
@pytest.mark.parametrize("locus", [("0", 0), ("1", 999_999_999), (np.arange(120).astype(str), 7)])
def test_a_haploid_draws_anew_at_each_snp(locus, suffix, tmp_path, save):
    genotypes = genotypes_at(*locus)
    genotypes.dosages[:, 1] = 0
    popmap = save("popmap", "sample pop ploidy\ns0 P 1\ns1 P 1\n")
    path = write(genotypes, tmp_path / f"x.{suffix}")
    spectrum = read_data(path, popmap=popmap, keep_non_autosomes=True)
    assert spectrum.segregating_sites == pytest.approx(60, abs=4 * 5.5)


@pytest.mark.parametrize("unplaced", [0.01, 0.5, 1])
def test_blocks_of_unplaced_snps_have_their_share_of_the_length(unplaced, split, read):
    genotypes = split.genotypes()
    lost = np.arange(len(genotypes.positions)) >= (1 - unplaced) * len(genotypes.positions)
    chromosomes, positions = np.where(lost, "0", "1"), genotypes.positions * ~lost
    genotypes = dataclasses.replace(genotypes, chromosomes=chromosomes, positions=positions)
    spectrum = read(genotypes, sequence_length=split.length)
    snps = spectrum.blocks.sum(axis=1)
    expected = spectrum.survey.block_shares() * snps.sum()
    assert np.mean((snps - expected) ** 2 / expected) < 2


def with_fields(path, change):
    """`change` gets each record's number and its first five fields."""
    lines = path.read_text().splitlines(keepends=True)
    for number, line in enumerate(lines):
        if not line.startswith("#"):
            fields = line.split("\t")
            lines[number] = "\t".join([*change(number, *fields[:5]), *fields[5:]])
    path.write_text("".join(lines))
    return path


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("position", [".", "NA", "-1", "0", "1"])
def test_a_vcf_may_say_that_it_has_no_position(position, padded, tmp_path):
    def change(number, chromosome, _, name, *alleles):
        return chromosome, position, name, *("T" * (number % 3) * padded + a for a in alleles)

    genotypes = genotypes_at("1", 0)
    path = with_fields(write(genotypes, tmp_path / "x.vcf"), change)
    spectrum = read_data(path, popmap=genotypes.popmap, fold=True)
    assert spectrum.blocks.sum(axis=1).tolist() == [4] * 30


def test_tags_show_in_any_order(tmp_path, read):
    assert read(genotypes_at("pseudo", np.arange(1, 11))).segregating_sites == 120
    genotypes = genotypes_at("1", np.arange(1, 60))
    path = with_fields(
        write(genotypes, tmp_path / "x.vcf"), lambda n, *fields: (*fields[:3], "AG"[n % 2], "C")
    )
    assert read_data(path, popmap=genotypes.popmap, fold=True).segregating_sites == 120


@pytest.mark.parametrize(("chromosome", "positions"), [("0", 0), ("un", IN_TAGS)])
def test_placeholders_join_no_files(chromosome, positions, tmp_path):
    paths = [write(genotypes_at(chromosome, positions), tmp_path / f"{x}.vcf") for x in "st"]
    paths[1].write_text(paths[1].read_text().replace("\ts", "\tt"))
    with pytest.raises(InputError, match="is a placeholder for a position"):
        read_data(paths, popmap={"s0": "P", "t0": "Q"})
