"""What happens to a SNP between the population and the data.

It is a linear map. With misidentification w, a true cell c is seen as itself with chance 1 - w,
and as its mirror image n - c with chance w. Folding adds each cell to its mirror image, and so
hides w. The engine applies the same map inside the likelihood, where it also allows for
inbreeding, and for what the data's `Genotyping` says.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real

import numpy as np

from driftfit.arrays import Flags, Floats
from driftfit.data.cells import Cells
from driftfit.data.genotyping import MOST_INBREEDING
from driftfit.data.spectrum import Spectrum
from driftfit.errors import InputError
from driftfit.model.demography import Quantity
from driftfit.model.parameters import Parameter

MISIDENTIFICATION = "misidentification"
FIT = "fit"
_FIRST_INBREEDING = 0.2

# For every population, or by name. "auto" is what the data's genotypes show.
Inbreeding = float | str | Mapping[str, float | str]


def inbreeding_by_name(inbreeding: Inbreeding, data: Spectrum) -> dict[str, float | str]:
    if isinstance(inbreeding, Mapping):
        for name in inbreeding.keys() - data.demes:
            data.axis(name)
        return dict(inbreeding)
    axes = zip(data.demes, data.sizes, data.genotyping.axes, strict=True)
    diploid = [deme for deme, size, calls in axes if size - calls.haploids > 1]
    if inbreeding != "auto" and not diploid:
        raise InputError("the data has no diploid, so inbreeding does not apply")
    return {} if inbreeding == "auto" else dict.fromkeys(diploid, inbreeding)


@dataclass(frozen=True)
class ObservationModel:
    folded: bool
    misidentification: float = 0.0  # the share of SNPs whose ancestral allele is wrong
    fit_misidentification: bool = False
    # F for populations or demes, or "fit", in place of what the data or the model's selfing says.
    inbreeding: Mapping[str, float | str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not 0 <= self.misidentification <= 0.5:
            raise InputError(
                f"misidentification must lie between 0 and 0.5, not {self.misidentification}"
            )
        if self.fit_misidentification and self.folded:
            raise InputError("a folded spectrum says nothing about misidentification")
        for name, value in self.inbreeding.items():
            if value != FIT and not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise InputError(
                    f"the inbreeding of {name} must be from 0 to 1, or fit; not {value}"
                )

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """Those that are fitted. They follow the demography's."""
        share = Parameter(MISIDENTIFICATION, "proportion", self.misidentification, upper=0.5)
        coefficients = tuple(
            Parameter(f"F_{name}", "proportion", _FIRST_INBREEDING, upper=MOST_INBREEDING)
            for name, value in self.inbreeding.items()
            if value == FIT
        )
        return coefficients + (share,) * self.fit_misidentification

    def quantities(self, first: int) -> dict[str, Quantity]:
        """Each number of the map, fitted or not, if `parameters` begin at the index `first`."""
        fitted = {p.name: Quantity.parameter(i) for i, p in enumerate(self.parameters, first)}
        given = {
            f"F_{name}": Quantity(min(value, MOST_INBREEDING))
            for name, value in self.inbreeding.items()
            if not isinstance(value, str)
        }
        return {MISIDENTIFICATION: Quantity(self.misidentification)} | given | fitted

    def at(self, values: Mapping[str, float]) -> "ObservationModel":
        """The map with its parameters at these values."""
        wrong = values[MISIDENTIFICATION] if self.fit_misidentification else self.misidentification
        own = {k: values[f"F_{k}"] if f == FIT else f for k, f in self.inbreeding.items()}
        return replace(self, misidentification=wrong, inbreeding=own)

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

    def draw(self, true: Spectrum, rng: np.random.Generator) -> Spectrum:
        """Observe each SNP at random."""
        flipped = rng.binomial(true.counts.astype(int), self.misidentification)
        configs = np.concatenate([true.configs, true.cells.mirrored().derived])
        counts = np.concatenate([true.counts - flipped, flipped])
        return Spectrum(None, true.sizes, configs, counts, folded=self.folded)
