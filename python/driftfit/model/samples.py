"""Where and when the axes of a spectrum were sampled."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from driftfit.data.axes import axis_name, parse_axis_name
from driftfit.data.spectrum import TIME_UNITS, Spectrum
from driftfit.errors import InputError
from driftfit.model.demography import Demography, Quantity
from driftfit.model.model import Model
from driftfit.wording import not_among

# Keys are "CEU", or with a time ("CEU", 500), "CEU@500" or moments' "CEU_sampled_500_0".
SampleSizes = Mapping[Any, int]


@dataclass(frozen=True)
class Sample:
    deme: str
    size: int  # chromosomes
    time: float | None = None  # in the model's units; None follows the deme's end time

    @property
    def name(self) -> str:
        return axis_name(self.deme, self.time)

    def when(self, demography: Demography) -> Quantity:
        return demography.demes[self.deme].end_time if self.time is None else Quantity(self.time)

    def inbreeding(self, model: Model) -> float:
        """What the model's selfing gives it, with the parameters at their initial values."""
        deme, values = model.demography.demes[self.deme], list(model.initial.values())
        if len(set(deme.inbreeding)) == 1:
            return deme.inbreeding[0]
        time = self.when(model.demography)(values)
        return deme.inbreeding[sum(epoch.end_time(values) > time for epoch in deme.epochs[:-1])]


def parse_samples(model: Model, sizes: SampleSizes) -> tuple[Sample, ...]:
    if not isinstance(sizes, Mapping) or not sizes:
        raise InputError("samples must map deme names to numbers of chromosomes")
    samples: list[Sample] = []
    for key, size in sizes.items():
        if isinstance(size, bool) or not isinstance(size, Integral) or size < 0:
            raise InputError(f"sample {key}: {size!r} is not a number of chromosomes")
        deme, time = _deme_and_time(model, key)
        samples.append(_checked(model, deme, int(size), time))
    if sum(sample.size for sample in samples) < 2:
        raise InputError("a spectrum needs at least two chromosomes")
    return tuple(samples)


def time_units_of(model: Model, samples: Sequence[Sample]) -> str | None:
    """What a spectrum of these samples should record as the unit of their times."""
    is_dated = any(sample.time for sample in samples)
    return model.time_units if is_dated and model.time_units in TIME_UNITS else None


def samples_of(model: Model, data: Spectrum) -> tuple[Sample, ...]:
    """The samples behind a spectrum, with their times in the model's units."""
    living = [
        name for name, deme in model.demography.demes.items() if deme.end_time == Quantity(0.0)
    ]
    if not data.named and tuple(living) != data.populations:
        raise InputError(
            "the spectrum does not name its axes; give them the names of demes, in order, "
            f"with --populations (the model has {', '.join(model.demography.demes)})"
        )
    samples = []
    for name, size in zip(data.populations, data.sizes, strict=True):
        deme, time = _deme_and_time(model, name)
        if deme not in model.demography.demes:
            raise InputError(
                f"the model has {not_among(deme, model.demography.demes, 'deme')}; choose the "
                f"data's populations with --populations, or match them with "
                f"--rename {deme}=DEME"
            )
        if time and data.time_units == "generations":
            time *= model.demography.generation_time
        elif time and data.time_units not in (None, model.time_units):
            raise InputError(
                f"sample {name} is dated in {data.time_units}, but the model's time_units are "
                f"{model.time_units}; write the model in {data.time_units}, with a generation_time"
            )
        samples.append(_checked(model, deme, size, time))
    return tuple(samples)


def _deme_and_time(model: Model, key: Any) -> tuple[str, float | None]:
    if isinstance(key, tuple) and len(key) == 2 and isinstance(key[1], Real | None):
        return str(key[0]), None if key[1] is None else float(key[1])
    if key in model.demography.demes:
        return key, None
    deme, at, time = str(key).partition("@")
    if not at:
        return parse_axis_name(deme)
    try:
        return deme, float(time)
    except ValueError:
        raise InputError(f"sample {key}: {time!r} is not a time") from None


def _checked(model: Model, name: str, size: int, time: float | None) -> Sample:
    if name not in model.demography.demes:
        raise InputError(f"the model has {not_among(name, model.demography.demes, 'deme')}")
    if time is not None:
        deme, values = model.demography.demes[name], list(model.initial.values())
        start, end = deme.start_time(values), deme.end_time(values)
        if math.isclose(time, end, rel_tol=1e-12):  # a change of units may have rounded it
            time = end
        if not end <= time < start:
            raise InputError(
                f"deme {name} cannot be sampled at time {time:g}: it exists after {start:g}, "
                f"until {end:g} {model.time_units} ago"
            )
    return Sample(name, size, time)
