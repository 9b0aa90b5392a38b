"""Models and settings as the C++ engine takes them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from driftfit import _sfs
from driftfit.data.cells import Cells
from driftfit.errors import InputError
from driftfit.model.demography import Quantity
from driftfit.model.epoch import Epoch
from driftfit.model.model import Model
from driftfit.model.samples import Sample


@dataclass(frozen=True)
class EngineOptions:
    tolerance: float | None = None  # larger is faster and less exact
    memory: float | None = None  # bytes
    threads: int = 0  # 0 for all allowed cores
    device: str | None = None  # "cpu" or "cuda"

    def __post_init__(self) -> None:
        if self.tolerance is not None and not 0 < self.tolerance < 1:
            raise InputError(f"tolerance must lie between 0 and 1, not {self.tolerance}")
        if self.memory is not None and not 0 < self.memory < math.inf:
            raise InputError(f"memory must be a positive number of bytes, not {self.memory}")
        if self.threads < 0:
            raise InputError(f"threads must not be negative, not {self.threads}")

    def native(self) -> _sfs.Options:
        return _sfs.Options(self.tolerance, self.memory, self.threads, self.device)


def native_model(
    model: Model,
    samples: Sequence[Sample],
    parameter_count: int,
    inbreeding: Sequence[Quantity] = (),
) -> tuple["_sfs.Demography", list[_sfs.Sample]]:
    """The engine numbers its demes, and counts time in generations.

    The samples' `inbreeding` is by default that of the model's selfing.
    """
    demography, unit = model.demography, model.demography.generation_time
    index = {name: position for position, name in enumerate(demography.demes)}

    def time(number: Quantity | float | None) -> Any:
        return None if number is None else native_quantity(Quantity.of(number), unit)

    demes = [
        (
            deme.name,
            [_epoch(epoch, unit, f) for epoch, f in zip(deme.epochs, deme.inbreeding, strict=True)],
            time(deme.start_time),
            [index[name] for name in deme.ancestors],
            [*map(native_quantity, deme.proportions)],
        )
        for deme in demography.demes.values()
    ]
    pulses = [
        ([index[name] for name in sources], index[dest], time(when), [*map(native_quantity, parts)])
        for sources, dest, when, parts in demography.pulses
    ]
    migrations = [
        (index[source], index[dest], native_quantity(rate), time(start), time(end))
        for source, dest, rate, start, end in demography.migrations
    ]
    inbreeding = inbreeding or [Quantity(sample.inbreeding(model)) for sample in samples]
    taken = [
        _sfs.Sample(index[s.deme], time(s.time), native_quantity(f))
        for s, f in zip(samples, inbreeding, strict=True)
    ]
    return (demes, pulses, migrations, parameter_count), taken


def native_expectation(
    model: Model, samples: Sequence[Sample], cells: Cells, options: EngineOptions
) -> _sfs.Expectation:
    native = native_model(model, samples, len(model.parameters))
    return _sfs.Expectation(*native, _sfs.Cells(*cells), options.native())


def native_quantity(number: Quantity, unit: float = 1.0) -> "_sfs.Quantity":
    return number.constant / unit, [(i, w / unit) for i, w in number.terms]


def _epoch(epoch: Epoch[Quantity], unit: float, inbreeding: float) -> _sfs.Epoch:
    """Selfing speeds drift by 1 + F."""
    start_size, end_size = (native_quantity(size, 1 + inbreeding) for size in epoch[2:4])
    return _sfs.Epoch(native_quantity(epoch.end_time, unit), start_size, end_size, epoch.linear)
