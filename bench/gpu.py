"""The CUDA tier beside the CPU: how far their results differ, and their times.

With no GPU the kernels run in the emulator, and only the differences are printed.
"""

import argparse

import numpy as np

import driftfit
from bench._cases import CASES
from bench._report import duration, median_wall_seconds, print_table
from driftfit import selection
from driftfit.errors import DeviceError

MOST_DIFFERENCE = 1e-10
MOST_SECONDS = {"ooa5_mig_n5": 0.05, "ooa5_pulse_n25": 0.01}
LEAST_LOCI_PER_SECOND = 200_000


def choose_device():
    try:
        driftfit.spectral.expm([1, 0], [0, 1], 1, device="cuda")
    except DeviceError as error:
        print(f"Using the emulator, as {error}")
        return "emulated"
    return "cuda"


def difference(found, expected):
    """Relative to the largest expected number."""
    return np.abs(np.subtract(found, expected)).max() / np.abs(expected).max()


def solve_case(case, device):
    """The results to compare, and the call to time."""
    configs = case.expected.samples, case.expected.configs
    spectrum = driftfit.Expectation(case.model, *configs, device=device)
    if not case.data.exists():
        return [spectrum.values()], spectrum.values
    model = driftfit.Model(case.model, case.params)
    like = driftfit.Likelihood(model, driftfit.read_sfs(case.data), device=device)
    # Away from the optimum, where the gradient is not just what its terms' rounding leaves.
    values = {p.name: p.initial * (1.1 if p.kind == "size" else 1) for p in like.parameters}
    value, gradient = like.value_and_grad(values)
    in_logs = [values[name] * slope for name, slope in gradient.items()]
    return [spectrum.values(), value, in_logs], like.value_and_grad


def solve_scan(loci, device):
    rng = np.random.default_rng(1)
    drifting = rng.uniform(-2, 2, (loci, 1)) + rng.normal(0, 0.15, (loci, 10)).cumsum(axis=1)
    series = selection.Series.from_rows(
        locus=np.repeat(np.arange(loci), 10),
        generations_ago=np.tile(np.arange(90, -1, -10), loci),
        n=np.full(10 * loci, 40),
        derived=rng.binomial(40, 1 / (1 + np.exp(-drifting))).ravel(),
    )

    def scan():
        return selection.scan(series, Ne=1000, device=device)

    table = scan()
    return [table.s, table.loglik], scan


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the rows whose name holds one of these")
    wanted = parser.parse_args().names or [""]
    device = choose_device()
    loci = 500_000 if device == "cuda" else 2_000
    scan = f"scan of {loci:,} loci"
    targets = MOST_SECONDS | {scan: loci / LEAST_LOCI_PER_SECOND}
    problems = {name: (solve_case, case) for name, case in CASES.items()}
    rows, missed = [], False
    for name, (solve, problem) in (problems | {scan: (solve_scan, loci)}).items():
        if not any(part in name for part in wanted):
            continue
        (expected, on_cpu), (found, on_device) = solve(problem, "cpu"), solve(problem, device)
        differences = [*map(difference, found, expected)]
        missed |= not np.max(differences) <= MOST_DIFFERENCE
        row = [name, *(f"{d:.0e}" for d in differences), *[""] * (3 - len(differences))]
        if device == "cuda":
            seconds, target = median_wall_seconds(on_device), targets.get(name)
            missed |= target is not None and seconds > target
            row += [duration(median_wall_seconds(on_cpu)), duration(seconds)]
            row += [duration(target)] if target else []
        rows.append(row)
    header = ["problem", "entries, or s", "loglik", "gradient"]
    header += ["CPU, all cores", "GPU", "target"] if device == "cuda" else []
    print_table(f"Relative differences from the CPU (target: {MOST_DIFFERENCE})", header, rows)
    return missed
