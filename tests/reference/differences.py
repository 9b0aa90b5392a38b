"""Derivatives by finite differences, for a function of a model's parameters."""

import numpy as np

SMALL_RATE = 1e-4


def scale_of(parameter, value):
    """A large change in the parameter. Times its scale, a derivative has the function's unit."""
    if parameter.kind == "proportion":
        return 1.0
    return max(value, SMALL_RATE) if parameter.kind == "rate" else value


def scaled(derivatives, parameters, values):
    """{name: derivative} as an array with a row for each parameter, each times its scale."""
    return np.array([derivatives[p.name] * scale_of(p, values[p.name]) for p in parameters])


def differences(function, parameters, values, *, step=1e-5):
    """{name: derivative} to second order.

    The difference is one-sided at 0, at 1, and wherever `function` raises ValueError on one side.
    """

    def derivative(parameter):
        center = values[parameter.name]
        width = step * scale_of(parameter, center)

        def at(steps):
            value = center + steps * width
            if value < 0 or (parameter.kind == "proportion" and value > 1):
                return None
            try:
                return function(values | {parameter.name: value})
            except ValueError:
                return None

        above, below = at(1), at(-1)
        if above is not None and below is not None:
            return (above - below) / (2 * width)
        side, near = (1, above) if below is None else (-1, below)
        return side * (4 * near - 3 * at(0) - at(2 * side)) / (2 * width)

    return {parameter.name: derivative(parameter) for parameter in parameters}
