"""Run the benchmarks: `python -m bench` for all, or `python -m bench SECTION [OPTIONS]`.

A section is a module of this package whose name has no leading underscore. Its `main()` reads
its options from `sys.argv`, prints its figures, and returns non-zero if one misses its target.
"""

import argparse
import importlib
import os
import pkgutil
import subprocess
import sys

import bench


def run_section(name, options):
    # Figures are for one core. BLAS reads these once, so they are set before NumPy is imported.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    sys.argv = [f"python -m bench {name}", *options]
    return importlib.import_module(f"bench.{name}").main()


def run_all(sections):
    """Give each section a process of its own, so that none inherits another's caches."""
    missed = []
    for name in sections:
        print(f"\n== {name} ==\n", flush=True)
        if subprocess.run([sys.executable, "-m", "bench", name], check=False).returncode:
            missed.append(name)
    print(f"\nFell short: {', '.join(missed)}" if missed else "\nEvery section met its targets.")
    return bool(missed)


if __name__ == "__main__":
    modules = pkgutil.iter_modules(bench.__path__)
    sections = [module.name for module in modules if not module.name.startswith("_")]
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("section", nargs="?", choices=sections, help="default: all of them")
    parser.add_argument("options", nargs=argparse.REMAINDER, help="see SECTION --help")
    args = parser.parse_args()
    sys.exit(run_section(args.section, args.options) if args.section else run_all(sections))
