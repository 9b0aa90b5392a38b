"""Install each peer from PyPI into an environment of its own, and time it there."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from bench._report import ROOT

# The arguments of each `pip install`, in turn. momi2 compiles against the packages before it.
INSTALLS = {
    "momi2": [
        "--only-binary=:all: numpy==1.26.* scipy==1.11.* autograd==1.6.2 cython setuptools<70 "
        "wheel cached-property networkx pandas msprime matplotlib seaborn pysam demes",
        "--no-build-isolation --no-deps momi==2.1.21",
    ],
    "moments": ["moments-popgen demes"],
    "dadi": ["dadi demes"],
    "release": [f"-C cmake.define.DRIFTFIT_CUDA=OFF git+{ROOT.as_uri()}@de47a5b"],  # driftfit 0.1.0
}


def find_python_3_10():
    """momi2 runs on no later Python. Look on the PATH, then among pyenv's."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for python in [shutil.which("python3.10"), *pyenv.glob("versions/3.10*/bin/python")]:
        if python and subprocess.run([python, "-V"], capture_output=True).returncode == 0:
            return python
    return None


def install(peer, cache, momi2_python):
    """The peer's interpreter, or None after printing why there is none."""
    folder = cache.resolve() / "peers" / peer
    python, stamp = folder / "bin" / "python", folder / "installed"
    if stamp.exists():
        return python
    base = (momi2_python or find_python_3_10()) if peer == "momi2" else sys.executable
    if base is None:
        print(f"{peer} is left out: it needs Python 3.10; name one with --momi2-python")
        return None
    print(f"Installing {peer} in {folder}", file=sys.stderr)
    installs = [[python, "-m", "pip", "install", *words.split()] for words in INSTALLS[peer]]
    try:
        for command in [[base, "-m", "venv", folder], *installs]:
            subprocess.run(command, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"{peer} is left out: {error}\n{getattr(error, 'stderr', '')[-2000:]}")
        return None
    stamp.touch()
    return python


def run_worker(python, module, *arguments):
    """The JSON on the last line that `python -m module` prints, or {"note": why it failed}."""
    forced_kernels = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}  # these would slow the peers
    done = subprocess.run(
        [python, "-m", module, *map(str, arguments)],
        cwd=ROOT,
        env={name: value for name, value in os.environ.items() if name not in forced_kernels},
        capture_output=True,
        text=True,
    )
    if done.returncode == -signal.SIGPROF:
        return {"note": "stopped at the time limit"}
    if done.returncode:
        cause = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
        return {"note": f"failed: {cause[-1]}"}
    return json.loads(done.stdout.splitlines()[-1])


def measure(peer, python, case, *, cache, limit, reuse):
    path = cache / "peers" / f"{peer}-{case.name}.json"
    if not (reuse and path.exists()):
        print(f"Timing {peer} on {case.name}", file=sys.stderr)
        path.write_text(json.dumps(run_worker(python, "bench._time_peer", peer, case.name, limit)))
    return json.loads(path.read_text())
