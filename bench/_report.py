"""Timing and printing, for the sections and for the peers' own environments."""

import statistics
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
CACHE = ROOT / "build" / "bench"


def timed(function, *args, **options):
    """The result, and the CPU seconds that it took."""
    start = time.process_time()
    return function(*args, **options), time.process_time() - start


def cpu_seconds(call):
    return timed(call)[1]


def wall_seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def median_seconds(call, *, budget=0.5, clock=cpu_seconds):
    """Repeat `call` until `budget` seconds are spent. A slow one runs once."""
    times = [clock(call)]
    while sum(times) < budget and len(times) < 200:
        times.append(clock(call))
    return statistics.median(times)


def median_wall_seconds(call):
    """After one call to warm up."""
    call()
    return median_seconds(call, clock=wall_seconds)


def duration(seconds):
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{float(f'{seconds:.3g}'):g} s"


def print_table(title, header, rows):
    """Print a Markdown table whose columns line up. A short row is padded."""
    rows = [[*map(str, row), *[""] * (len(header) - len(row))] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for row in rows:
        print("|", " | ".join(map(str.ljust, row, widths)), "|", flush=True)
