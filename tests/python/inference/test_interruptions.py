"""Results do not depend on where they ran, or on what was killed on the way."""

import os
import signal
import subprocess
import sys
import threading
import time

import pytest

import driftfit
from driftfit.jobs import Jobs, dask_executor

REPLICATES = 120


@pytest.fixture(scope="module")
def local(split_fit):
    return as_lists(driftfit.bootstrap(split_fit, REPLICATES))


def as_lists(refits):
    return {name: values.tolist() for name, values in refits.estimates.items()}


def recorded(folder):
    return len(list(folder.glob("bootstrap-*/*.npz")))


def kill_once_under_way(pid, folder, counts):
    deadline = time.monotonic() + 120
    while recorded(folder) < 3 and time.monotonic() < deadline:
        time.sleep(0.005)
    os.kill(pid, signal.SIGKILL)
    counts.append(recorded(folder))


def test_a_dask_cluster_that_loses_a_worker(split_fit, local, tmp_path):
    distributed = pytest.importorskip("distributed")
    shape = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**shape, silence_logs=50) as cluster:
        counts = []
        victim = next(iter(cluster.workers.values())).pid
        killer = threading.Thread(target=kill_once_under_way, args=(victim, tmp_path, counts))
        killer.start()
        with dask_executor(cluster.scheduler_address) as executor:
            refits = driftfit.bootstrap(split_fit, REPLICATES, jobs=Jobs(executor, tmp_path))
        killer.join()
    assert counts[0] < REPLICATES
    assert as_lists(refits) == local


def test_a_run_that_is_killed_and_resumed(split_fit, local, tmp_path):
    split_fit.save(tmp_path / "run.fit")
    script = (
        "import driftfit as d; "
        f"d.bootstrap(d.load_fit('run.fit'), {REPLICATES}, jobs=d.jobs.Jobs(checkpoint='.'))"
    )
    counts = []
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as process:
        kill_once_under_way(process.pid, tmp_path, counts)
    assert 3 <= counts[0] < REPLICATES
    refits = driftfit.bootstrap(split_fit, REPLICATES, jobs=Jobs(checkpoint=tmp_path))
    assert as_lists(refits) == local
    assert recorded(tmp_path) == REPLICATES


def test_an_error_on_a_dask_worker_reaches_the_caller():
    distributed = pytest.importorskip("distributed")
    shape = {"n_workers": 1, "processes": False, "dashboard_address": None}
    with (
        distributed.LocalCluster(**shape, silence_logs=50) as cluster,
        dask_executor(cluster.scheduler_address) as executor,
        pytest.raises(ValueError, match="could not convert"),
    ):
        Jobs(executor).run(float, ["text"] * 20, name="test", identity=[])
