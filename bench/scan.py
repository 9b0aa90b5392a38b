"""The speed, memory and accuracy of `driftfit scan`, as a whole command on one core."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench._report import duration, print_table
from driftfit import selection

SIZE = 10_000
EVEN = np.arange(0, 181, 20)
UNEVEN = np.array([0, 13, 41, 55, 84, 99, 127, 138, 171, 180])
LOCI_PER_SECOND, ERROR, UNEVEN_COST = 3600, 0.01, 2
CHECKED_LOCI = 300

# A child's peak memory includes its parent's, so a small process stands between.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(*resource.getrusage(resource.RUSAGE_CHILDREN)[:3])
"""


def simulate(loci, times, start, missing):
    rng = np.random.default_rng(1)
    shape = (loci, 1, len(times))
    n = rng.binomial(40, 0.8, shape) * (rng.random(shape) > 0.15) if missing else 40
    design = {"generation": times, "n": n, "loci": loci}
    return selection.simulate(**design, Ne=SIZE, start=start, seed=1)


def write(series, times, path, copies):
    """A row for each sample, with every locus repeated under `copies` names."""
    loci = np.repeat(np.arange(len(series)), len(times))
    columns = [loci, np.resize(times, len(loci)), series.n.ravel(), series.derived.ravel()]
    rows = ["L{}\t{}\t{}\t{}\n".format(*row) for row in np.transpose(columns).tolist()]
    with path.open("w") as file:
        file.write("locus\tgeneration\tn\tderived\n")
        for copy in range(copies):
            file.write(str(copy).join(["", *rows]))


def measure(loci, times=EVEN, start="uniform", missing=False, copies=1):
    """CPU seconds, peak megabytes, and the worst error in a log-likelihood."""
    series = simulate(loci, times, start, missing)
    with tempfile.TemporaryDirectory() as folder:
        table, output = Path(folder, "counts.tsv"), Path(folder, "scan.tsv")
        write(series, times, table, copies)
        words = ["scan", table, "--ne", str(SIZE), "--threads", "1", "-o", output]
        command = [sys.executable, "-c", MEASURE, sys.executable, "-m", "driftfit", *words]
        user, system, peak = map(float, subprocess.check_output(command).split())
        found = np.loadtxt(output, skiprows=1, usecols=(1, 2, 3), max_rows=CHECKED_LOCI)
    errors = [
        selection.loglik(series[index], Ne=SIZE, s=s) - value
        for index, (estimate, loglik, neutral) in enumerate(found)
        for s, value in ((estimate, loglik), (0, neutral))
    ]
    megabytes = peak / (1e6 if os.uname().sysname == "Darwin" else 1e3)
    return user + system, megabytes, np.abs(errors).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loci", type=int, default=100_000)
    loci = parser.parse_args().loci
    runs = {
        "even times": (loci, measure(loci)),
        "1/x starting frequencies": (loci, measure(loci, start="neutral")),
        "uneven times, missing samples": (loci, measure(loci, UNEVEN, missing=True)),
        "ten times the loci": (10 * loci, measure(loci, copies=10)),
    }
    rows = [
        [
            name,
            f"{count:,}",
            duration(time),
            f"{count / time:,.0f}",
            f"{peak:.0f} MB",
            f"{error:.4f}",
        ]
        for name, (count, (time, peak, error)) in runs.items()
    ]
    title = f"Targets: {LOCI_PER_SECOND} loci a second; error {ERROR}; uneven costs {UNEVEN_COST}x"
    print_table(title, ["design", "loci", "time", "loci a second", "memory", "error"], rows)
    times, peaks, errors = np.transpose([figures for _, figures in runs.values()])
    fast = loci / times[:2].max() >= LOCI_PER_SECOND and times[2] <= UNEVEN_COST * times[0]
    linear = times[3] <= 11 * times[0] and peaks[3] <= 1.25 * peaks[0]
    return not (fast and linear and errors.max() <= ERROR)
