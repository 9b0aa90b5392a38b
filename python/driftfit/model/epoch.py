"""A deme's size over one stretch of time."""

import math
from typing import Any, Generic, NamedTuple, TypeVar

Number = TypeVar("Number")  # a float, or a function of the parameters


class Epoch(NamedTuple, Generic[Number]):
    """Times are before the present, so start_time > end_time."""

    start_time: Number
    end_time: Number
    start_size: Number
    end_size: Number
    linear: bool = False  # else exponential

    def size(self: "Epoch[Any]", time: float) -> float:
        if self.start_size == self.end_size:
            return float(self.end_size)
        back = (time - self.end_time) / (self.start_time - self.end_time)
        if self.linear:
            return float(self.end_size + back * (self.start_size - self.end_size))
        return float(self.end_size * (self.start_size / self.end_size) ** back)

    def drift(self: "Epoch[Any]", older: float, younger: float) -> float:
        """The integral of 1 / (2 N) over the part of the epoch between these times."""
        older, younger = min(older, self.start_time), max(younger, self.end_time)
        if older <= younger:
            return 0.0
        first, last = self.size(older), self.size(younger)
        change = math.log(first / last)
        mean = last * (math.expm1(change) / change if change else 1)  # the logarithmic mean
        return (older - younger) / 2 * (1 / mean if self.linear else mean / first / last)
