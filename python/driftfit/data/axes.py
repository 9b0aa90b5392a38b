"""Names of axes, which carry a sample's deme and time as they do in moments."""

import math

_MARK = "_sampled_"


def axis_name(deme: str, time: float | None) -> str:
    """`CEU_sampled_20000_0` for CEU at time 20000; `CEU` for its end time."""
    return deme if time is None else deme + _MARK + repr(float(time)).replace(".", "_")


def parse_axis_name(name: str) -> tuple[str, float | None]:
    """The inverse of `axis_name`."""
    deme, _, digits = name.rpartition(_MARK)
    try:
        time = float(digits.replace("_", "."))
    except ValueError:
        return name, None
    return (deme, time) if deme and 0 <= time < math.inf else (name, None)
