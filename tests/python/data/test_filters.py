"""Filters on rare alleles: found, named, conditioned on or refused; and clean data left alone."""

import dataclasses
import shutil
from pathlib import Path

import msprime
import numpy as np
import pytest

import driftfit
from bench._genotypes import Genotypes
from driftfit import Spectrum, read_data, write_sfs
from driftfit.cli.main import main
from driftfit.data import floors, masks
from driftfit.data.cells import Cells
from driftfit.data.floors import Floor
from driftfit.errors import InputError

A, B = slice(0, 12), slice(12, 24)


@pytest.fixture(scope="module")
def whole(split):
    return split.genotypes(12)


def with_missing(genotypes, share=0.2):
    return genotypes.masked(share, np.random.default_rng(0))


def by_count(genotypes, count=3):
    return genotypes.take(genotypes.counts()[0] >= count)


def by_frequency(genotypes):
    minor, called = genotypes.counts()
    return genotypes.take(minor >= 0.05 * called)


def said(spectrum):
    return " ".join(finding.text for finding in spectrum.findings)


FILTERS = {
    "count": (by_count, "a minor count of 3 or more"),
    "count, missing calls": (lambda g: by_count(with_missing(g)), "a minor count of 3 or more"),
    "frequency": (lambda g: by_frequency(with_missing(g)), "a minor frequency of 5% or more"),
    "calls dropped later": (lambda g: with_missing(by_count(g), 0.1), "a minor count of 3 or"),
    "ALT alone": (lambda g: g.take(g.dosages.sum(axis=1) >= 3), "a minor count of 3 or more"),
    "in either": (
        lambda g: g.take((g.counts(A)[0] >= 2) | (g.counts(B)[0] >= 2)),
        "a minor count of 2 or more in some population",
    ),
    "in one": (lambda g: g.take(g.counts(A)[0] >= 2), "a minor count of 2 or more in A"),
}


@pytest.mark.parametrize("name", FILTERS)
def test_a_filter_is_found_and_allowed_for(name, whole, read, split):
    apply, words = FILTERS[name]
    spectrum = read(apply(whole), sequence_length=split.length)
    assert f"filtered for {words}" in said(spectrum)
    split.assert_recovered(spectrum)


@pytest.mark.parametrize(
    "options", [{"project": [16, 16]}, {"project": "auto"}, {"mask": ["singletons"]}], ids=str
)
def test_it_is_found_before_other_options_apply(options, whole, read, split):
    spectrum = read(by_frequency(with_missing(whole)), sequence_length=split.length, **options)
    split.assert_recovered(spectrum)


def test_it_is_found_over_samples_that_are_left_out(whole, read, split):
    popmap = {name: home for i, (name, home) in enumerate(whole.popmap.items()) if i % 4}
    spectrum = read(by_frequency(with_missing(whole)), popmap=popmap, sequence_length=split.length)
    assert "5% or more over more samples" in said(spectrum)
    split.assert_recovered(spectrum)


def test_it_is_found_in_a_bare_spectrum(whole, read, tmp_path, assert_same):
    write_sfs(read(by_count(whole), min_minor="none", fold=True), path := tmp_path / "x.fs")
    expected = read(whole, fold=True, populations=["B"], project=[16], mask=["minor:2"])
    spectrum = read_data(path, project={"B": 16})
    lacking = ["blocks", "survey", "ledger", "genotyping"]
    assert_same(spectrum, expected, but=["counts", "findings", *lacking])
    np.testing.assert_allclose(spectrum.observations().counts, expected.observations().counts)


def test_what_cannot_be_allowed_for_is_refused(whole, read):
    with pytest.raises(InputError, match=r"x\.vcf: .*within each population"):
        read(whole.take((whole.counts(A)[0] >= 2) & (whole.counts(B)[0] >= 2)))
    with pytest.raises(InputError, match=r"cannot be allowed for without that population"):
        read(whole.take(whole.counts(A)[0] >= 2), populations=["B"])
    with pytest.raises(InputError, match=r"count of 5 or more; with 8 chromosomes, only 0"):
        read(by_count(whole, 5), project=[4, 4])


def test_the_option_overrides_it(whole, read, assert_same):
    assert not len(read(by_count(whole), min_minor="none").masked.derived)
    assert_same(read(whole, min_minor=3), read(whole, mask=["minor:2"]), but=["findings"])
    missing = with_missing(whole)
    expected = by_frequency(missing).dosages.shape[0]
    assert read(missing, min_minor="5%").segregating_sites == expected
    for bad in ("0.05", "60%", "rare", -1):
        with pytest.raises(InputError, match="--min-minor must be"):
            read(whole, min_minor=bad)


def test_it_is_printed_and_stored(whole, tmp_path, monkeypatch, capsys, assert_same):
    monkeypatch.chdir(tmp_path)
    by_frequency(with_missing(whole)).write_vcf("x.vcf")
    whole.write_popmap("popmap")
    for line in (
        "sfs x.vcf --popmap popmap --sequence-length 2e7 -o x.npz",
        "fit isolation x.npz --mutation-rate 1.25e-8 --starts 1 --save x.fit",
    ):
        assert main(line.split()) == 0
        assert "frequency of 5% or more, so rarer ones are masked" in capsys.readouterr().out
    stored = driftfit.load_fit("x.fit").likelihood.data
    assert_same(stored, read_data("x.vcf", popmap="popmap", sequence_length=2e7))
    with pytest.raises(InputError, match="cannot undo"):
        read_data("x.npz", min_minor="none")


def test_version_1_files_keep_their_numbers(tmp_path):
    """The fit is of 0.1.0, to filtered SNPs with missing calls, and was given a length."""
    path = Path(__file__).with_name("filtered_version_1.fit")
    fit = driftfit.load_fit(path)
    assert fit.likelihood.sequence_length == 1e6
    assert fit.likelihood.value(fit.params) == pytest.approx(fit.loglik, abs=1e-6)
    shutil.unpack_archive(path, tmp_path, "zip")
    spectrum = read_data(tmp_path / "data.npz")
    assert (spectrum.findings, len(spectrum.masked.derived)) == ((), 0)
    assert spectrum.sequence_length == pytest.approx(1924572.775486152, rel=1e-12)
    again = driftfit.fit(fit.model, spectrum, 1.25e-8, 1e6, starts=1)
    assert again.standard_errors == pytest.approx(fit.standard_errors, rel=1e-5)
    assert "count of 3" in said(read_data(tmp_path / "data.npz", min_minor="auto"))


@pytest.mark.parametrize(
    "floor",
    [Floor(3), Floor(2, 0.2, unseen=3), Floor(2, population="B"), Floor(1, 0.3, any_axis=True)],
    ids=str,
)
def test_a_floor_lists_the_cells_that_it_hides(floor):
    patterns = np.array([[6, 9], [0, 7], [3, 1], [8, 8]])
    grid = Cells.join([Cells.grid(row) for row in patterns.tolist()])
    expected = grid.take(floor.hides(grid, "AB")).distinct()[0]
    np.testing.assert_equal(masks.cells_under(floor, patterns, ["A", "B"]).distinct()[0], expected)


@pytest.mark.parametrize("history", ["recent", "deep", "bottleneck"])
@pytest.mark.parametrize("diploids", [(1, 1), (2, 1), (3, 3), (12, 12)], ids=str)
def test_clean_data_is_left_alone(history, diploids):
    rng = np.random.default_rng(0)
    demography = msprime.Demography.isolated_model([100 if history == "bottleneck" else 5000] * 3)
    demography.add_population_parameters_change(200, initial_size=5000)
    demography.add_population_split(1e5 if history == "deep" else 2000, derived=[0, 1], ancestral=2)
    loci = msprime.sim_ancestry(
        dict(enumerate(diploids)), demography=demography, num_replicates=60, random_seed=1
    )
    trees = (
        msprime.sim_mutations(ts, 3e-4, discrete_genome=False, random_seed=seed)
        for seed, ts in enumerate(loci, 1)
    )
    pairs = np.concatenate([ts.genotype_matrix() > 0 for ts in trees]).reshape(-1, sum(diploids), 2)
    member = np.repeat(np.eye(2, dtype=int), diploids, axis=0)
    for inbreeding, missing in [(0, 0), (0, 0.3), (0.95, 0), (1, 0.1)]:
        selfed = rng.random(pairs.shape[:2]) < inbreeding
        called = rng.random(pairs.shape[:2]) >= missing
        dosages = np.where(selfed, 2 * pairs[:, :, 0], pairs.sum(axis=2)) * called
        cells = Cells(dosages @ member, 2 * called @ member)
        assert floors.find(cells, np.ones(len(dosages)), ["A", "B"]) == []


def test_a_spectrum_that_only_rises_shows_no_filter(read):
    genotypes = Genotypes.random(3000, 10, 2)
    dosages = np.random.default_rng(0).integers(3, size=genotypes.dosages.shape, dtype=np.uint8)
    findings = read(dataclasses.replace(genotypes, dosages=dosages)).findings
    assert [finding.topic for finding in findings] == ["inbreeding"]


def test_a_mask_that_matches_nothing_is_refused():
    with pytest.raises(InputError, match="matches no SNP"):
        Spectrum(["A"], [4], [[1]], [1]).mask("minor:0")


@pytest.mark.parametrize("name", ["x.npz", "x.fs", "x.tsv"])
def test_a_blurred_floor_that_takes_most_snps_is_masked_by_the_fit(
    name, whole, read, split, tmp_path
):
    genotypes = with_missing(by_count(whole, 5), 0.1)
    options = {"sequence_length": split.length, "project": [8, 8]}
    spectrum, plain = read(genotypes, **options), read(genotypes, min_minor="none", **options)
    assert spectrum.segregating_sites == plain.segregating_sites
    write_sfs(spectrum, tmp_path / name)
    fit = split.fit(read_data(tmp_path / name), intervals="none")
    assert "so rarer ones are masked" in said(fit.likelihood.data)
    expected = split.fit(read(genotypes, min_minor=5, **options), intervals="none")
    assert fit.loglik == pytest.approx(expected.loglik)
    overridden = split.fit(read_data(tmp_path / name, min_minor="none"), intervals="none")
    assert not len(overridden.likelihood.data.masked.derived)
    with pytest.raises(InputError, match=r"cannot be allowed for.*--min-minor none"):
        split.fit(read(genotypes, project=[4, 4]))
