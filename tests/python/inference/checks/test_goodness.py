import itertools

import demes
import numpy as np
import pytest

import driftfit
from driftfit import Spectrum

SAMPLES = {"A": 4, "B": 3, "C": 2, "D": 1}


def tree(pulse=0.0):
    builder = demes.Builder(defaults={"epoch": {"start_size": 1000}})
    builder.add_deme("A")
    for name, parent, time in (("B", "A", 300), ("C", "A", 900), ("D", "C", 200)):
        builder.add_deme(name, ancestors=[parent], start_time=time)
    if pulse:
        builder.add_pulse(sources=["C"], dest="B", time=50, proportions=[pulse])
    return builder.resolve()


def judged(data, **options):
    model = driftfit.Model(tree(), {"parameters": []})
    return driftfit.goodness_of_fit(driftfit.fit(model, data, **options))


def with_missing_calls():
    """The exact spectrum, when sites have three patterns of calls."""
    parts = []
    for weight, sizes in ((5, (4, 3, 2, 1)), (3, (3, 3, 1, 1)), (0.2, (1, 0, 2, 1))):
        dense = driftfit.expected_sfs(tree(), dict(zip(SAMPLES, sizes, strict=True)))
        rows = np.argwhere(dense)
        parts.append((rows, weight * dense[*rows.T], np.broadcast_to(sizes, rows.shape)))
    configs, counts, called = map(np.concatenate, zip(*parts, strict=True))
    return Spectrum(list(SAMPLES), list(SAMPLES.values()), configs, counts, called=called)


@pytest.mark.parametrize(("missing", "folded", "masked"), [*itertools.product([0, 1], repeat=3)])
def test_the_true_model_leaves_no_residual(noiseless, missing, folded, masked):
    data = with_missing_calls() if missing else noiseless(tree(), SAMPLES)
    data = data.fold() if folded else data
    goodness = judged(data.mask("singletons") if masked else data)
    assert len(goodness.marginals) == 3 + 6 - missing  # a lone chromosome has no spectrum
    for marginal in goodness.marginals:
        assert marginal.expected == pytest.approx(marginal.observed, rel=1e-5, nan_ok=True)
    assert len(goodness.statistics) == 3 + 6 + 3 + 3 + 9 + 3
    assert abs(goodness.worst(1)[0].z) < 1e-3


def test_misidentification_reaches_the_expected_spectra():
    true = driftfit.expected_sfs(tree(), {"A": 4, "B": 3})
    data = Spectrum.from_numpy(0.9 * true + 0.1 * true[::-1, ::-1], ["A", "B"])
    for marginal in judged(data, misidentification=0.1).marginals:
        assert np.nanmax(np.abs(marginal.residuals)) < 1e-3


def test_gene_flow_that_the_model_lacks_shows_in_f4(noiseless):
    data = noiseless(tree(pulse=0.2), SAMPLES, 10)
    found = {statistic.label: statistic for statistic in judged(data).statistics}
    f4 = found["f4(A, B; C, D)"]
    assert f4.observed == pytest.approx(data.f4("A", "B", "C", "D", per_site=True))
    assert f4.expected == pytest.approx(0, abs=1e-12)
    assert f4.z < -3
    assert found["FST(A, B)"].observed == pytest.approx(data.fst("A", "B"))


def test_errors_from_blocks_agree_with_those_from_bootstraps(split_fit):
    data, rng = split_fit.likelihood.data, np.random.default_rng(1)
    copies = rng.multinomial(50, np.full(50, 1 / 50), 150)
    bootstraps = [data.replace(counts=row @ data.blocks, blocks=None) for row in copies]
    fits = [
        driftfit.fit("isolation", data.replace(blocks=None), starts=1, bootstraps=given)
        for given in (bootstraps, None)
    ]
    resampled, unlinked, jackknife = (
        np.array([s.standard_error for s in driftfit.goodness_of_fit(fit).statistics])
        for fit in (*fits, split_fit)
    )
    assert resampled == pytest.approx(jackknife, rel=0.2)
    assert np.all(unlinked < jackknife / 2)
