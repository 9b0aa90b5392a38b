import dataclasses

import demes
import numpy as np
import pytest

import driftfit
from bench._genotypes import Genotypes


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes under a name, and returns the path."""

    def save(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture(scope="session")
def assert_same():
    """Asserts that two spectra agree exactly in every field but those named."""

    def plain(spectrum):
        fields = {f.name: getattr(spectrum, f.name) for f in dataclasses.fields(spectrum)}
        fields["masked"] = spectrum.masked.derived, spectrum.masked.called
        fields["blocks"] = None if spectrum.blocks is None else spectrum.blocks.toarray()
        return fields

    def assert_same(first, second, *, but=()):
        first, second = plain(first), plain(second)
        for name in first.keys() - set(but):
            np.testing.assert_equal(first[name], second[name], err_msg=name)

    return assert_same


@pytest.fixture(scope="session")
def table_of():
    """A spectrum's cells as {(derived, ..., called, ...): count}."""

    def table_of(spectrum):
        rows = np.hstack([spectrum.configs, spectrum.cells.called]).tolist()
        return dict(zip(map(tuple, rows), spectrum.counts.tolist(), strict=True))

    return table_of


class Split:
    """Unlinked SNPs from two demes that split, and fits of that model."""

    truth = (10_000, 15_000, 4000, 3000)
    rate, length = 1.25e-8, 2e7

    def genotypes(self, diploids=6, seed=0):
        rng = np.random.default_rng(seed)
        ancestral, a, b, time = self.truth
        builder = demes.Builder()
        builder.add_deme("root", epochs=[{"start_size": ancestral, "end_time": time}])
        for name, size in (("A", a), ("B", b)):
            builder.add_deme(name, ancestors=["root"], epochs=[{"start_size": size}])
        size = 2 * diploids
        lengths = driftfit.expected_sfs(builder.resolve(), {"A": size, "B": size})
        counts = rng.poisson(lengths.ravel()[1:-1] * self.rate * self.length)
        derived = rng.permutation(
            np.repeat(np.argwhere(np.ones(lengths.shape))[1:-1], counts, axis=0)
        )
        alleles = rng.permuted(np.arange(size) < derived[:, :, None], axis=2)
        dosages = alleles.reshape(len(derived), size, 2).sum(axis=2, dtype=np.uint8)
        positions = np.sort(rng.choice(int(self.length), len(derived), replace=False)) + 1
        homes = ["A"] * diploids + ["B"] * diploids
        return Genotypes(dosages, homes, np.full(len(derived), "1"), positions)

    def fit(self, spectrum, **options):
        return driftfit.fit("isolation", spectrum, self.rate, starts=1, **options)

    def assert_recovered(self, spectrum, **options):
        fit = self.fit(spectrum, intervals="fisher", **options)
        errors = np.array([*fit.standard_errors.values()])
        assert np.all(errors < 0.15 * np.array(self.truth))
        np.testing.assert_array_less(
            np.abs(np.subtract([*fit.params.values()], self.truth)), 3.5 * errors
        )


@pytest.fixture(scope="session")
def split():
    return Split()


@pytest.fixture
def read(tmp_path):
    """Writes genotypes as a VCF, and reads their spectrum."""

    def read(genotypes, **options):
        path = genotypes.write_vcf(tmp_path / "x.vcf")
        return driftfit.read_data(path, **({"popmap": genotypes.popmap} | options))

    return read
