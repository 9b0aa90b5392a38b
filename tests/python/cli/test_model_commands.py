import json
import shlex
import subprocess
import sys
from pathlib import Path

import demes
import numpy as np
import pytest

import driftfit
from driftfit import examples
from driftfit.cli.main import main

GENOME = "--samples North=4,South=3 --mutation-rate 1e-7 --sequence-length 1e5 --seed 1"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command beside the example's files, and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    examples.copy_to(tmp_path)

    def call(command, status=0):
        assert main(shlex.split(command)) == status
        printed = capsys.readouterr()
        return printed.err if status == 2 else printed.out

    return call


def test_help_imports_nothing_heavy():
    script = (
        "import sys, driftfit.cli.main as m; m.build_parser(); "
        "sys.exit(bool({'numpy', 'demes'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_the_demo_fits_migration(run):
    printed = run("demo")
    assert "share of South from North" in printed
    assert "Converged. 8 of 8" in printed
    assert "misfit" in printed.lower()


def test_fit_prints_json_and_writes_its_files(run, example_fit):
    printed = run(
        "fit model.yaml data.npz --params params.yaml --mutation-rate 1.25e-8 --starts 2 "
        "--json -o best.yaml --save run.fit"
    )
    result = json.loads(printed)
    assert result["converged"]
    assert result["params"] == example_fit.params
    assert result["standard_errors"] == example_fit.standard_errors
    assert result["theta"] == pytest.approx(4 * result["params"]["N_ancestral"] * 0.125)
    assert demes.load("best.yaml").isclose(example_fit.graph)
    assert driftfit.load_fit("run.fit").loglik == result["loglik"]


def test_an_unconverged_fit_exits_with_1(run):
    assert "NOT CONVERGED" in run("fit isolation data.npz --starts 1 --max-iterations 1", 1)


def test_bootstraps_are_selected_and_projected_like_the_data(run):
    data = driftfit.read_sfs("data.npz")
    for k, copies in enumerate(np.random.default_rng(1).multinomial(50, [0.02] * 50, 3)):
        driftfit.write_sfs(data.replace(counts=copies @ data.blocks, blocks=None), f"{k}.fs")
    options = "--project South=4,North=6 --fold --mask singletons --starts 1"
    assert "from 3 bootstraps" in run(
        f"fit isolation data.npz {options} --bootstraps 0.fs 1.fs 2.fs"
    )


def test_compare_takes_saved_fits_and_models_alike(run):
    run("fit isolation data.npz --starts 1 --save isolation.fit")
    mixed, fresh = (
        json.loads(run(f"compare {null} migration --data data.npz --starts 1 --json"))
        for null in ("isolation.fit", "isolation")
    )
    assert mixed == fresh
    assert [model["name"] for model in fresh["models"]] == ["migration", "isolation"]
    assert fresh["tests"][0]["p"] < 1e-6


def test_a_saved_fit_is_used_as_it_is(run):
    run("fit isolation data.npz --project 4,4 --starts 1 --save a.fit -o a.yaml")
    for option in ("--mask singletons", "--misidentification fit", "--data data.npz"):
        assert "compared as they are" in run(f"compare a.fit a.fit {option}", 2)
    assert "is a saved fit" in run("fit a.fit data.npz", 2)
    samples = "--samples North=2,South=2"
    assert run(f"expected a.fit {samples}") == run(f"expected a.yaml {samples}")


def test_populations_can_take_the_names_of_demes(run):
    options = "--project 4,4 --starts 1 --intervals none --json"
    Path("other.yaml").write_text(Path("model.yaml").read_text().replace("North", "N"))
    plain = json.loads(run(f"fit model.yaml data.npz {options}"))
    renamed = json.loads(run(f"fit other.yaml data.npz --rename North=N {options}"))
    assert renamed["params"]["N_N"] == plain["params"]["N_North"]
    run("convert data.npz --rename North=South,South=North -o swapped.fs")
    assert driftfit.read_sfs("swapped.fs").populations == ("South", "North")


def test_a_ready_made_model_takes_samples_dated_in_years(run):
    Path("years.yaml").write_text(
        "{time_units: years, generation_time: 25, demes: ["
        "{name: A, epochs: [{start_size: 5000}]}, "
        "{name: B, ancestors: [A], start_time: 50000, epochs: [{start_size: 2000}]}]}"
    )
    scale = "--mutation-rate 1e-8 --sequence-length 1e8"
    run(f"expected years.yaml --samples A=4,B=4,B@20000=2 {scale} -o e.fs")
    assert "--generation-time" in run("fit isolation e.fs", 2)
    fit = "fit isolation e.fs --generation-time 25 --starts 1"
    estimates = json.loads(run(f"{fit} {scale} --json"))["params"]
    assert estimates["T_ancestral_split"] == pytest.approx(50_000, rel=1e-2)
    assert "the ages of samples" in run(fit)


def test_a_fit_warns_of_a_spectrum_without_rare_alleles(run, capsys):
    data = driftfit.read_sfs("data.npz")
    counts = data.counts * (data.configs.sum(axis=1) > 1)
    driftfit.write_sfs(data.replace(counts=counts, blocks=None), "cut.fs")
    assert main(["fit", "isolation", "cut.fs", "--plan"]) == 0
    assert "filtered for a minor count of 2 or more" in capsys.readouterr().out
    assert main(["fit", "isolation", "cut.fs", "--plan", "--min-minor", "none"]) == 0
    assert "--mask singletons" in capsys.readouterr().err


def test_expected_prints_and_writes_the_same_numbers(run):
    dense = driftfit.expected_sfs("truth.yaml", {"North": 2, "South": 1})
    rows = np.loadtxt(run("expected truth.yaml --samples North=2,South=1").splitlines()[1:])
    assert rows[:, 2] == pytest.approx(dense.ravel()[1:-1])
    scale = "--mutation-rate 1e-8 --sequence-length 1e6"
    run(f"expected truth.yaml --samples North=2 South=1 {scale} -o e.fs")
    assert driftfit.read_sfs("e.fs").to_numpy().data == pytest.approx(dense / 100)
    folded = np.loadtxt(run("expected truth.yaml --cells e.fs --fold").splitlines()[1:])
    assert folded[:, 2] == pytest.approx([dense[0, 1] + dense[2, 0], dense[1, 0] + dense[1, 1]])
    assert "flops" in run("expected truth.yaml --cells data.npz --plan")


def test_one_seed_gives_one_genome_in_every_form(run):
    for name in ("a.fs", "a.vcf.gz", "a.trees"):
        run(f"simulate truth.yaml {GENOME} -o {name}")
    spectra = [driftfit.read_vcf("a.vcf.gz", "a.popmap"), driftfit.read_trees("a.trees")]
    for spectrum in spectra:
        assert np.array_equal(spectrum.to_numpy(), driftfit.read_sfs("a.fs").to_numpy())
    assert "Converged" in run("fit isolation a.vcf.gz --popmap a.popmap --starts 1")


def test_the_report_names_the_command_that_made_the_fit(run):
    pytest.importorskip("demesdraw")
    command = "fit isolation data.npz --project 4,4 --starts 1 --save run.fit"
    run(command)
    run("report run.fit -o run.html")
    assert f"driftfit {command}" in Path("run.html").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit model.yaml data.npz -o truth.yaml", "truth.yaml: exists already"),
        ("fit model.yaml data.npz -o a --save a", "a file of its own"),
        ("fit none.yaml data.npz", "none.yaml: No such file"),
        ("fit migraton data.npz", "did you mean migration"),
        ("fit migration data.npz --fix N_North=many", "'many' is not a number"),
        ("fit migration data.npz --memory 1e-7", "memory budget"),
        ("fit data.npz migration", "first: driftfit fit migration data.npz"),
        ("fit data.npz model.yaml", "a model comes before the data"),
        ("fit model.yaml data.npz params.yaml", "goes with --params"),
        ("fit model.yaml data.npz --generation-time 29", "only a ready-made model"),
        ("fit model.yaml data.npz --rename North=N", "--rename N=DEME"),
        ("fit isolation data.npz --rename Nort=N", "did you mean North"),
        ("fit isolation data.npz --rename North=1", "'1' cannot name a deme"),
        ("fit isolation data.npz --mutation-rate 1.25e8", "check both numbers"),
        ("fit isolation data.npz --mutation-rate 1e-8 --sequence-length 10", "base pairs"),
        ("fit isolation data.npz --bootstraps data.npz data.npz", "all the same"),
        ("compare isolation migration", "give --data"),
        ("report data.npz -o a.html", "data.npz: not a fit"),
        ("expected truth.yaml --samples North", "as in North=20"),
        ("expected truth.yaml --samples North=2 --mutation-rate 1e-8", "together"),
        (f"simulate truth.yaml {GENOME} -o a.txt", "must end in"),
        (f"simulate truth.yaml {GENOME} --chromosomes 2 -o a.trees", "one chromosome"),
    ],
)
def test_mistakes_get_a_message_and_leave_no_file(run, command, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(command, 2)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_params_writes_what_fit_would_free(run):
    options = "data.npz --tie 'm=m_*' --bounds 'T_*' 10 500 --fix 'N_[NS]*=5000'"
    assert "--write-model" in run(f"params migration {options}", 2)
    run(f"params migration {options} -o p.yaml --write-model m.yaml")
    common = "--starts 1 --intervals none --json"
    direct = json.loads(run(f"fit migration {options} {common}"))
    written = json.loads(run(f"fit m.yaml data.npz --params p.yaml {common}"))
    assert list(written["params"]) == ["N_ancestral", "T_ancestral_split", "m"]
    assert written["loglik"] == pytest.approx(direct["loglik"])
    assert "name: T_" in run("params model.yaml")


def test_in_compare_a_pattern_need_match_only_one_model(run):
    command = "compare isolation migration --data data.npz --starts 1 --tree '(North,South)'"
    assert "migration" in run(f"{command} --tie 'm=m_*' --bounds m 0 1e-3 --fix N_North")
    for option in ("--bounds 'p_*' 0 1", "--fix 'p_*'", "--tie 'p_*'"):
        assert "no parameter matches 'p_*'" in run(f"{command} {option}", 2)


def test_a_model_file_takes_no_tree(run):
    assert "has its own tree" in run("fit model.yaml data.npz --tree '(North,South)'", 2)
