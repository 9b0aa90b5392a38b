import dataclasses

import numpy as np
import pytest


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
