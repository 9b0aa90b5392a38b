"""Small C++ programs that print what the engine keeps to itself. Each file says what it prints."""

import json
import subprocess
import sys
from pathlib import Path


class Probe:
    """Builds the program `name` in `folder`. Call it with a graph, its `Sample`s and arguments."""

    def __init__(self, name, folder):
        package = _output(sys.executable, "-m", "driftfit", "--cmake-dir").rstrip("\n")
        _output("cmake", "-S", Path(__file__).parent, "-B", folder, f"-Ddriftfit_DIR={package}")
        _output("cmake", "--build", folder, "--target", name)
        self.program = Path(folder) / name

    def __call__(self, graph, samples, *arguments):
        words = " ".join(map(str, _words(graph, samples)))
        return json.loads(_output(self.program, *map(str, arguments), given=words))


def _output(*command, given=None):
    done = subprocess.run(command, input=given, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
    return done.stdout


def _words(graph, samples):
    """The model as io.hpp reads it. Each list follows its length."""
    unit, graph = graph.generation_time, graph.in_generations()
    index = {deme.name: position for position, deme in enumerate(graph.demes)}

    def listed(rows):
        return [len(rows), *(word for row in rows for word in row)]

    def shares(names, proportions):
        return listed([(index[name], p) for name, p in zip(names, proportions, strict=True)])

    def epochs(deme):
        return listed(
            [
                (e.end_time, e.start_size, e.end_size, int(e.size_function == "linear"))
                for e in deme.epochs
            ]
        )

    demes = [
        (d.name, d.start_time, *shares(d.ancestors, d.proportions), *epochs(d)) for d in graph.demes
    ]
    pulses = [(index[p.dest], p.time, *shares(p.sources, p.proportions)) for p in graph.pulses]
    migrations = [
        (index[m.source], index[m.dest], m.rate, m.start_time, m.end_time) for m in graph.migrations
    ]
    samples = [
        (index[deme], graph[deme].end_time if time is None else time / unit, size)
        for deme, size, time in samples
    ]
    return [word for rows in (demes, pulses, migrations, samples) for word in listed(rows)]
