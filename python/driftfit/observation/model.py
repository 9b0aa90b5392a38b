"""What happens to a SNP between the population and the data.

It is a linear map. With misidentification w, a true cell c is seen as itself with chance 1 - w,
and as its mirror image n - c with chance w. Folding adds each cell to its mirror image, and so
hides w. The engine applies the same map inside the likelihood.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from driftfit.arrays import Flags, Floats
from driftfit.data.cells import Cells
from driftfit.data.spectrum import Spectrum
from driftfit.errors import InputError
from driftfit.model.demography import Quantity
from driftfit.model.parameters import Parameter

MISIDENTIFICATION = "misidentification"


@dataclass(frozen=True)
class ObservationModel:
    folded: bool
    misidentification: float = 0.0  # the share of SNPs whose ancestral allele is wrong
    fit_misidentification: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.misidentification <= 0.5:
            raise InputError(
                f"misidentification must lie between 0 and 0.5, not {self.misidentification}"
            )
        if self.fit_misidentification and self.folded:
            raise InputError("a folded spectrum says nothing about misidentification")

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """Those that are fitted. They follow the demography's."""
        share = Parameter(MISIDENTIFICATION, "proportion", self.misidentification, upper=0.5)
        return (share,) if self.fit_misidentification else ()

    def quantities(self, first: int) -> dict[str, Quantity]:
        """Each number of the map, fitted or not, if `parameters` begin at the index `first`."""
        fitted = {p.name: Quantity.parameter(i) for i, p in enumerate(self.parameters, first)}
        return {MISIDENTIFICATION: Quantity(self.misidentification)} | fitted

    def at(self, values: Mapping[str, float]) -> "ObservationModel":
        """The map with its parameters at these values."""
        fitted: dict[str, Any] = {p.name: values[p.name] for p in self.parameters}
        return replace(self, **fitted)

    def can_show(self, cells: Cells) -> Flags:
        """Which cells can hold an observed SNP."""
        return cells.polymorphic & (cells.fold_side <= 0 if self.folded else True)

    def sources(self, observed: Cells) -> Cells:
        """The distinct true cells that can be seen as any of these."""
        mixes = self.folded or self.misidentification
        return Cells.join([observed, observed.mirrored()] if mixes else [observed]).distinct()[0]

    def apply(self, true: Cells, amounts: Floats) -> tuple[Cells, Floats]:
        """Where the amounts in true cells are seen. Cells may repeat, and then add up."""
        if self.folded:
            seen, source, share = true.folding()
            return seen, share * amounts[source]
        if not (wrong := self.misidentification):
            return true, amounts
        return Cells.join([true, true.mirrored()]), np.outer([1 - wrong, wrong], amounts).ravel()

    def predict(self, observed: Cells, amounts_in: Callable[[Cells], Floats]) -> Floats:
        """The amount in each observed cell, given a function of true cells."""
        true = self.sources(observed)
        seen, amounts = self.apply(true, amounts_in(true))
        rows, targets = np.split(
            Cells.join([observed, seen]).distinct()[1], [len(observed.derived)]
        )
        return np.asarray(np.bincount(targets, amounts)[rows], float)

    def draw(self, true: Spectrum, rng: np.random.Generator) -> Spectrum:
        """Observe each SNP at random."""
        flipped = rng.binomial(true.counts.astype(int), self.misidentification)
        configs = np.concatenate([true.configs, true.cells.mirrored().derived])
        counts = np.concatenate([true.counts - flipped, flipped])
        return Spectrum(None, true.sizes, configs, counts, folded=self.folded)
