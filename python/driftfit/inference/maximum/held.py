"""The parameters that a fit leaves where they are."""

import math
from collections.abc import Collection

from driftfit.inference.likelihood import Likelihood
from driftfit.model.control import check_matches, matching, sample_ages
from driftfit.model.demography import Quantity
from driftfit.model.visibility import visible_numbers

ASKED = "fixed"
SAMPLE_AGE = "the age of a sample"
UNSEEN = "it leaves no trace in these samples"
SCALE = "it sets the scale"


def held_parameters(like: Likelihood, fixed: Collection[str] = ()) -> dict[str, str]:
    """Those in `fixed`, and those that the data cannot tell, each with the reason."""
    model, values = like.model, like.vector()
    check_matches(list(fixed), like.names, "fix")
    fixed = matching(list(fixed), like.names)
    held = {p.name: ASKED for p in like.parameters if p.name in fixed or p.lower == p.upper}

    def names(number: Quantity) -> list[str]:
        return [model.names[index] for index, _ in number.terms]

    held = dict.fromkeys(sample_ages(model, like.samples), SAMPLE_AGE) | held
    visible = visible_numbers(model.demography, like.samples, values)
    seen = {name for number in (*visible.scaled, *visible.proportions) for name in names(number)}
    held = {name: UNSEEN for name in model.names if name not in seen} | held
    scale_is_set = like.mutation_rate is not None or any(
        0 < number(values) < math.inf and all(name in held for name in names(number))
        for number in visible.scaled
    )
    if not scale_is_set:
        held |= dict.fromkeys(names(model.demography.root_size), SCALE)
    return {name: held[name] for name in like.names if name in held}
