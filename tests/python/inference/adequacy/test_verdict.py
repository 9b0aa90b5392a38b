import json

import demes
import numpy as np
import pytest

import driftfit
from driftfit import Spectrum, examples
from driftfit.data.cells import Cells
from driftfit.data.genotyping import AxisCalls, Genotyping, as_chances
from driftfit.errors import LimitError
from driftfit.inference.adequacy import counting
from driftfit.inference.maximum.curvature import replicates_of
from driftfit.inference.prediction import Prediction

SIZES = (6, 4, 2)
PATTERNS = [SIZES, (4, 4, 2), (6, 2, 0), (2, 0, 2)]
DROPOUT = AxisCalls(calls=as_chances([[1, 0, 0], [0.1, 0.8, 0.1], [0, 0, 1]]))
ERRORS = AxisCalls(calls=as_chances([[0.99, 0.01, 0], [0.1, 0.8, 0.1], [0, 0.01, 0.99]]))


def tree(pulse=0.0):
    builder = demes.Builder(defaults={"epoch": {"start_size": 1000}})
    builder.add_deme("A")
    for name, time in (("B", 900), ("C", 2000)):
        builder.add_deme(name, ancestors=["A"], start_time=time)
    if pulse:
        builder.add_pulse(sources=["A"], dest="B", time=10, proportions=[pulse])
    return builder.resolve()


def held(data, *rate, graph=None, **options):
    return driftfit.fit(driftfit.Model(graph or tree(), {"parameters": []}), data, *rate, **options)


def exact(patterns=(SIZES,), prepare=lambda data: data, genotyping=None, graph=None, **options):
    """What the likelihood itself expects of a million SNPs in each pattern of calls."""
    cells = Cells.join([Cells.grid(sizes) for sizes in patterns])
    ones = np.ones(len(cells.derived))
    flat = Spectrum(
        list("ABC"), SIZES, cells.derived, ones, called=cells.called, genotyping=genotyping
    )
    like = held(prepare(flat), graph=graph, **options).likelihood
    cells, shares = like.observations.cells, like.native.evaluate([], "scores").probabilities
    return like.data.replace(configs=cells.derived, called=cells.called, counts=1e6 * shares)


def patterns_of(fit):
    return [departure.pattern for departure in fit.adequacy.departures]


def assert_no_residual(fit, least):
    counts = [*counting.ClassCounter(fit, replicates_of(fit.likelihood, ())).counts()]
    assert len(counts) >= least
    # A pair's projection takes the two axes' missing calls as independent, which miscalls can show.
    data = fit.likelihood.data
    error = 1e-4 if data.called is None or data.genotyping.certain else 1e-3
    for count in counts:
        assert count.expected == pytest.approx(count.observed, rel=error, abs=1), count.of
    assert fit.adequacy.fits


@pytest.mark.parametrize("patterns", [[SIZES], PATTERNS], ids=["complete", "missing"])
@pytest.mark.parametrize(
    ("prepare", "genotyping", "options"),
    [
        (lambda data: data, None, {}),
        (lambda data: data.fold().mask("singletons"), None, {}),
        (lambda data: data.mask("derived:2"), None, {"misidentification": 0.1}),
        (lambda data: data.fold(), None, {"inbreeding": {"A": 0.6}}),
        (lambda data: data.ascertained_in(["A"]), None, {}),
        (lambda data: data, Genotyping((DROPOUT,) * 3), {}),
        (lambda data: data.fold(), Genotyping((ERRORS,) * 3, sure_copies=2), {}),
    ],
    ids=["plain", "masked", "misidentified", "inbred", "ascertained", "dropout", "doubt"],
)
def test_the_true_model_leaves_no_residual(patterns, prepare, genotyping, options):
    assert_no_residual(held(exact(patterns, prepare, genotyping, **options), **options), 15)


def test_only_the_panel_is_checked_if_ascertainment_hides_too_many_cells(monkeypatch):
    monkeypatch.setattr(counting, "_MOST_UNASCERTAINED", 0)
    fit = held(exact(PATTERNS, lambda data: data.mask("singletons").ascertained_in(["A", "B"])))
    assert_no_residual(fit, 10)
    assert fit.adequacy.classes < 16


@pytest.mark.parametrize("patterns", [[SIZES], PATTERNS], ids=["complete", "missing"])
def test_the_worst_pattern_is_named(patterns):
    inbred = held(exact(patterns, inbreeding={"A": 0.5}).fold())
    assert patterns_of(inbred)[0] == "even counts are in excess in A, as under inbreeding"
    admixed = held(exact(patterns, graph=tree(pulse=0.3)))
    assert "SNPs shared by A and B are in excess" in patterns_of(admixed)[:3]
    data = exact(patterns)
    lone = (data.configs[:, 0] == 1) & (data.cells.called[:, 0] > 2)
    thinned = held(data.replace(counts=data.counts * np.where(lone, 0.5, 1)))
    assert patterns_of(thinned)[0] == "singletons are scarce in A"


def test_a_wrong_number_of_snps_is_misfit(noiseless):
    data = noiseless(tree(), {"A": 4, "B": 4}, 10)
    assert held(data, 1e-7).adequacy.fits
    assert patterns_of(held(data, 2e-7)) == ["SNPs as a whole are scarce"]


def test_linkage_is_allowed_for(example_fit, split_fit):
    assert str(example_fit.adequacy).endswith("allowing for linkage by 50 blocks.")
    assert (example_fit.adequacy.fits, split_fit.adequacy.fits) == (True, False)
    data = split_fit.likelihood.data
    copied = data.replace(counts=100 * data.counts, blocks=100 * data.blocks)
    again = driftfit.fit("isolation", copied, 100 * examples.MUTATION_RATE, starts=1)
    worst = split_fit.adequacy.departures[0]
    assert again.adequacy.departures[0].z == pytest.approx(worst.z, rel=1e-2)
    copies = np.random.default_rng(1).multinomial(50, np.full(50, 1 / 50), 100)
    spectra = [data.replace(counts=row @ data.blocks, blocks=None) for row in copies]
    resampled = driftfit.fit(
        "isolation", data, examples.MUTATION_RATE, starts=1, bootstraps=spectra
    )
    assert resampled.adequacy.source == "bootstraps"
    assert resampled.adequacy.departures[0].z == pytest.approx(worst.z, rel=0.2)


def test_without_enough_blocks_only_gross_misfit_is_raised(split_fit):
    data = split_fit.likelihood.data
    for blocks, words in ((None, "no blocks"), (data.blocks[:3], "too few blocks")):
        counts = data.counts if blocks is None else blocks.sum(axis=0)
        fit = driftfit.fit("isolation", data.replace(counts=counts, blocks=blocks), starts=1)
        assert "No gross misfit" in str(fit)
        assert words in str(fit)


def test_it_is_in_every_output(split_fit, tmp_path):
    pattern = split_fit.adequacy.departures[0].pattern
    assert "of the best.\nMISFIT: " in str(split_fit)
    assert pattern in str(split_fit)
    found = json.loads(json.dumps(split_fit.to_dict(), allow_nan=False))["adequacy"]
    assert (found["fits"], found["departures"][0]["pattern"]) == (False, pattern)
    driftfit.write_report(split_fit, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert pattern in page
    assert 'class="verdict failed"' in page


def test_a_check_that_cannot_be_made_loses_no_fit(monkeypatch):
    def refuse(*_, **__):
        raise LimitError("it is too large")

    monkeypatch.setattr(Prediction, "hidden", refuse)
    fit = held(exact())
    assert fit.adequacy.fits is None
    assert "Misfit was not checked: it is too large." in str(fit)


@pytest.mark.parametrize("sizes", [{"A": 2}, {"A": 1, "B": 1}, {"A": 3, "B": 1}])
def test_the_smallest_samples(noiseless, sizes):
    assert held(noiseless(tree(), sizes, 100)).adequacy.fits


def test_the_cabbage_needs_inbreeding(test_data):
    folder = test_data / "imperfect" / "cabbage"
    data = driftfit.read_sfs(folder / "data.fs").replace(populations=["cabbage"]).fold()
    outbred, inbred = (
        driftfit.fit(folder / "model.yaml", data, inbreeding=f, intervals="none")
        for f in (0, "fit")
    )
    assert patterns_of(outbred)[0].startswith("even counts are in excess")
    assert inbred.adequacy.fits
