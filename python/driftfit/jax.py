"""The expected SFS and both likelihoods as JAX functions, for `jit`, `grad` and `vmap`."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from driftfit import selection
from driftfit.errors import InputError
from driftfit.inference.likelihood import Likelihood
from driftfit.model.expected import Expectation
from driftfit.model.model import Model
from driftfit.model.samples import SampleSizes
from driftfit.wording import not_among

try:
    import jax
    import jax.numpy as jnp

    import driftfit._ffi as _ffi
except ModuleNotFoundError as error:
    raise ImportError(
        "this driftfit was built without XLA's headers: install jaxlib, then build it again"
        if error.name == "driftfit._ffi"
        else "driftfit.jax needs JAX: install driftfit with its [jax] extra"
    ) from error

__all__ = ["expected_sfs", "loglik"]

Names = tuple[str, ...]
OnError = Literal["nan", "raise"]
Function = Callable[[Mapping[str, Any] | ArrayLike], jax.Array]
_Arrays = list[jax.Array]
_OfArrays = Callable[[_Arrays], jax.Array]


def loglik(
    likelihood: Likelihood | selection.Likelihood | selection.Series, *, on_error: OnError = "nan"
) -> Function:
    """The log-likelihood as a function of `{name: scalar}`, with its exact reverse derivative.

    The names are those that the likelihood's own `value` takes, and those left out keep their
    defaults. An SFS likelihood also takes an array in the order of its `names`.
    Values that driftfit refuses give NaN, or with `on_error="raise"` an error.
    """
    raises = _raises(on_error)
    if isinstance(likelihood, selection.Series):
        likelihood = selection.Likelihood(likelihood)
    if isinstance(likelihood, Likelihood):
        return _of_values(functools.partial(_sfs_loglik, likelihood, raises), likelihood.names)
    if isinstance(likelihood, selection.Likelihood):
        return _of_values(functools.partial(_series_loglik, likelihood, raises))
    raise InputError(f"loglik needs a Likelihood or a Series, not {type(likelihood).__name__}")


def expected_sfs(
    model: Model,
    samples: SampleSizes,
    configs: ArrayLike | None = None,
    *,
    on_error: OnError = "nan",
    **options: Any,
) -> Function:
    """`driftfit.expected_sfs` as a function of `{name: scalar}`, for the parameters of `model`."""
    expectation = Expectation(model, samples, configs, **options)
    threads, raises = options.get("threads", 0), _raises(on_error)
    return _of_values(
        functools.partial(_expected_sfs, expectation, threads, raises), expectation.model.names
    )


def _raises(on_error: str) -> bool:
    if on_error not in ("nan", "raise"):
        raise InputError(f"on_error is {on_error!r}, but must be 'nan' or 'raise'")
    return on_error == "raise"


def _of_values(build: Callable[[Names], _OfArrays], order: Names | None = None) -> Function:
    """`build` makes the function of the named parameters. A vector holds those in `order`."""
    build = functools.cache(build)

    def function(values: Mapping[str, Any] | ArrayLike) -> jax.Array:
        if isinstance(values, Mapping):
            names, given = tuple(values), [*values.values()]
            for name, value in values.items():
                if isinstance(value, str) or np.ndim(value) != 0 or jnp.iscomplexobj(value):
                    raise InputError(f"{name} must be a real scalar; for several use jax.vmap")
        elif order and getattr(values, "shape", None) == (len(order),):
            names, given = order, [values]
        else:
            vector = f", or an array of {len(order)} in the order of names" if order else ""
            raise InputError(f"the values must be a mapping from names to scalars{vector}")
        dtype = _float_type(*given)
        return build(names)([jnp.asarray(value, dtype) for value in given])

    return function


def _float_type(*values: Any) -> np.dtype[Any]:
    return np.dtype(jnp.promote_types(jnp.result_type(float, *values), jnp.float32))


def _arguments(
    defaults: Mapping[str, float], names: Names, threads: int, raises: bool
) -> _ffi.Arguments:
    order = list(defaults)
    for name in names:
        if name not in defaults:
            raise InputError(not_among(name, order, "parameter"))
    return _ffi.Arguments([*defaults.values()], [*map(order.index, names)], threads, raises)


def _sfs_loglik(like: Likelihood, raises: bool, names: Names) -> _OfArrays:
    arguments = _arguments(like.initial, names, like.options.threads, raises)
    first, *others = (_scalar(*_ffi.sfs_loglik(arguments, c)) for c in like.native.cores.values())
    offset = like.native.offset
    return lambda given: sum((other(given) for other in others), first(given) + offset)


def _series_loglik(like: selection.Likelihood, raises: bool, names: Names) -> _OfArrays:
    defaults = {"Ne": 1.0, "h": 0.5, "age": 0.0, "start": 0.0} | dict.fromkeys(like.s_names, 0.0)
    arguments = _arguments(defaults, names, 0, raises)
    if ("Ne" in names) == (like.sizes is not None):
        raise InputError("give either Ne or a size history")
    if missing := [name for name in like.s_names if name not in names]:
        raise InputError(f"the values lack {', '.join(missing)}")
    oldest_age = math.inf
    if like.sizes is not None:
        like.sizes.check(like.youngest if "age" in names else like.oldest, like.youngest)
        ends = [end for start, end, _ in like.sizes.inflows if start > like.youngest]
        oldest_age = min(ends, default=math.inf)
    return _scalar(*_ffi.series_loglik(arguments, like.native, like.offset, oldest_age))


def _scalar(value: _ffi.Function, value_and_gradient: _ffi.Function) -> _OfArrays:
    @jax.custom_vjp
    def function(given: _Arrays) -> jax.Array:
        return _call(value, given, [()])[0]

    def forward(given: _Arrays) -> tuple[jax.Array, _Arrays]:
        result, *gradient = _call(value_and_gradient, given, [(), *map(jnp.shape, given)])
        return result, gradient

    function.defvjp(forward, lambda gradient, weight: ([weight * slope for slope in gradient],))
    return function


def _expected_sfs(expectation: Expectation, threads: int, raises: bool, names: Names) -> _OfArrays:
    arguments = _arguments(expectation.model.initial, names, threads, raises)
    values, pullback = _ffi.expected_sfs(arguments, expectation.native)

    @jax.custom_vjp
    def polymorphic(given: _Arrays) -> jax.Array:
        return _call(values, given, [expectation.rows.shape])[0]

    polymorphic.defvjp(
        lambda given: (polymorphic(given), given),
        lambda given, weights: (_call(pullback, [*given, weights], [*map(jnp.shape, given)]),),
    )

    def function(given: _Arrays) -> jax.Array:
        computed = polymorphic(given)
        cells = jnp.zeros(math.prod(expectation.shape), computed.dtype).at[expectation.rows]
        filled = cells.set(computed, indices_are_sorted=True, unique_indices=True)
        return filled.reshape(expectation.shape)

    return function


class _Handle(int):
    """A function's number, which keeps it alive in a traced program until that is compiled."""

    function: _ffi.Function


@functools.cache
def _target() -> str:
    """JAX takes a handler with state only once its backend has started, so not on import."""
    jax.devices("cpu")
    jax.ffi.register_ffi_type("driftfit", _ffi.STATE, platform="cpu")
    jax.ffi.register_ffi_target("driftfit", _ffi.HANDLER, platform="cpu")
    return "driftfit"


def _call(function: _ffi.Function, inputs: _Arrays, shapes: list[tuple[int, ...]]) -> _Arrays:
    """The function reads the inputs one after another, and its result is cut into `shapes`."""
    dtype = _float_type(*inputs)
    results = [jax.ShapeDtypeStruct(shape, dtype) for shape in shapes]
    if jax.default_backend() == "cpu":
        handle = _Handle(function.number)
        handle.function = function
        call = jax.ffi.ffi_call(_target(), results, vmap_method="broadcast_all")
        return list(call(*inputs, function=handle))

    ranks = [array.ndim for array in inputs]  # the callback must not hold tracers

    def on_host(*arrays: jax.Array) -> list[Any]:  # the handler cannot read a GPU's memory
        batch = arrays[0].shape[: arrays[0].ndim - ranks[0]] if arrays else ()
        rows = math.prod(batch)
        tables = [np.reshape(array, (rows, -1 if rows else 0)) for array in arrays]
        table = function(np.hstack([np.empty((rows, 0)), *tables]), rows).astype(dtype)
        ends = np.cumsum([*map(math.prod, shapes)])
        parts = np.hsplit(table.reshape(rows, ends[-1]), ends[:-1])
        return [part.reshape(batch + shape) for part, shape in zip(parts, shapes, strict=True)]

    return list(jax.pure_callback(on_host, results, *inputs, vmap_method="broadcast_all"))
