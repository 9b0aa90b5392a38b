"""What was measured of the genotypes stays with a spectrum, through all that is done to it."""

import json
import shlex
import warnings

import jax
import numpy as np
import pytest

import driftfit
import driftfit.jax
from bench._imperfect import MODEL, MUTATION_RATE, Design, unlinked_genome, write
from driftfit.cli.main import main
from driftfit.errors import InputError

KINDS = {
    "shallow": (Design(depth=4, inbreeding=0.3), {}),
    "lines": (Design(inbreeding=0.95, strays=0.003), {}),
    "inbred": (Design(inbreeding=0.4), {}),
    "ascertained": (Design(), {"ascertained_in": ["A"]}),
}


@pytest.fixture(scope="module")
def spectra(tmp_path_factory):
    genome, found = unlinked_genome(2, 6000), {}
    for kind, (design, options) in KINDS.items():
        vcf, popmap, length = write(genome, design, tmp_path_factory.mktemp(kind))
        found[kind] = driftfit.read_vcf(vcf, popmap, sequence_length=length, **options)
    return found


@pytest.fixture(scope="module", params=KINDS)
def data(request, spectra):
    return spectra[request.param]


def fitted(data, model="migration+symmetric", **options):
    return driftfit.fit(model, data, MUTATION_RATE, starts=1, **options)


@pytest.fixture(scope="module")
def fit(data):
    return fitted(data)


def at_the_truth(data):
    return driftfit.Likelihood(driftfit.Model(MODEL), data, MUTATION_RATE)


def assert_suits_the_truth(data):
    """The score at the truth is within chance of 0, which is a chi-squared of 5 degrees."""
    assert 2 * (fitted(data, intervals="none").loglik - at_the_truth(data).value()) < 20


def test_an_npz_file_keeps_it(data, tmp_path):
    driftfit.write_sfs(data, tmp_path / "x.npz")
    again = driftfit.read_sfs(tmp_path / "x.npz")
    assert (again.genotyping, again.findings) == (data.genotyping, data.findings)
    assert at_the_truth(again).value() == at_the_truth(data).value()


@pytest.mark.parametrize("suffix", [".tsv", ".csv", ".fs"])
def test_a_text_file_keeps_it_for_driftfit_alone(data, tmp_path, suffix):
    if data.called is not None:  # which a text file cannot hold
        data = data.project([20, 20]) if suffix == ".fs" else data.with_calls(24)
    with pytest.warns(UserWarning, match="only driftfit will allow for"):
        driftfit.write_sfs(data, tmp_path / f"x{suffix}")
    again = driftfit.read_sfs(tmp_path / f"x{suffix}")
    assert again.genotyping == data.genotyping
    assert again.segregating_sites == pytest.approx(data.segregating_sites)
    assert at_the_truth(again).value() == pytest.approx(at_the_truth(data).value())


def test_a_damaged_comment_is_refused(spectra, tmp_path):
    path = tmp_path / "x.fs"
    with pytest.warns(UserWarning, match="only driftfit"):
        driftfit.write_sfs(spectra["inbred"], path)
    path.write_text(path.read_text().replace("sure_copies", "copies"))
    with pytest.raises(InputError, match="in the comments at the top"):
        driftfit.read_sfs(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data,
        lambda data: data.fold(),
        lambda data: data.mask("singletons"),
        lambda data: data.project([18, 15]),
        lambda data: data.project([20, 20]).project([16, 16]).fold(),
        lambda data: data.subset(["B", "A"]),
        lambda data: data.without_doubt(),
    ],
    ids=["as read", "fold", "mask", "project", "project twice", "reorder", "without doubt"],
)
def test_the_truth_still_fits(data, change):
    assert_suits_the_truth(change(data))


def test_one_population_still_has_the_right_number_of_snps(data):
    like = at_the_truth(part := data.subset(["A"]))
    expected = like.native.evaluate(like.vector()).expected_sites
    assert part.segregating_sites == pytest.approx(expected, abs=3.5 * expected**0.5)


def test_the_panel_cannot_be_dropped(spectra):
    with pytest.raises(InputError, match="ascertained in A, so one of those must be kept"):
        spectra["ascertained"].subset(["B"])


def test_the_loss_of_rare_alleles_is_told(spectra):
    data = spectra["shallow"]
    for changed in data.project([20, 20]), data.subset(["A"]):
        assert f"under {data.genotyping.sure_copies} copies are masked" in changed.findings[-1].text
    sizes, kept = data.recommend_projection()
    assert data.project(sizes).segregating_sites <= kept < 0.7 * data.segregating_sites


def added(folder, *parts):
    for number, part in enumerate(parts):
        driftfit.write_sfs(part, folder / f"{number}.npz")
    return driftfit.read_data(sorted(folder.glob("*.npz")))


def test_a_spectrum_added_to_itself_doubles_the_gradient(data, tmp_path):
    double = added(tmp_path, data, data)
    assert double.segregating_sites == 2 * data.segregating_sites
    once, twice = (at_the_truth(own).value_and_grad()[1] for own in (data, double))
    assert twice == pytest.approx({name: 2 * slope for name, slope in once.items()})


def test_parts_of_unlike_genotyping(spectra, tmp_path):
    with pytest.raises(InputError, match="ascertained in different populations"):
        added(tmp_path, spectra["inbred"], spectra["ascertained"])
    vcf, popmap, length = write(unlinked_genome(3, 6000), Design(inbreeding=0.5), tmp_path)
    both = added(
        tmp_path, spectra["inbred"], driftfit.read_vcf(vcf, popmap, sequence_length=length)
    )
    assert [axis.inbreeding for axis in both.genotyping.axes] == pytest.approx([0.45] * 2, abs=0.02)
    assert_suits_the_truth(both)


@pytest.mark.parametrize("inbreeding", ["auto", {"A": "fit", "B": 0.35}])
def test_a_saved_fit_keeps_it(data, tmp_path, inbreeding):
    fit = fitted(data, inbreeding=inbreeding, intervals="fisher")
    fit.save(tmp_path / "x.fit")
    again = driftfit.load_fit(tmp_path / "x.fit")
    assert again.likelihood.value(again.params) == pytest.approx(fit.loglik)
    assert str(again) == str(fit)
    assert json.loads(json.dumps(again.to_dict()))


def test_the_true_model_passes_its_checks(fit):
    checks = driftfit.goodness_of_fit(fit)
    assert max(abs(statistic.z) for statistic in checks.statistics) < 3.5
    for marginal in checks.marginals:
        assert np.nansum(marginal.expected) == pytest.approx(np.nansum(marginal.observed), rel=0.03)
        assert np.nanmean(marginal.residuals**2) < 2


def test_bootstraps_agree_with_the_curvature(fit):
    for parametric in [False] + [True] * (fit.likelihood.data.called is None):
        refits = driftfit.bootstrap(fit, 12, parametric=parametric)
        for name, error in fit.standard_errors.items():
            assert 0.4 < refits.standard_errors()[name] / error < 2.5
            assert np.median(refits.estimates[name]) == pytest.approx(
                fit.params[name], abs=1.5 * error
            )


def test_simulated_genomes_cannot_stand_for_it(spectra):
    with pytest.raises(InputError, match="simulated genomes have no inbreeding"):
        driftfit.bootstrap(fitted(spectra["inbred"]), 2, parametric=True, recombination_rate=1e-8)


def test_compare_tests_for_inbreeding(spectra):
    data = spectra["inbred"]
    fits = {"outbred": fitted(data, inbreeding=0), "inbred": fitted(data, inbreeding="fit")}
    (test,) = driftfit.compare(fits).tests
    assert test.p < 1e-6
    with pytest.raises(InputError, match="cannot be compared"):
        driftfit.compare(fits | {"array": fitted(data, ascertained_in=["A"])})


def test_the_report_tells_of_it(spectra, tmp_path):
    driftfit.write_report(fitted(spectra["shallow"], inbreeding={"A": "fit"}), tmp_path / "x.html")
    page = (tmp_path / "x.html").read_text()
    assert all(words in page for words in ("called again", "fitted in A", "F_A", "<img"))


def test_jax_gives_the_same_value_and_gradient(spectra):
    model = driftfit.Model(MODEL)
    like = driftfit.Likelihood(model, spectra["lines"], MUTATION_RATE, inbreeding="fit")
    with jax.enable_x64():
        found = jax.jit(jax.value_and_grad(driftfit.jax.loglik(like)))(like.initial)
        assert found == like.value_and_grad()


def test_momi2_names_the_populations_outside_the_panel(tmp_path):
    saved = {
        "sampled_pops": ["A", "B"],
        "folded": False,
        "non_ascertained_pops": ["B"],
        "configs": [[[3, 1], [4, 0]], [[2, 2], [1, 3]], [[4, 0], [3, 1]]],
        "(locus,config_id,count)": [[0, 0, 5], [0, 1, 7], [0, 2, 11]],
    }
    (tmp_path / "x.json").write_text(json.dumps(saved))
    data = driftfit.read_sfs(tmp_path / "x.json")
    assert (data.genotyping.ascertained_in, data.segregating_sites) == ((0,), 12)


class TestCommands:
    @pytest.fixture
    def run(self, spectra, tmp_path, monkeypatch, capsys):
        monkeypatch.chdir(tmp_path)
        for kind, data in spectra.items():
            driftfit.write_sfs(data, f"{kind}.npz")

        def run(command, status=0):
            with warnings.catch_warnings():
                warnings.simplefilter("always")
                assert main(shlex.split(command)) == status
            return "".join(capsys.readouterr())

        return run

    fit = f"fit migration+symmetric --mutation-rate {MUTATION_RATE} --starts 1"

    def test_the_options_are_those_of_python(self, run, spectra):
        right = fitted(spectra["inbred"], inbreeding={"A": "fit", "B": 0.4}, ascertained_in=["B"])
        options = "--inbreeding A=fit,B=0.4 --ascertained-in B"
        printed = run(f"{self.fit} inbred.npz {options} --save x.fit")
        assert driftfit.load_fit("x.fit").loglik == pytest.approx(right.loglik, abs=1e-3)
        assert "F is fitted in A, 0.4 in B" in printed

    def test_a_renamed_population_keeps_its_own(self, run, spectra):
        run("convert lines.npz -o x.npz --populations B,A --rename A=North")
        assert driftfit.read_sfs("x.npz").genotyping.axes == spectra["lines"].genotyping.axes[::-1]

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ("--inbreeding C=0.2", "no population C"),
            ("--ascertained-in C", "no population C"),
            ("--inbreeding 2", "from 0 to 1"),
            ("--genotypes calls", "do not apply: --genotypes"),
        ],
    )
    def test_options_that_cannot_apply(self, run, options, message):
        assert message in run(f"{self.fit} inbred.npz {options}", 2)

    def test_no_projection_is_advised_for_uncertain_calls(self, run):
        assert "best projection" not in run("sfs shallow.npz -o x.npz")
        printed = run("sfs shallow.npz -o x.fs")
        assert "copies are masked" in printed
        assert "only driftfit will allow for" in printed
