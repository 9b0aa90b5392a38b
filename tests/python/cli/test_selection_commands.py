import csv
import json
from pathlib import Path

import numpy as np
import pytest

from driftfit import selection
from driftfit.cli.main import main
from driftfit.plot import selection as plots


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, asip):
    """Runs a command in a folder that holds asip.tsv, and returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    np.savetxt("asip.tsv", asip, "%d", header="generations_ago n derived", comments="")
    return lambda command: (main(command.split()), *capsys.readouterr())


def rows_of(path):
    with open(path) as file:
        return list(csv.DictReader(file, delimiter="\t"))


def test_select(run):
    status, out, _ = run("select asip.tsv --h 0 --age fit --json --trajectory t.tsv --plot p.png")
    result = json.loads(out)
    assert (status, round(result["loglik"], 2), round(result["params"]["age"])) == (0, -13.12, 2577)
    path = rows_of("t.tsv")
    assert float(path[0]["mean"]) == pytest.approx(0.5 / result["params"]["Ne"], rel=1e-4)
    assert float(path[-1]["low"]) < 18 / 38 < float(path[-1]["high"])
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


def test_a_model_in_years_brings_its_generation_time(run, series_of):
    Path("y.tsv").write_text("years_ago n derived\n1000 20 3\n0 20 12\n")
    deme = "demes: [{name: a, epochs: [{start_size: 700}]}]"
    Path("m.yaml").write_text(f"time_units: years\ngeneration_time: 5\n{deme}")
    expected = selection.loglik(series_of([(200, 20, 3), (0, 20, 12)]), Ne=700, s=-0.01)
    out = run("select --s-changes 500 --s -1e-2,-1e-2 y.tsv --demes m.yaml --json")[1]
    assert json.loads(out)["loglik"] == pytest.approx(expected, abs=1e-3)
    assert "but m.yaml has 5" in run("select y.tsv --demes m.yaml --generation-time 8")[2]


def test_scan(run):
    series = selection.simulate(generation=[0, 30, 60], n=20, Ne=150, loci=300, seed=1)
    with open("all.tsv", "w") as file:
        print("chr pos generation n derived", file=file)
        for (locus, time), derived in np.ndenumerate(series.derived):
            print(f"${locus // 100}_$", locus, 30 * time, 20, derived, file=file)
    status, _, errors = run("scan all.tsv -o out.tsv --plot m.svg --threads 1")
    rows, expected = rows_of("out.tsv"), selection.scan(series, threads=1)
    assert status == 0
    assert f"estimated from all the loci: {expected.Ne[0]:.0f}" in errors
    assert list(rows[0])[:5] == ["locus", "s", "loglik", "loglik_neutral", "p"]
    assert [float(row["p"]) for row in rows] == pytest.approx(expected.p, rel=1e-5)
    assert Path("m.svg").stat().st_size > 1000


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("scan asip.tsv --ne 100 -o asip.tsv", "asip.tsv"),
        ("scan asip.tsv --ne 0 -o out.tsv", "Ne is 0"),
        ("scan asip.tsv -o out.tsv", "--ne"),
        ("scan asip.tsv --ne 100 -o out.tsv --plot m.doc", "must end in its format"),
        ("select nothing.tsv", "No such file"),
        ("select asip.tsv --deme a", "need --demes"),
        ("select asip.tsv --bounds s 0 x", "'x' is not a number"),
    ],
)
def test_a_refusal_leaves_nothing_behind(run, command, message):
    before = Path("asip.tsv").read_text()
    status, _, errors = run(command)
    assert status == 2
    assert message in errors
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"asip.tsv": before}


def test_the_plots_show_the_fit(series_of, rising):
    fit = selection.fit(series_of(rising), Ne=1000, calibrate=False)
    line = plots.trajectory(fit).axes[0].lines[0]
    assert line.get_ydata() == pytest.approx(fit.trajectory().mean)
    s, logliks = plots.surface(fit).axes[0].lines[0].get_data()
    assert s[0] < fit.intervals["s"][0] < s[np.argmax(logliks)] < fit.intervals["s"][1] < s[-1]


def test_chromosomes_are_in_their_natural_order():
    columns = [[0.1, 0.01, 1e-5], ["chr10", "chr2", "chrX"], [5, 9, 1]]
    axes = plots.manhattan(np.rec.fromarrays(columns, names="p,chromosome,position")).axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["chr2", "chr10", "chrX"]


def test_the_fly_replicates(run, test_data):
    assert run(f"scan {test_data}/series/dmel_evolve_resequence.tsv -o flies.tsv")[0] == 0
    rows = rows_of("flies.tsv")
    assert len(rows) == 970
    assert 100 < float(rows[0]["Ne"]) < 400
    assert "failed" not in {row["status"] for row in rows}
