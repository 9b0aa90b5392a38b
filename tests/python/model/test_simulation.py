import numpy as np
import pytest

import driftfit
from driftfit import examples
from driftfit.model.simulation import Simulation

SAMPLES = {"North": 3, "South@800": 2}
GENOME = {"mutation_rate": 1e-7, "sequence_length": 1e5, "chromosomes": 2, "seed": 3}


def test_a_simulation_agrees_with_the_expected_spectrum():
    model = driftfit.Model(examples.TRUTH).as_document()
    model |= {"time_units": "years", "generation_time": 2}
    settings = {"mutation_rate": 1e-5, "sequence_length": 6000, "chromosomes": 200, "seed": 1}
    data = driftfit.simulate(model, SAMPLES, **settings)
    expected = driftfit.expected_sfs(model, SAMPLES, data.configs) * 1e-5 * 6000
    errors = data.blocks.toarray().std(axis=0) * np.sqrt(200)
    assert np.abs((data.counts - expected) / errors).max() < 4


def test_the_vcf_holds_the_same_sites_as_the_spectrum(tmp_path):
    simulation = Simulation(examples.TRUTH, SAMPLES, **GENOME)
    simulation.write_vcf(tmp_path / "a.vcf.gz", tmp_path / "a.popmap")
    read = driftfit.read_vcf(tmp_path / "a.vcf.gz", tmp_path / "a.popmap")
    spectrum = simulation.spectrum()
    assert read.populations == spectrum.populations == ("North", "South_sampled_800_0")
    assert read.time_units == spectrum.time_units == "generations"
    assert np.array_equal(read.to_numpy(), spectrum.to_numpy())


def test_crowded_mutations_get_distinct_positions(tmp_path):
    Simulation(examples.TRUTH, SAMPLES, mutation_rate=4e-6, sequence_length=300, seed=1).write_vcf(
        tmp_path / "a.vcf", tmp_path / "a.popmap"
    )
    positions = np.loadtxt(tmp_path / "a.vcf", usecols=1)
    assert len(positions) > 50
    assert np.all(np.diff([0, *positions, 301]) > 0)


@pytest.mark.parametrize("change", [{"mutation_rate": -1}, {"chromosomes": 0}, {"seed": -1}])
def test_bad_settings_are_refused(change):
    with pytest.raises(driftfit.errors.InputError):
        Simulation(examples.TRUTH, SAMPLES, **GENOME | change)


def pulse(sources, dest, *shares):
    return {"sources": list(sources), "dest": dest, "time": 100, "proportions": list(shares)}


def sized(*epochs):
    return {"start_time": 3000, "epochs": list(epochs)}


LINEAR = {"start_size": 10, "end_size": 3000, "size_function": "linear"}
ADMIXED = {"ancestors": ["A", "B"], "proportions": [0.2, 0.8]}


@pytest.mark.parametrize(
    ("deme", "pulses", "samples"),
    [
        ({}, [pulse("A", "C", 0.6)], "A C"),
        ({}, [pulse("A", "B", 0.6)], "A C"),
        ({}, [pulse("A", "B", 0.6)], "A B@100"),
        ({}, [pulse("A", "B", 0.9), pulse("B", "C", 0.5)], "A C"),
        (ADMIXED, [pulse("AB", "C", 0.5, 0.5)], "A C"),
        (sized(LINEAR), [], "C C@1"),
        (sized(LINEAR | {"start_size": 5000, "end_size": 200, "end_time": 50}), [], "C C@60"),
        (sized({"end_time": 300}, {"start_size": 200, "end_size": 1000}), [], "C C@1"),
    ],
)
def test_tied_events_and_size_curves_are_simulated_as_expected(deme, pulses, samples):
    model = {
        "time_units": "generations",
        "defaults": {"epoch": {"start_size": 1000}},
        "demes": [
            {"name": "R", "epochs": [{"end_time": 4000}]},
            *({"name": name, "ancestors": ["R"]} for name in "AB"),
            {"name": "C", "ancestors": ["B"], "start_time": 100} | deme,
        ],
        "pulses": pulses,
    }
    samples = dict.fromkeys(samples.split(), 1)
    settings = {"mutation_rate": 1e-12, "sequence_length": 600, "chromosomes": 600, "seed": 1}
    genome = Simulation(model, samples, **settings).tree_sequences()
    lengths = [trees.first().total_branch_length for trees in genome]
    expected = driftfit.expected_sfs(model, samples).sum()
    assert abs(np.mean(lengths) - expected) < 3.5 * np.std(lengths) / np.sqrt(600)
