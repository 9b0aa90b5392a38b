"""Threads, instruction sets, interruption and the memory budget."""

import _thread
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import driftfit
from bench._cases import CASES
from driftfit.errors import LimitError
from reference.graphs import isolation_graph


def likelihood_of(name, **options):
    case = CASES[name]
    model, data = driftfit.Model(case.model, case.params), driftfit.read_sfs(case.data)
    return driftfit.Likelihood(model, data, **options)


@pytest.mark.parametrize("name", ["archaic3_n272", "graph10_n8", "ooa4_mig_n5", "im2_n100"])
def test_any_thread_count_gives_the_same_bits(name):
    def results(threads):
        like = likelihood_of(name, threads=threads)
        fisher = like.native.evaluate(like.vector(), "information")
        return like.value(), like.value_and_grad(), fisher.information.tolist()

    assert results(1) == results(2) == results(5)


def test_widened_entries_do_not_depend_on_the_thread_count():
    graph, samples = CASES["rare_n200"].model, {"A": 40, "B": 40}
    assert_array_equal(*(driftfit.expected_sfs(graph, samples, threads=n) for n in (1, 3)))


@pytest.mark.parametrize("name", ["ooa5_pulse_n5", "ooa2_mig_n20"])
def test_a_result_depends_on_no_earlier_or_concurrent_call(name):
    like = likelihood_of(name)
    points = [{"N_YRI": size} for size in np.geomspace(500, 100_000, 6)]
    fresh = [like.variant(observations=like.observations).value_and_grad(point) for point in points]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(like.value_and_grad, points[::-1])) == fresh[::-1]


IN_ANOTHER_PROCESS = """
import json, sys, driftfit
from driftfit import _sfs
results = []
for folder in sys.argv[1:]:
    model = driftfit.Model(f"{folder}/model.yaml", f"{folder}/params.yaml")
    like = driftfit.Likelihood(model, driftfit.read_sfs(f"{folder}/observed.tsv"))
    results.append(like.value_and_grad())
print(json.dumps([_sfs.instruction_set(), results]))
"""


def run_with_instruction_set(isa, names):
    return subprocess.run(
        [sys.executable, "-c", IN_ANOTHER_PROCESS, *(CASES[name].model.parent for name in names)],
        env=os.environ | {"DRIFTFIT_ISA": isa},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("isa", ["baseline", "avx2", "avx512"])
def test_each_instruction_set_gives_the_same_likelihood(isa):
    names = ["split3_n200", "ooa5_pulse_n5", "ooa2_mig_n20", "ooa4_mig_n5"]
    done = run_with_instruction_set(isa, names)
    if isa != "baseline" and "but this CPU runs" in done.stderr:
        pytest.skip(f"this CPU has no {isa}")
    assert done.returncode == 0, done.stderr
    used, results = json.loads(done.stdout)
    assert used == isa
    for name, (value, gradient) in zip(names, results, strict=True):
        like = likelihood_of(name)
        assert value == pytest.approx(CASES[name].facts["loglik"], abs=0.01)
        found, wanted = (
            np.multiply(list(each.values()), like.vector())
            for each in (gradient, like.value_and_grad()[1])
        )
        assert_allclose(found, wanted, rtol=0, atol=1e-5 * np.linalg.norm(wanted))


def test_unknown_instruction_set_is_refused_by_name():
    done = run_with_instruction_set("mmx", ["split4_n5"])
    assert "InputError: DRIFTFIT_ISA is 'mmx'" in done.stderr


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("name", "samples"),
    [("rare_n200", {"A": 300, "B": 300}), ("island3_strong_n6", {"A": 40, "B": 40, "C": 40})],
    ids=["wide precision", "migration"],
)
def test_ctrl_c_stops_a_long_call(name, samples, threads):
    """A second signal can be handled within one call only if the engine both lets the sending
    thread run, by releasing the GIL, and looks for signals while it works."""
    native = driftfit.Expectation(CASES[name].model, samples, threads=threads).native
    handled, finished = [], threading.Event()

    def handler(number, frame):
        handled.append(number)
        if len(handled) == 2:
            raise KeyboardInterrupt

    def press_ctrl_c():
        while not finished.wait(0.02):
            _thread.interrupt_main()

    previous, sender = signal.signal(signal.SIGINT, handler), threading.Thread(target=press_ctrl_c)
    try:
        sender.start()
        with pytest.raises(KeyboardInterrupt):
            native.values([])
    finally:
        finished.set()
        sender.join()
        signal.signal(signal.SIGINT, previous)
    assert driftfit.expected_sfs(CASES[name].model, {"A": 2})[1] > 0


@pytest.mark.parametrize("name", ["graph10_n8", "archaic5_n304"])
def test_small_memory_budget_gives_the_same_result(name):
    value, gradient = likelihood_of(name, memory=30e6).value_and_grad()
    wanted_value, wanted_gradient = likelihood_of(name).value_and_grad()
    assert value == pytest.approx(wanted_value, abs=1e-3)
    assert gradient == pytest.approx(wanted_gradient, rel=1e-4)


def test_budget_that_nothing_fits_is_refused_with_the_event():
    with pytest.raises(LimitError, match=r"YRI|CEU|CHB|ArchaicAFR|Neanderthal"):
        likelihood_of("ooa5_mig_n5", memory=1e4).value()


def test_model_past_the_default_budget_is_refused_with_the_event():
    graph = isolation_graph(500, sizes=[10_000] * 14, rates=[1e-3] * 14)
    samples = {deme.name: 40 for deme in graph.demes[1:]}
    with pytest.raises(LimitError, match="migration"):
        driftfit.expected_sfs(graph, samples, [[20] * 14])


def test_dense_spectrum_that_cannot_fit_is_refused_with_its_size():
    case = CASES["graph10_n8"]
    with pytest.raises(LimitError, match=f"{9**10:,} cells"):
        driftfit.expected_sfs(case.model, case.expected.samples)


def test_looser_tolerance_changes_the_plan_and_stays_close():
    exact, loose = likelihood_of("archaic3_n272"), likelihood_of("archaic3_n272", tolerance=1e-5)
    assert loose.plan() != exact.plan()
    assert loose.value() == pytest.approx(exact.value(), rel=1e-3)


def test_plan_names_the_demes_and_the_costs():
    plan = likelihood_of("ooa5_pulse_n5").plan().lower()
    assert [word for word in ("neanderthal", "modes", "flops", "memory") if word not in plan] == []


def test_small_sample_from_a_long_ring_of_demes_is_held_to_the_budget():
    graph = isolation_graph(5000, sizes=[10_000] * 16, rates=[1e-3] * 16)
    with pytest.raises(LimitError, match="memory budget"):
        driftfit.expected_sfs(graph, {"A": 2})
