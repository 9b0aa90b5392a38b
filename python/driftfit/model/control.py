"""Tying, bounding and fixing a model's parameters, by name or by pattern."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from numbers import Real
from typing import Any

from driftfit.data.spectrum import Spectrum
from driftfit.errors import InputError, ModelError
from driftfit.model.demography import Quantity
from driftfit.model.model import Model
from driftfit.model.ordering import Inequality, rules_of
from driftfit.model.parameters import Parameter
from driftfit.model.samples import Sample, samples_of
from driftfit.wording import listed, not_among

Patterns = str | Sequence[str]  # "T_*", "N_A,N_B" or ["N_A", "N_B"]
Bounds = Mapping[str, tuple[float, float]]
Ties = Mapping[str, Patterns] | Sequence[Patterns]  # a mapping names the new parameters
Fixed = Mapping[str, float | None] | Collection[str]  # None is the model's own value

_GAPS = (1.5, 1.1, 1.01, 1.0001)  # the ratios to leave between times that must move, widest first


def constrain(
    model: Model, data: Spectrum | None = None, *, tied: Ties = (), bounds: Bounds | None = None
) -> Model:
    """The model with some parameters made one, and then with other bounds.

    Each group in `tied` becomes one parameter, with the name of its first member or, in a mapping,
    its key. `bounds` maps names to (low, high). Any name may be a pattern such as "T_*".

    Initial values move into their bounds, and keep the order of events. With `data`, they also
    keep their order with its samples.
    """
    return Control(tied, bounds).apply([model], data)[0][0]


def matching(patterns: Patterns, names: Collection[str]) -> list[str]:
    """The names that match, in the order of the patterns."""
    found: list[str] = []
    for pattern in _split(patterns, names):
        found += [pattern] if pattern in names else [n for n in names if fnmatchcase(n, pattern)]
    return list(dict.fromkeys(found))


def check_matches(patterns: Patterns, names: Collection[str], verb: str) -> None:
    for pattern in _split(patterns, names):
        if not matching(pattern, names):
            what = "parameter matches" if set(pattern) & set("*?[") else "parameter"
            raise InputError(f"cannot {verb} it: {not_among(pattern, names, what)}")


class Control:
    """What the user asks of the parameters of one model, or of several that are compared."""

    def __init__(self, tied: Ties = (), bounds: Bounds | None = None, fixed: Fixed = ()) -> None:
        groups = tied.items() if isinstance(tied, Mapping) else map(_named, _several(tied))
        self._ties = list(groups)
        self._bounds = {name: _checked_range(name, ends) for name, ends in (bounds or {}).items()}
        self._fixed = fixed if isinstance(fixed, Mapping) else dict.fromkeys(_several(fixed))

    def apply(
        self, models: Sequence[Model], data: Spectrum | None
    ) -> list[tuple[Model, list[str]]]:
        """Each model as changed, and its patterns to hold. A name need be in only one model.

        A pattern to hold that no model has goes to them all, as a likelihood adds parameters.
        """
        for name, group in self._ties:
            check_matches(group, _names(models), "tie")
            if all(len(matching(group, model.names)) < 2 for model in models):
                raise InputError(f"cannot tie {group!r}: a tie needs two parameters of one model")
            models = [_tied(model, name, matching(group, model.names)) for model in models]
        names = _names(models)
        check_matches(list(self._bounds), names, "bound")
        check_matches([p for p, value in self._fixed.items() if value is not None], names, "fix")
        return [
            (
                self._bounded(model, data),
                [p for p in self._fixed if matching(p, model.names) or not matching(p, names)],
            )
            for model in models
        ]

    def _bounded(self, model: Model, data: Spectrum | None) -> Model:
        initial = model.initial
        held = {
            name: initial[name] if (value := self._fixed[pattern]) is None else value
            for name, pattern in _deciding(self._fixed, model.names).items()
        }
        if not self._bounds:
            return model.with_initial(held) if held else model
        samples = () if data is None else samples_of(model, data)
        held = {name: initial[name] for name in sample_ages(model, samples)} | held
        parameters = {parameter.name: parameter for parameter in model.parameters}
        for name, pattern in _deciding(self._bounds, model.names).items():
            if name not in held or pattern == name:
                parameters[name] = _with_range(parameters[name], *self._bounds[pattern])
        bounded = model.with_parameters(list(parameters.values()))
        try:
            return bounded.with_initial(_inside(bounded, samples, held))
        except ModelError as error:
            raise ModelError(f"with its values moved into the bounds, {error}") from None


def sample_ages(model: Model, samples: Iterable[Sample]) -> list[str]:
    """The parameters that date a sample, and that are free only as no parameter file was given."""
    times = [sample.when(model.demography) for sample in samples if model.automatic]
    return [model.names[index] for time in times for index, _ in time.terms]


def _several(items: Iterable[Any]) -> list[Any]:
    return [items] if isinstance(items, str) else list(items)


def _named(group: Patterns) -> tuple[str, Patterns]:
    """A tie, which may be spelt "m=m_*"."""
    if not isinstance(group, str):
        return "", group
    name, _, members = group.rpartition("=")
    return name.strip(), members


def _split(patterns: Patterns, names: Collection[str]) -> list[str]:
    texts = map(str, _several(patterns))
    return [
        p for text in texts for p in ([text] if text in names else map(str.strip, text.split(",")))
    ]


def _names(models: Sequence[Model]) -> list[str]:
    return list(dict.fromkeys(name for model in models for name in model.names))


def _deciding(patterns: Iterable[str], names: Collection[str]) -> dict[str, str]:
    """The pattern that applies to each name: the name itself, or else the last that matches."""
    ranked = sorted(patterns, key=lambda pattern: pattern in names)
    return {name: pattern for pattern in ranked for name in matching(pattern, names)}


def _checked_range(name: str, ends: tuple[float, float]) -> tuple[float, float]:
    if not (
        isinstance(ends, Collection) and len(ends) == 2 and all(isinstance(e, Real) for e in ends)
    ):
        raise InputError(f"the bounds of {name} must be two numbers, not {ends!r}")
    low, high = map(float, ends)
    if not (low < high and high > 0):
        raise InputError(f"{name} is bounded by {low:g} and {high:g}, which leaves no range")
    return max(low, 0.0), high


def _with_range(parameter: Parameter, low: float, high: float) -> Parameter:
    if parameter.reaches_zero and low >= 1:
        raise InputError(f"{parameter.name} is a {parameter.kind}, so it cannot be above {low:g}")
    return replace(parameter, lower=low, upper=high)


def _tied(model: Model, name: str, names: Sequence[str]) -> Model:
    """It starts from the value of the first member that leaves the model valid."""
    if not names:
        return model
    members = [model.parameters[model.names.index(each)] for each in names]
    first, name, problem = members[0], name or names[0], f"cannot tie {listed(names)}"
    if name in model.names and name not in names:
        raise InputError(f"{problem} as {name}: another parameter has that name")
    for other in (member for member in members if member.kind != first.kind):
        raise InputError(f"{problem}: {first.name} is a {first.kind}, {other.name} a {other.kind}")
    lower, upper = max(p.lower for p in members), min(p.upper for p in members)
    if lower > upper:
        raise InputError(f"{problem}: their bounds do not overlap")
    places = tuple(place for member in members for place in member.places)
    pairs = [[name if each in names else each for each in pair] for pair in model.constraints]
    constraints = list(dict.fromkeys((a, b) for a, b in pairs if a != b))
    failures = []
    for member in members:
        one = Parameter(
            name, first.kind, min(max(member.initial, lower), upper), places, lower, upper
        )
        kept = [
            one if p is first else p for p in model.parameters if p is first or p not in members
        ]
        tied = model.with_parameters(kept, constraints)
        try:
            tied.graph()
        except ModelError as error:
            failures.append(str(error))
            continue
        broken = [
            f"{a} falls below {b}" for a, b in constraints if tied.initial[a] < tied.initial[b]
        ]
        if not broken:
            return tied
        failures += broken
    raise ModelError(f"{problem}: {failures[0]}")


def _inside(model: Model, samples: Sequence[Sample], held: Mapping[str, float]) -> dict[str, float]:
    """The initial values, moved no further than their bounds and the order of events require."""
    values = list(model.initial.values())
    chosen = [
        Inequality(*(Quantity.parameter(model.names.index(name)) for name in pair))
        for pair in model.constraints
    ]
    order = [*rules_of(model.demography, samples, values).inequalities, *chosen]
    own = [Quantity.parameter(index) for index in range(len(values))]
    limits = {number: (number.constant,) * 2 for pair in order for number in pair}
    for number, p in zip(own, model.parameters, strict=True):
        limits[number] = (held[p.name],) * 2 if p.name in held else (p.lower, p.upper)
    for gap in _GAPS:
        low, high = _narrowed(limits, order, values, gap)
        stuck = [name for name, n in zip(model.names, own, strict=True) if low[n] > high[n]]
        if not stuck:
            return {
                name: min(max(number(values), low[number]), high[number])
                for name, number in zip(model.names, own, strict=True)
            }
    raise InputError(
        f"the bounds leave no room for {listed(stuck)}: events must keep their order with each "
        "other and with the samples, and constraints must hold"
    )


def _narrowed(
    limits: Mapping[Quantity, tuple[float, ...]],
    order: Sequence[Inequality],
    values: Sequence[float],
    gap: float,
) -> tuple[dict[Quantity, float], dict[Quantity, float]]:
    """Each number's range, once every pair in `order` is `gap` apart, or as far as it is now."""
    low, high = ({number: ends[side] for number, ends in limits.items()} for side in (0, 1))
    ratios = [a(values) / b(values) if b(values) else math.inf for a, b in order]
    ratios = [max(1, min(gap, ratio * (1 - 1e-12))) for ratio in ratios]
    for _ in limits:
        before = dict(low), dict(high)
        for (larger, smaller), ratio in zip(order, ratios, strict=True):
            low[larger] = max(low[larger], low[smaller] * ratio)
            high[smaller] = min(high[smaller], high[larger] / ratio)
        if before == (low, high):
            break
    return low, high
