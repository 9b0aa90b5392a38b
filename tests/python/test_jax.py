import gc
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

import driftfit
import driftfit.jax
from bench._cases import CASES
from driftfit import selection
from driftfit.errors import InputError
from driftfit.model.epoch import Epoch
from driftfit.selection.model.sizes import Inflow

ROWS = {"n": [20, 20, 30], "derived": [2, 7, 19], "generations_ago": [100, 50, 0]}


@pytest.fixture(autouse=True)
def x64():
    with jax.enable_x64():
        yield


def likelihood(name="split4_n5"):
    case = CASES[name]
    return driftfit.Likelihood(
        driftfit.Model(case.model, case.params), driftfit.read_sfs(case.data)
    )


@pytest.fixture(scope="module")
def like():
    return likelihood()


@pytest.fixture(scope="module")
def series():
    return selection.Series.from_rows(**ROWS)


def check_in_logs(function, values):
    """Steps in the logarithms suit parameters of every size."""
    scaled = jax.jit(lambda x: function({n: v * jnp.exp(x[n]) for n, v in values.items()}))
    start = dict.fromkeys(values, 0.0)
    check_grads(scaled, (start,), order=1, modes=["rev"], eps=1e-5, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ["split4_n5", "ooa2_mig_n20"])
def test_sfs_loglik_is_the_direct_one(name):
    like = likelihood(name)
    function = driftfit.jax.loglik(like)
    values = {n: v * (1.05 if n.startswith("N") else 1) for n, v in like.initial.items()}
    value, gradient = like.value_and_grad(values)
    assert jax.jit(jax.value_and_grad(function))(values) == (value, gradient)
    assert function(values) == value
    assert function({}) == like.value()
    check_in_logs(function, values)


@pytest.mark.parametrize(
    ("options", "values"),
    [
        ({}, {"Ne": 500.0, "s": 0.02}),
        ({}, {"Ne": 500.0, "s": 0.02, "h": 0.3, "age": 170.0}),
        ({"s_changes": [40]}, {"s2": 0.01, "start": 0.2, "Ne": 500.0, "s1": 0.03}),
        ({"sizes": selection.SizeHistory.of(700)}, {"s": 0.02}),
    ],
)
def test_series_loglik_is_the_direct_one(series, options, values):
    like = selection.Likelihood(series, tolerance=1e-6, **options)
    function = driftfit.jax.loglik(like)
    value, gradient = like.value_and_grad(**values)
    assert jax.value_and_grad(function)(values) == (value, {n: gradient[n] for n in values})
    check_in_logs(function, values)


@pytest.mark.parametrize("configs", [None, [[1, 0], [0, 0], [2, 3], [1, 0]]])
def test_expected_sfs_is_the_direct_one(configs):
    case, samples = CASES["split2_n200"], {"A": 4, "B": 3}
    model = driftfit.Model(case.model, case.params)
    direct = driftfit.Expectation(model, samples, configs)
    function = driftfit.jax.expected_sfs(model, samples, configs)
    values = {"N_B": 900.0, "T_split": 700.0}
    np.testing.assert_array_equal(jax.jit(function)(values), direct.values(values))
    for name, slopes in jax.jacrev(function)(values).items():
        np.testing.assert_allclose(slopes, direct.jacobian(values)[name], rtol=1e-8, atol=1e-12)
    check_in_logs(function, values)


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
def test_vmap_keeps_rows_apart_and_marks_invalid_ones(like, monkeypatch, backend):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    name = like.names[0]
    sizes = like.initial[name] * np.array([[1, -1, 2], [3, math.nan, 0.5]])
    batched = jax.jit(jax.vmap(jax.vmap(jax.value_and_grad(driftfit.jax.loglik(like)))))
    values, slopes = batched({name: sizes})
    for at, size in np.ndenumerate(sizes):
        value, gradient = like.value_and_grad({name: size}) if size > 0 else (math.nan, {})
        np.testing.assert_equal(float(values[at]), value)
        np.testing.assert_equal(float(slopes[name][at]), gradient.get(name, math.nan))
    assert batched({name: sizes[:0]})[0].shape == (0, 3)


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
def test_an_array_stands_for_all_the_names(like, monkeypatch, backend):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    rows = np.outer([1, 1.1], like.vector())
    values, slopes = jax.vmap(jax.value_and_grad(driftfit.jax.loglik(like)))(rows)
    spectrum = driftfit.jax.expected_sfs(like.model, {like.samples[0].deme: 3})
    singletons = jax.vmap(jax.grad(lambda row: spectrum(row)[1]))(rows)
    for i, row in enumerate(rows):
        named = dict(zip(like.names, row, strict=True))
        value, gradient = like.value_and_grad(named)
        assert (values[i], slopes[i].tolist()) == (value, [*gradient.values()])
        by_name = jax.grad(lambda given: spectrum(given)[1])(named)
        assert singletons[i].tolist() == [by_name[name] for name in like.names]


@pytest.mark.parametrize("wide", [False, True])
def test_a_float32_caller_gets_the_rounded_double(like, wide):
    name = like.names[0]
    size = np.float32(like.initial[name] * 1.1)
    value, gradient = like.value_and_grad({name: float(size)})
    with jax.enable_x64(wide):
        ours, slopes = jax.jit(jax.value_and_grad(driftfit.jax.loglik(like)))({name: size})
    assert ours.dtype == slopes[name].dtype == np.float32
    assert (ours, slopes[name]) == (np.float32(value), np.float32(gradient[name]))


def test_refused_values_give_nan_or_an_error(like, series):
    assert math.isnan(driftfit.jax.loglik(series)({"Ne": 500, "s": 0, "age": math.nan}))
    spectrum = driftfit.jax.expected_sfs(like.model, {like.samples[0].deme: 3})
    assert np.isnan(spectrum({like.names[0]: -1})[1:-1]).all()
    strict = jax.jit(driftfit.jax.loglik(series, on_error="raise"))
    with pytest.raises((ValueError, RuntimeError), match="Ne is -5"):
        strict({"Ne": -5.0, "s": 0.0}).block_until_ready()


def test_an_age_may_not_reach_back_to_migrants(series):
    sizes = selection.SizeHistory((Epoch(math.inf, 0, 500, 500),), (Inflow(300, 200, "a flow"),))
    function = driftfit.jax.loglik(selection.Likelihood(series, sizes=sizes))
    assert math.isfinite(function({"s": 0.02, "age": 199}))
    assert math.isnan(function({"s": 0.02, "age": 201}))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"Ne": 500, "s": 0, "sel": 1}, "no parameter 'sel'"),
        ({"s": 0}, "either Ne or a size history"),
        ({"Ne": 500}, "lack s"),
        ({"Ne": 500, "s": np.zeros(2)}, "use jax.vmap"),
        ({"Ne": 500, "s": 0, "start": "uniform"}, "real scalar"),
        ([500, 0], "mapping"),
    ],
)
def test_misuse_is_named(series, values, message):
    with pytest.raises(InputError, match=message):
        driftfit.jax.loglik(series)(values)


def test_a_compiled_program_outlives_its_likelihood(series):
    def build_inside(s):
        return driftfit.jax.loglik(series)({"Ne": 500, "s": s})

    lowered = jax.jit(jax.grad(build_inside)).lower(0.02)
    gc.collect()
    compiled = lowered.compile()
    del lowered
    jax.clear_caches()
    gc.collect()
    assert compiled(0.02) == selection.Likelihood(series).value_and_grad(Ne=500, s=0.02)[1]["s"]


def test_rare_cells_survive_xlas_flushing_of_subnormals():
    case = CASES["rare_n200"]
    arguments = case.expected.samples, case.expected.configs[case.expected.values.argsort()[:2]]
    function = driftfit.jax.expected_sfs(driftfit.Model(case.model, {"parameters": []}), *arguments)
    np.testing.assert_array_equal(
        jax.jit(function)({}), driftfit.expected_sfs(case.model, *arguments)
    )


def test_missing_calls_give_the_same_loglik_as_the_direct_one():
    data = driftfit.Spectrum(["A"], [3], [1, 1, 2], [30, 45, 15], called=[[2], [3], [3]])
    like = driftfit.Likelihood(driftfit.ready_made("isolation", data), data)
    assert driftfit.jax.loglik(like)({}) == like.value() < 0
