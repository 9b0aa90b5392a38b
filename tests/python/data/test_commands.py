"""driftfit sfs and driftfit convert."""

import sys

import pytest

from bench._genotypes import Genotypes
from driftfit import read_sfs, read_vcf
from driftfit.cli.main import main
from driftfit.data.genotypes import stream


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line beside x.vcf and its popmap. Returns the status and what was printed."""
    monkeypatch.chdir(tmp_path)
    genotypes = Genotypes.random(400, 10, 2, missing=0.1)
    genotypes.write_vcf("x.vcf")
    genotypes.write_popmap("popmap")
    return lambda line: (main(line.split()), "".join(capsys.readouterr()))


def test_from_vcf_to_fastsimcoal(run, assert_same):
    status, printed = run("sfs x.vcf --popmap popmap --sequence-length 1e6 -o x.npz")
    assert status == 0
    assert "400  records read" in printed
    assert_same(read_sfs("x.npz"), read_vcf("x.vcf", "popmap", sequence_length=1e6))
    assert run("convert x.npz --project P1=6,P0=4 -o x_jointMAFpop1_0.obs")[0] == 0
    expected = read_sfs("x.npz").project({"P1": 6, "P0": 4}).fold()
    written = read_sfs("x_jointMAFpop1_0.obs", sequence_length="total")
    assert (written.populations, written.sizes, written.folded) == (("P1", "P0"), (6, 4), True)
    assert written.observations().counts == pytest.approx(expected.observations().counts)
    assert written.sequence_length == pytest.approx(expected.sequence_length)


def test_a_dense_format_gets_the_best_projection_and_then_the_mask(run):
    status, printed = run("sfs x.vcf --popmap popmap --mask singletons -o x.fs")
    sizes, _ = read_vcf("x.vcf", "popmap").recommend_projection()
    assert status == 0
    assert f"--project P0={sizes['P0']},P1={sizes['P1']}" in printed
    written = read_sfs("x.fs")
    assert (written.sizes, len(written.masked.derived)) == (tuple(sizes.values()), 4)


def test_progress_is_shown_on_a_terminal(run, monkeypatch):
    monkeypatch.setattr(stream, "_SECONDS_BEFORE_PROGRESS", 0)
    assert "reading" not in run("sfs x.vcf --popmap popmap")[1]
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "reading" in run("sfs x.vcf --popmap popmap")[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sfs x.vcf", "needs a popmap"),
        ("sfs y.vcf --popmap popmap", "y.vcf: No such file"),
        ("sfs x.vcf --popmap popmap -o x.txt", "must end in one of"),
        ("sfs x.vcf --popmap popmap -o old.fs", "exists already"),
        ("sfs x.vcf --popmap popmap --project P0=11 -o x.fs", "cannot project P0 to 11"),
        ("sfs x.vcf --popmap popmap --mask rare -o x.fs", "no rule for a mask"),
        ("sfs x.vcf --popmap popmap --sequence-length nan", "must be a positive number"),
        ("convert old.fs --transversions -o x.tsv", "do not apply: --transversions"),
    ],
)
def test_mistakes_write_nothing(line, message, run, save, tmp_path):
    save("old.fs", "3\n0 1 0\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, printed = run(line)
    assert status == 2
    assert message in printed
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
