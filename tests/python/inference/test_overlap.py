"""Likelihoods that are sums over overlapping spectra."""

import pickle
from itertools import combinations

import numpy as np
import pytest
from scipy.sparse import csr_array

import driftfit
from driftfit import Likelihood, Spectrum
from driftfit.cli.main import main
from driftfit.data import overlapping, parts_of
from driftfit.errors import InputError
from driftfit.inference.maximum import shared_sites

RATE, LENGTH = 1e-8, 2e7
SAMPLES = {"A": 4, "B": 3, "C": 4}
GRAPH = {
    "time_units": "generations",
    "demes": [
        {"name": "A", "epochs": [{"start_size": 10000}]},
        {"name": "B", "ancestors": ["A"], "start_time": 6000, "epochs": [{"start_size": 6000}]},
        {"name": "C", "ancestors": ["B"], "start_time": 2000, "epochs": [{"start_size": 4000}]},
    ],
}
MODEL = driftfit.Model(GRAPH)


def drawn(seed=0, blocks=1):
    """A joint spectrum of unlinked sites."""
    means = np.ma.filled(driftfit.expected_sfs(MODEL, SAMPLES), 0) * RATE * LENGTH
    counts = np.random.default_rng(seed).poisson(means.ravel() / blocks, (blocks, means.size))
    return Spectrum(
        list(SAMPLES),
        list(SAMPLES.values()),
        np.argwhere(means > -1),
        counts.sum(axis=0),
        sequence_length=LENGTH,
        blocks=csr_array(counts.astype(float)) if blocks > 1 else None,
    )


def pairs_of(joint):
    return [joint.subset(pair) for pair in combinations(joint.populations, 2)]


def fitted(data, rate=RATE, **options):
    return driftfit.fit(MODEL, data, rate, starts=1, threads=1, **options)


def errors(fit):
    return np.array([*fit.standard_errors.values()])


@pytest.fixture(scope="module")
def fit():
    return fitted(overlapping(pairs_of(drawn())))


@pytest.fixture
def obs_files(tmp_path):
    joint = drawn().replace(populations=None)
    paths = [tmp_path / f"x_jointDAFpop{pair}.obs" for pair in ("1_0", "2_0", "2_1")]
    for path in paths:
        driftfit.write_sfs(joint, path)
        path.write_text("1 observation\n" + path.read_text().split("\n", 1)[1])
    return [*map(str, paths)]


@pytest.mark.parametrize("rate", [None, RATE])
@pytest.mark.parametrize("folded", [False, True])
def test_it_is_the_sum_of_separate_likelihoods(rate, folded):
    joint = drawn().fold() if folded else drawn()
    parts = [
        joint.project({"C": 2, "A": 3}),
        joint.subset(["A", "B"]).mask("singletons"),
        joint.subset(["C"]).replace(sequence_length=LENGTH / 2),
    ]
    options = {"misidentification": 0.02, "fit_misidentification": not folded, "inbreeding": 0.1}
    like = Likelihood(MODEL, overlapping(parts), rate, **options)
    separate = [Likelihood(MODEL, part, rate, **options) for part in parts]
    x = np.array(like.vector()) * 1.1
    total = like.native.evaluate(x, "information")
    own = [one.native.evaluate(x, "information") for one in separate]
    for name in ("loglik", "gradient", "information"):
        np.testing.assert_allclose(getattr(total, name), sum(getattr(o, name) for o in own), 1e-9)
    for copy in (like.variant(threads=1), pickle.loads(pickle.dumps(like))):
        assert copy.native.evaluate(x).loglik == pytest.approx(total.loglik, rel=1e-12)
    values = [[like.native.evaluate(x + h * s).loglik for h in (1e-5, -1e-5)] for s in np.diag(x)]
    gradient = like.native.evaluate(x, "gradient").gradient
    np.testing.assert_allclose(gradient * x, np.dot(values, [1, -1]) / 2e-5, 1e-5, 1e-3)


def test_jax_adds_the_parts(fit):
    jax = pytest.importorskip("jax")
    like = fit.likelihood
    values = {name: 1.2 * value for name, value in like.initial.items()}
    value, gradient = jax.value_and_grad(driftfit.jax.loglik(like))(values)
    expected, slopes = like.value_and_grad(values)
    assert float(value) == pytest.approx(expected, rel=1e-5)
    assert {k: float(v) for k, v in gradient.items()} == pytest.approx(slopes, rel=1e-3)


def test_intervals_cover_where_plain_ones_do_not():
    truth, allowed, plain, covered = np.array([*MODEL.initial.values()]), [], [], []
    for seed in range(40):
        fit = fitted(overlapping(pairs_of(drawn(seed))))
        curvature = fit.curvature
        allowed.append((fit.x - truth) / errors(fit))
        plain.append((fit.x - truth) / np.sqrt(curvature.fisher.diagonal()) / curvature.scales)
        ends = np.array([*fit.intervals.values()])
        covered.append((ends[:, 0] <= truth) & (truth <= ends[:, 1]))
    # Of 200 scores, a mean square has an error of about 0.12, and a coverage one of 0.02.
    assert np.mean(covered) > 0.9
    assert 0.7 < np.mean(np.square(allowed)) < 1.3 < np.mean(np.square(plain))


@pytest.mark.parametrize(("rate", "folded"), [(RATE, False), (None, True)])
def test_blocks_and_the_model_agree_on_the_overlap(rate, folded):
    joint = drawn(blocks=2000).fold() if folded else drawn(blocks=2000)
    data = overlapping(pairs_of(joint)).mask("singletons")
    measured, modelled = fitted(data, rate), fitted(data.replace(blocks=None), rate)
    assert (measured.curvature.source, modelled.curvature.overlap) == ("blocks", "model")
    np.testing.assert_allclose(errors(measured), errors(modelled), 0.05)  # 3 / root(2 x 2000)
    assert "block bootstrap" in driftfit.bootstrap(measured, 3).method


def test_sizes_that_disagree_get_the_bound():
    joint = drawn()
    fit = fitted(overlapping([*pairs_of(joint)[:2], joint.project({"B": 2, "C": 2})]))
    np.testing.assert_allclose(fit.curvature.variability, 3 * fit.curvature.information)
    assert "by a bound" in str(fit)


def test_compare_charges_all_models_alike(fit, monkeypatch):
    null = fitted(fit.likelihood.data, fixed=MODEL.names[:1])
    both = driftfit.compare({"free": fit, "held": null})
    assert all(m.parameters < m.effective_parameters < 3 * m.parameters for m in both.models)
    assert "model's joint spectrum" in str(both)
    monkeypatch.setattr(shared_sites, "_MOST_CELLS", 0)
    null = fitted(fit.likelihood.data, fixed=MODEL.names[:1])
    for model in driftfit.compare({"free": fit, "held": null}).models:
        assert model.effective_parameters == pytest.approx(3 * model.parameters)


def test_a_saved_fit_keeps_its_parts(fit, tmp_path):
    fit.save(tmp_path / "x.fit")
    again = driftfit.load_fit(tmp_path / "x.fit")
    assert str(again) == str(fit)
    assert again.likelihood.value(again.params) == pytest.approx(fit.loglik)
    assert again.theta == pytest.approx(4 * fit.x[0] * RATE * LENGTH)
    assert "Misfit was not checked" in str(fit)
    pytest.importorskip("matplotlib")
    driftfit.write_report(again, tmp_path / "x.html")
    assert "They were not checked" in (tmp_path / "x.html").read_text()


@pytest.mark.parametrize(
    "operation",
    [
        lambda fit, data: data.subset(["A", "B"]),
        lambda fit, data: data.project([2, 2, 2]),
        lambda fit, data: data.segregating_sites,
        lambda fit, data: data.diversity("A"),
        lambda fit, data: data.fst("A", "B"),
        lambda fit, data: data.to_numpy(),
        lambda fit, data: data.ascertained_in(["A"]),
        lambda fit, data: driftfit.goodness_of_fit(fit),
        lambda fit, data: driftfit.bootstrap(fit),
        lambda fit, data: driftfit.with_intervals(fit, "fisher"),
        lambda fit, data: driftfit.with_intervals(fit, "parametric"),
    ],
)
def test_what_would_count_sites_twice_is_refused(fit, operation):
    with pytest.raises(InputError, match="needs one joint spectrum"):
        operation(fit, fit.likelihood.data)


def test_parts_that_cannot_be_joined_are_refused():
    first, second, _ = pairs_of(drawn())
    for parts, message in [
        ([], "a list of spectra"),
        ([first, first.subset(["B", "A"])], "same samples"),
        ([first, second.replace(populations=None)], "does not name"),
        ([first, second.replace(sequence_length=None)], "only some"),
        ([first, second.replace(sizes=[5, 5], called=second.cells.called)], "missing calls"),
    ]:
        with pytest.raises(InputError, match=message):
            overlapping(parts)


def test_pairwise_files_are_read_as_parts(obs_files, fit):
    options = {"populations": list(SAMPLES), "sequence_length": "total"}
    like = Likelihood(MODEL, driftfit.read_data(obs_files[::-1], **options), RATE)
    assert like.value() == pytest.approx(fit.likelihood.value(), rel=1e-12)
    few = driftfit.read_data(obs_files, project=[2, 3, 3], rename={"C": "D"}, **options)
    found = {part.populations: part.sizes for part in parts_of(few)}
    assert found == {("A", "B"): (2, 3), ("A", "D"): (2, 3), ("B", "D"): (3, 3)}


def test_the_commands_fit_pairs_and_write_no_joint_spectrum(obs_files, tmp_path, capsys):
    assert main(["fit", "isolation", *obs_files, "--starts", "2"]) == 0
    assert "3 overlapping spectra of up to" in (out := capsys.readouterr().out)
    assert "N_pop2" in out
    for name in ("y.fs", "y.tsv", "y_DSFS.obs"):
        assert main(["convert", *obs_files, "-o", str(tmp_path / name)]) == 2
        assert "needs one joint spectrum" in capsys.readouterr().err
    stored = str(tmp_path / "y.npz")
    assert main(["convert", *obs_files, "--populations", "A,B,C", "-o", stored]) == 0
    assert len(parts_of(driftfit.read_sfs(stored))) == 3
    pair = driftfit.read_sfs(stored, ["C", "A"])
    np.testing.assert_array_equal(pair.to_numpy(), drawn().subset(["C", "A"]).to_numpy())
    with pytest.raises(InputError, match="none of the overlapping spectra has A"):
        driftfit.read_sfs(stored, ["A"])
