"""Outputs are checked before the work, never replace an input, and survive a closed pipe."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import driftfit
from driftfit import examples
from driftfit.cli.main import main

FIT = "fit isolation data.npz --starts 1 --intervals none"
GENOME = "--samples North=2 --mutation-rate 1e-8 --sequence-length 1e3"
COUNTS = "locus\tallele\treplicate\tgeneration\tn\tderived\n" + "".join(
    f"{locus}\t{allele}\t@r\t{time}\t40\t{30 - time // 2}\n"
    for locus, allele in [("=1+1", "+A"), ("plain", "-")]
    for time in (0, 20, 40)
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples.copy_to(tmp_path)
    Path("counts.tsv").write_text(COUNTS)


@pytest.fixture
def refusal(capsys, monkeypatch):
    """The message of a command that must stop before it reads its data."""
    monkeypatch.setattr(driftfit, "read_data", None)

    def call(command):
        assert main(shlex.split(command)) == 2
        return capsys.readouterr().err

    return call


def driftfit_process(command, **streams):
    words = [sys.executable, "-u", "-m", "driftfit", *shlex.split(command)]
    return subprocess.run(words, check=False, timeout=120, **streams).returncode


@pytest.mark.parametrize(
    "option",
    ["-o missing/a", "-o new/", "-o ''", f"--save {'x' * 300}", "-o dangling", "-o circle",
     "-o /dev/fd/987", "--checkpoint data.npz/record", "-o a --checkpoint a"],
)  # fmt: skip
def test_an_output_that_cannot_be_written_is_refused_first(refusal, option):
    os.symlink("missing/a", "dangling")
    os.symlink("circle", "circle")
    assert "error" in refusal(f"{FIT} {option} --force")


@pytest.mark.skipif(os.geteuid() == 0, reason="root writes anywhere")
def test_a_read_only_folder_is_refused_first(refusal):
    os.mkdir("locked", 0o555)
    assert "locked/a: cannot be written" in refusal(f"{FIT} -o locked/a")


@pytest.mark.parametrize(
    "command",
    [
        f"{FIT} --save data.npz",
        f"{FIT} --save link.npz",
        f"{FIT} --params params.yaml -o ./params.yaml",
        "fit model.yaml data.npz -o model.yaml",
        "fit isolation set.bed -o set.fam",
        "convert data.npz -o data.npz",
        "sfs set.bed --popmap counts.tsv -o counts.tsv",
        "expected model.yaml --cells data.npz -o data.npz",
        f"simulate model.yaml {GENOME} -o model.yaml",
        "report data.npz -o data.npz",
        "scan counts.tsv -o counts.tsv",
        "select counts.tsv --demes model.yaml --trajectory model.yaml",
    ],
)
def test_no_input_is_replaced(refusal, command):
    os.symlink("data.npz", "link.npz")
    Path("set.fam").touch()
    assert "never replaced" in refusal(f"{command} --force")


def test_the_log_behind_standard_output_is_added_to():
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        assert driftfit_process(f"{FIT} -o /dev/stdout --force", stdout=log) == 0
    text = Path("log").read_text()
    assert text.startswith("earlier\n")
    assert text.index("N_North") < text.index("time_units")


@pytest.mark.parametrize("command", [f"{FIT} --save out.npz", "convert data.npz -o out.npz"])
def test_a_closed_pipe_loses_no_file(command):
    reader, writer = os.pipe()
    os.close(reader)
    assert driftfit_process(command, stdout=writer, stderr=writer) == 141
    os.close(writer)
    assert Path("out.npz").exists()


@pytest.mark.parametrize(
    ("name", "message"), [("gone.fit", "gone.fit: No such file"), ("cut.fit", "or damaged")]
)
def test_compare_says_what_is_wrong_with_a_file(refusal, split_fit, name, message):
    split_fit.save("a.fit")
    Path("cut.fit").write_bytes(Path("a.fit").read_bytes()[:500])
    assert message in refusal(f"compare a.fit {name}")


def test_a_spreadsheet_keeps_names_as_text():
    assert main(shlex.split("scan counts.tsv --ne 300 -o scan.tsv")) == 0
    header, *rows = (line.split("\t") for line in Path("scan.tsv").read_text().splitlines())
    assert [(row[0], row[header.index("allele")]) for row in rows] == [
        ("'=1+1", "'+A"),
        ("plain", "'-"),
    ]
    assert float(rows[0][1]) < 0
    assert main(shlex.split("select counts.tsv --ne 300 --locus plain --trajectory t.tsv")) == 0
    assert "\n'@r\t" in Path("t.tsv").read_text()
    driftfit.write_sfs(driftfit.Spectrum(["=A"], [4], [[1]], [3]), "a.csv")
    assert "'=A:4" in Path("a.csv").read_text()
    assert driftfit.read_sfs("a.csv").populations == ("=A",)


@pytest.mark.parametrize(
    "command", ["select old.tsv --ne 1000", "select old.tsv", "scan old.tsv --ne 1000 -o a.tsv"]
)
def test_a_sample_far_older_than_drift_allows_is_refused(refusal, command):
    Path("old.tsv").write_text("generations_ago\tn\tderived\n1e9\t20\t5\n100\t20\t8\n0\t20\t12\n")
    assert "from 1e+09 to 0 generations ago" in refusal(command)
