import json
import zipfile
from pathlib import Path

import demes
import pytest

import driftfit
from driftfit.errors import InputError


def test_a_saved_fit_loads_again_with_its_data(example_fit, tmp_path):
    example_fit.save(tmp_path / "run.fit")
    loaded = driftfit.load_fit(tmp_path / "run.fit")
    assert loaded.to_dict() == example_fit.to_dict()
    assert str(loaded) == str(example_fit)
    assert loaded.likelihood.value(loaded.params) == example_fit.loglik
    first, second = (driftfit.bootstrap(fit, 2).logliks for fit in (loaded, example_fit))
    assert first.tolist() == second.tolist()


def test_a_fit_saved_in_version_1_opens_with_its_numbers():
    """Release 0.1.0 fitted "migration+symmetric" to the example, projected to 4 and 4."""
    fit = driftfit.load_fit(Path(__file__).with_name("version_1.fit"))
    printed = Path(__file__).with_name("version_1.txt").read_text().splitlines()
    printed.insert(1, "Sequence length: 10,000,000 (--sequence-length).")
    printed.insert(12, str(fit.adequacy))
    assert str(fit).splitlines() == printed
    assert fit.likelihood.value(fit.params) == pytest.approx(fit.loglik, abs=1e-6)
    assert fit.graph["North"].epochs[0].start_size == fit.params["N_North"]
    assert driftfit.with_intervals(fit).standard_errors == pytest.approx(fit.standard_errors)


def test_a_version_1_fit_with_missing_calls_compares_with_a_new_one(tmp_path):
    path = Path(__file__).parents[2] / "data" / "filtered_version_1.fit"
    with zipfile.ZipFile(path) as archive:
        stored = [start["loglik"] for start in json.loads(archive.read("fit.json"))["starts"]]
    driftfit.load_fit(path).save(tmp_path / "again.fit")
    for old in map(driftfit.load_fit, (path, tmp_path / "again.fit")):
        assert [start.loglik for start in old.starts] == stored
        assert old.likelihood.value(old.params) == pytest.approx(old.loglik)
    new = driftfit.fit(old.model, old.likelihood.data, 1.25e-8, 1e6, starts=1, intervals="none")
    assert new.loglik < min(0, old.loglik - 100)
    for model in driftfit.compare({"old": old, "new": new}).models:
        assert model.loglik == pytest.approx(new.loglik, abs=0.01)
    assert "earlier release" in str(old)
    assert "earlier release" not in str(new)
    new.save(tmp_path / "new.fit")
    assert driftfit.load_fit(tmp_path / "new.fit").likelihood.value(new.params) == new.loglik


def test_saving_again_writes_the_same_index(tmp_path):
    old = Path(__file__).with_name("version_1.fit")
    driftfit.load_fit(old).save(tmp_path / "new.fit")
    with zipfile.ZipFile(old) as first, zipfile.ZipFile(tmp_path / "new.fit") as second:
        before, after = (json.loads(file.read("fit.json")) for file in (first, second))
    before["version"], before["likelihood"]["inbreeding"] = 2, {}
    assert before | {"normalised": False} == after


def test_bootstraps_are_saved_too(split_fit, tmp_path):
    data = split_fit.likelihood.data.replace(blocks=None).fold()
    replicates = [data.replace(counts=data.counts**power) for power in (0.99, 1, 1.01)]
    fit = driftfit.fit("isolation", data, bootstraps=replicates, starts=1)
    fit.save(tmp_path / "run.fit")
    loaded = driftfit.load_fit(tmp_path / "run.fit")
    assert [s.segregating_sites for s in loaded.bootstraps] == [
        s.segregating_sites for s in replicates
    ]


def test_the_written_graph_takes_the_same_parameter_file(example_fit, tmp_path):
    example_fit.write_graph(tmp_path / "best.yaml")
    assert demes.load(tmp_path / "best.yaml").isclose(example_fit.graph)
    assert (
        driftfit.Model(tmp_path / "best.yaml", driftfit.examples.PARAMS).initial
        == example_fit.params
    )


@pytest.mark.parametrize(("index", "message"), [({"version": 3}, "version 3"), ({}, "damaged")])
def test_newer_and_damaged_files_are_refused(tmp_path, index, message):
    with zipfile.ZipFile(tmp_path / "run.fit", "w") as archive:
        archive.writestr("fit.json", json.dumps(index))
    with pytest.raises(InputError, match=f"run.fit: .*{message}"):
        driftfit.load_fit(tmp_path / "run.fit")
