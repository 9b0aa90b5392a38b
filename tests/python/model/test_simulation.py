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
