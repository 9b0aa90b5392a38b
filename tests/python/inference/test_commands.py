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
