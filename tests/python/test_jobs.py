import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from driftfit import examples
from driftfit.jobs import Jobs, fingerprint, stop_if_cancelled


class Squares:
    def __init__(self, fails_at=None):
        self.ran, self.fails_at = [], fails_at

    def __call__(self, piece):
        if piece == self.fails_at:
            raise KeyboardInterrupt
        self.ran.append(piece)
        return {"square": np.array(piece**2), "word": np.array("text")}


def run(jobs, function, identity=()):
    results = jobs.run(function, range(6), name="squares", identity=identity)
    return [result["square"].item() for result in results]


def test_results_keep_their_order_wherever_they_run():
    with ThreadPoolExecutor(3) as executor:
        for jobs in (Jobs(threads=1), Jobs(threads=3), Jobs(executor, progress=True)):
            assert run(jobs, Squares()) == [0, 1, 4, 9, 16, 25]


def test_a_job_resumes_with_the_pieces_that_are_missing_or_damaged(tmp_path):
    jobs, resumed = Jobs(checkpoint=tmp_path, threads=1), Squares()
    with pytest.raises(KeyboardInterrupt):
        run(jobs, Squares(fails_at=4))
    next(tmp_path.glob("*/1.npz")).write_bytes(b"PK\x03\x04")
    assert run(jobs, resumed) == [0, 1, 4, 9, 16, 25]
    assert resumed.ran == [1, 4, 5]


def test_other_inputs_do_not_pick_up_the_record(tmp_path):
    jobs, other = Jobs(checkpoint=tmp_path), Squares()
    large = np.zeros(5000)
    run(jobs, Squares(), [large])
    large[2500] = 1
    run(jobs, other, [large])
    assert len(other.ran) == 6
    assert fingerprint([large, {"a": 1.0}]) == fingerprint([large.copy(), {"a": 1.0}])


def test_a_failure_stops_the_pieces_that_are_running():
    started, pause = threading.Event(), threading.Event()

    def piece(number):
        if number == 0:
            started.wait(10)
            raise ZeroDivisionError
        started.set()
        for _ in range(1000):
            pause.wait(0.01)
            stop_if_cancelled()
        finished.append(number)

    finished = []
    with pytest.raises(ZeroDivisionError):
        run(Jobs(threads=2), piece)
    assert not finished


def test_a_lost_scheduler_is_an_error_of_our_own():
    pytest.importorskip("distributed")
    script = (
        "import distributed, time\n"
        "cluster = distributed.LocalCluster(n_workers=0, host='127.0.0.1', protocol='tcp', "
        "processes=False, dashboard_address=None)\n"
        "print(cluster.scheduler_address, flush=True)\n"
        "while not cluster.scheduler.tasks: time.sleep(0.05)\n"
        "import os; os._exit(0)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as scheduler:
        try:
            address = scheduler.stdout.readline().decode().strip()
            command = ["-m", "driftfit", "fit", "isolation", examples.DATA, "--scheduler", address]
            done = subprocess.run(
                [sys.executable, *command], capture_output=True, text=True, timeout=90, check=False
            )
        finally:
            scheduler.kill()
    assert done.returncode == 2
    assert f"scheduler at {address} was lost" in done.stderr
    assert "Traceback" not in done.stderr
