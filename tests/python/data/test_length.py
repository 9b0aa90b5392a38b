"""The sequence length, by pattern of calls and by block, against the sites that were simulated."""

import dataclasses

import numpy as np
import pytest

import driftfit
from bench._genotypes import MISSING, Genotypes
from driftfit import Spectrum, read_data, write_sfs
from driftfit.errors import InputError


@pytest.fixture(scope="module")
def rad(split):
    """SNPs as a caller reports them, and the calls of all sites, which differ much in number."""
    rng = np.random.default_rng(1)
    whole = split.genotypes()
    rates = rng.beta(1, 1.5, (len(whole.dosages), 1)) * np.repeat([0.7, 1.1], 6)
    lost = rng.random(rates.shape) < rates
    genotypes = dataclasses.replace(whole, dosages=np.where(lost, np.uint8(MISSING), whole.dosages))
    called = 2 * (~lost).reshape(-1, 2, 6).sum(axis=2)
    return genotypes.take(genotypes.counts()[0] > 0), called[called.any(axis=1)]


@pytest.mark.parametrize("least", [(10, 10), (2, 8), (12, 0), (1, 1)])
def test_the_length_is_that_of_the_sites_with_enough_calls(least, rad, read):
    genotypes, called = rad
    share = np.all(called >= least, axis=1).mean()
    spectrum = read(genotypes, sequence_length=1e7, min_called=least)
    assert spectrum.sequence_length == pytest.approx(1e7 * share, rel=0.02)


def test_a_population_alone_loses_the_sites_at_which_it_has_no_calls(rad, read):
    genotypes, called = rad
    expected = pytest.approx(1e7 * np.mean(called[:, 1] > 0), rel=0.015)
    assert read(genotypes, sequence_length=1e7).subset("B").sequence_length == expected
    assert read(genotypes, sequence_length=1e7, populations=["B"]).sequence_length == expected


@pytest.mark.parametrize("fold", [False, True])
def test_sites_that_a_mask_leaves_no_cell_are_not_counted(fold, rad, read):
    genotypes, called = rad
    spectrum = read(genotypes, sequence_length=1e7, mask=["minor:3"], fold=fold)
    share = np.mean(called.sum(axis=1) >= 8)
    assert spectrum.sequence_length == pytest.approx(1e7 * share, rel=0.01)
    assert spectrum.mask("singletons").sequence_length == spectrum.sequence_length


@pytest.mark.parametrize("options", [{}, {"project": "auto"}, {"min_called": 10}], ids=str)
def test_sizes_are_unbiased(options, rad, read, split):
    genotypes, called = rad
    length = split.length * len(called) / len(split.genotypes().dosages)
    split.assert_recovered(read(genotypes, sequence_length=length, **options))


@pytest.mark.parametrize("suffix", [".npz", ".fs", ".tsv"])
def test_a_length_given_later_is_that_of_all_sites_surveyed(suffix, rad, read, split, tmp_path):
    expected = pytest.approx(read(rad[0], project=[8, 8], sequence_length=2e7).sequence_length)
    write_sfs(read(rad[0], project=[8, 8]), path := tmp_path / f"x{suffix}")
    stored = read_data(path, sequence_length=2e7)
    assert stored.sequence_length == expected
    fit = split.fit(read_data(path), sequence_length=2e7, intervals="none")
    assert fit.likelihood.sequence_length == expected
    assert f"Sequence length: {stored.sequence_length:,.0f} of 20,000,000 sites" in str(fit)
    fit.save(tmp_path / "x.fit")
    assert str(driftfit.load_fit(tmp_path / "x.fit")) == str(fit)
    assert stored.usable_length(round(stored.sequence_length)) == expected


def test_the_best_projection_leaves_each_population_a_sample(read):
    rng = np.random.default_rng(0)
    genotypes = Genotypes.random(3000, 16, 2)
    lost = rng.random((3000, 8)) < rng.beta(1, 1, (3000, 1))
    genotypes.dosages[:, 8:][lost] = MISSING
    assert min(read(genotypes, project="auto").sizes) >= 4


def test_a_record_that_fails_counts_as_a_deleted_line(tmp_path, assert_same):
    genotypes = Genotypes.random(600, 6, 2, missing=0.1)
    lines = genotypes.write_vcf(tmp_path / "x.vcf").read_text().splitlines(keepends=True)
    failed = [line.replace("PASS", "q10") if i % 5 == 0 else line for i, line in enumerate(lines)]
    (tmp_path / "x.vcf").write_text("".join(failed))
    (tmp_path / "y.vcf").write_text("".join(line for line in failed if "q10" not in line))
    first, second = (
        read_data(tmp_path / name, popmap=genotypes.popmap, sequence_length=1e6, project=[4, 4])
        for name in ("x.vcf", "y.vcf")
    )
    assert_same(first, second, but=["ledger"])


@pytest.mark.parametrize("gap", [slice(1500, None), slice(0, 600), slice(1000, 1500)], ids=str)
def test_callable_sites_that_the_data_lack_are_refused(gap, read, save):
    genotypes = Genotypes.random(3000, 4, 1)
    present = np.ones(3000, dtype=bool)
    present[gap] = False
    bed = save("x.regions", "1 0 100000\n1 50000 150000\n")
    assert read(genotypes, callable_bed=bed).sequence_length == 150_000
    with pytest.raises(InputError, match=r"x.regions: \d\d% of its sites .* no record"):
        read(genotypes.take(present), callable_bed=bed)


def test_scattered_regions_that_the_data_lack_are_refused(read, save):
    genotypes = Genotypes.random(6000, 4, 1)
    bed = save("x.regions", "".join(f"1 {i * 2000} {i * 2000 + 1500}\n" for i in range(150)))
    with pytest.raises(InputError, match="50% of its sites"):
        read(genotypes.take(genotypes.positions // 2000 % 2 == 0), callable_bed=bed)


@pytest.mark.parametrize("layout", ["clumps", "callable", "chromosomes", "spectra"])
def test_unequal_blocks_leave_the_errors_right(layout, split, read, save, tmp_path):
    rng = np.random.default_rng(2)
    genotypes, options = split.genotypes(), {"sequence_length": split.length}
    edges = np.append(0, np.cumsum(rng.dirichlet(np.full(60, 1.5))) * split.length).round()
    piece = np.searchsorted(edges, genotypes.positions) - 1
    within = genotypes.positions - edges[piece].astype(int)
    if layout in ("clumps", "callable"):
        genotypes = dataclasses.replace(genotypes, positions=within + (piece << 22))
    else:
        genotypes = dataclasses.replace(genotypes, positions=within, chromosomes=piece + 100)
    if layout == "callable":
        rows = (f"1 {i << 22} {(i << 22) + n:.0f}\n" for i, n in enumerate(np.diff(edges)))
        options = {"callable_bed": save("x.regions", "".join(rows))}
    spectrum = read(genotypes, **options)
    if layout == "spectra":
        for i in range(60):
            write_sfs(read(genotypes.take(piece == i)), tmp_path / f"{i}.fs")
        spectrum = read_data(sorted(tmp_path.glob("*.fs")), **options)
    fit = split.fit(spectrum)
    fisher = [*split.fit(spectrum, intervals="fisher").standard_errors.values()]
    np.testing.assert_allclose([*fit.standard_errors.values()], fisher, rtol=0.3)
    refits = driftfit.bootstrap(fit, 40)
    np.testing.assert_allclose([*refits.standard_errors().values()], fisher, rtol=0.45)


def test_a_survey_follows_blocks_that_are_pooled(rad, read, monkeypatch):
    spectrum = read(rad[0], block_size=100_000)
    monkeypatch.setattr(driftfit.data.projection, "MAX_ENTRIES", 2000)
    with pytest.warns(UserWarning, match="pools the 200 blocks into 50"):
        projected = spectrum.project([4, 4])
    np.testing.assert_allclose(projected.survey.block_shares(), 1 / 50, rtol=0.15)


def test_a_survey_must_suit_its_spectrum(rad, read):
    with pytest.raises(InputError, match="survey"):
        Spectrum(["A"], [4], [[1]], [1], survey=read(rad[0]).survey)
