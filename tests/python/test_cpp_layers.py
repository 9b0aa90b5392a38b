"""The C++ includes form no circle, and no folder includes a layer above it."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

CPP = Path(__file__).parents[2] / "cpp"

# Lowest first. A file belongs to the longest of these that its path starts with. The public
# headers declare what the layers implement, so they lie below all of them.
LAYERS = [
    "include/",
    "src/support/",
    "src/basis/",
    "src/migration/solver/",
    "src/backend/",
    "src/spectral/",
    "src/model/",
    "src/observe/",
    "src/migration/",
    "src/sfs/spectrum_model.hpp",
    "src/sfs/neutral/truncation/",
    "src/sfs/neutral/plan/",
    "src/sfs/neutral/program/",
    "src/sfs/neutral/accuracy/",
    "src/sfs/neutral/",
    "src/sfs/",
    "src/selection/",
    "src/device_check.",
    "src/data/",
    "bindings/",
]


def layer(path):
    found = [prefix for prefix in LAYERS if path.startswith(prefix)]
    assert found, f"{path} is in no layer"
    return max(found, key=len)


@pytest.fixture(scope="module")
def includes():
    """The project's own files that each file includes, by their paths within cpp/."""

    def resolve(name, file):
        paths = (folder / name for folder in (file.parent, CPP / "src", CPP / "include"))
        return next(path for path in paths if path.exists()).resolve()

    files = [path for path in CPP.rglob("*") if path.suffix in (".cpp", ".hpp", ".cu")]
    found = {
        file.relative_to(CPP).as_posix(): [
            resolve(name, file).relative_to(CPP.resolve()).as_posix()
            for name in re.findall(r'^#\s*include "(.+)"', file.read_text(), re.MULTILINE)
        ]
        for file in files
        if not file.is_relative_to(CPP / "examples")
    }
    assert {layer(file) for file in found} == set(LAYERS)
    return found


def test_no_include_circle(includes):
    assert set(TopologicalSorter(includes).static_order()) == set(includes)  # or CycleError


def test_no_layer_includes_a_higher_one(includes):
    pairs = [(file, header) for file, headers in includes.items() for header in headers]
    assert [(a, b) for a, b in pairs if LAYERS.index(layer(a)) < LAYERS.index(layer(b))] == []


def test_the_data_readers_stand_apart(includes):
    pairs = {(layer(file), layer(header)) for file in includes for header in includes[file]}
    assert {b for a, b in pairs if a == "src/data/"} <= {"include/", "src/support/", "src/data/"}
    assert {a for a, b in pairs if b == "src/data/"} == {"src/data/"}
