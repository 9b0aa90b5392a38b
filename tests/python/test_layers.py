"""No module imports itself by any route, and none imports from a layer above its own."""

import ast
import graphlib
from collections import defaultdict
from pathlib import Path

import pytest

import driftfit

ROOT = Path(__file__).parents[2] / "python" / "driftfit"

# Lowest first. Each part may import itself and earlier groups, but no other part of its own group.
LAYERS = [
    ["arrays", "errors", "wording"],
    ["extras", "files"],
    ["examples", "jobs", "spectral"],
    ["data", "optimize"],
    ["model"],
    ["observation"],
    ["inference", "selection"],
    ["jax", "plot"],
    ["cli"],
    ["__main__"],
]
HEIGHTS = {part: height for height, parts in enumerate(LAYERS) for part in parts}


def imports_of(root):
    """Each module's imports, those in functions and under TYPE_CHECKING included."""
    paths = {
        ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in root.rglob("*.py")
    }
    graph = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                for name in (f"{node.module}.{alias.name}" for alias in node.names):
                    graph[module].add(name if name in paths else home_of(name))
    return {module: found & paths.keys() for module, found in graph.items()}


def home_of(name):
    """The package's own names load lazily, and count as imports of the modules that hold them."""
    module, _, own = name.rpartition(".")
    return driftfit._HOMES.get(own, module) if module == "driftfit" else module


def part_of(module):
    return module.split(".")[1]


@pytest.fixture(scope="module")
def imports():
    graph = imports_of(ROOT)
    assert not graph.pop("driftfit")
    return {module: found - {"driftfit"} for module, found in graph.items()}


def test_no_module_is_in_a_circle(imports):
    graphlib.TopologicalSorter(imports).prepare()


def test_no_folder_is_in_a_circle_with_its_neighbours(imports):
    neighbours = defaultdict(set)
    for module, found in imports.items():
        own = ".".join(module.split(".")[:3])
        if part_of(module) in ("inference", "selection"):
            neighbours[own] |= {".".join(other.split(".")[:3]) for other in found} - {own}
    graphlib.TopologicalSorter(neighbours).prepare()


def test_imports_go_down_the_layers(imports):
    assert set(map(part_of, imports)) == HEIGHTS.keys()
    upwards = [
        f"{module} imports {other}"
        for module, found in imports.items()
        for other in found
        if part_of(other) != part_of(module) and HEIGHTS[part_of(other)] >= HEIGHTS[part_of(module)]
    ]
    assert not upwards


def test_hidden_imports_are_seen(tmp_path):
    (root := tmp_path / "package").mkdir()
    (root / "a.py").write_text("def f():\n    from package import b\n")
    (root / "b.py").write_text("if TYPE_CHECKING:\n    from package.a import f\n")
    assert imports_of(root) == {"package.a": {"package.b"}, "package.b": {"package.a"}}


def test_every_public_name_loads():
    assert {"Spectrum", "fit", "load_fit", "write_report"} <= set(driftfit.__all__)
    for name in driftfit.__all__:
        assert getattr(driftfit, name).__name__ == name
