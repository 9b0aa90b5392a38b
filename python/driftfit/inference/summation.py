"""The engine's likelihoods of overlapping spectra, added up."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, cast

import numpy as np

from driftfit import _sfs
from driftfit.arrays import Floats, Integers
from driftfit.data.overlap import Sizes


class Term(NamedTuple):
    core: _sfs.Likelihood
    label: str
    rows: Integers  # of its cells, among all
    share: float  # of the sequence length


class Summed:
    """In the place of `Normalised`. With `has_rate`, each term's number of SNPs is informative."""

    offset = 0.0

    def __init__(self, terms: Mapping[Sizes, Term], cells: int, has_rate: bool) -> None:
        self.cores = {sizes: term.core for sizes, term in terms.items()}
        self._terms, self._cells, self._has_rate = [*terms.values()], cells, has_rate

    def plan(self, x: Sequence[float] | Floats) -> str:
        return "\n\n".join(f"{term.label}:\n{term.core.plan(x).rstrip()}" for term in self._terms)

    def evaluate(
        self,
        x: Sequence[float] | Floats,
        derivatives: Literal["none", "gradient", "information", "scores"] = "none",
        searching: bool = False,
    ) -> _sfs.Evaluation:
        found = [(term, term.core.evaluate(x, derivatives, searching)) for term in self._terms]
        total = _sum_of_scalars(found)
        if derivatives != "none":
            total.gradient = np.sum([own.gradient for _, own in found], axis=0)
        if derivatives in ("information", "scores"):
            total.information = np.sum([own.information for _, own in found], axis=0)
            total.total_score = np.zeros(len(x))  # each term has its own, which `scores` holds
        if derivatives == "scores":
            total.scores = np.zeros((self._cells, len(x)))
            total.probabilities = np.zeros(self._cells)
            for term, own in found:
                total.scores[term.rows] = own.scores + self._has_rate * own.total_score
                total.probabilities[term.rows] = own.probabilities
        return total


class _Total:
    """Has the fields of an `Evaluation`."""


def _sum_of_scalars(found: Sequence[tuple[Term, _sfs.Evaluation]]) -> _sfs.Evaluation:
    total = cast(_sfs.Evaluation, _Total())
    for name in ("loglik", "error_bound", "widened", "expected_sites"):
        setattr(total, name, sum(getattr(own, name) for _, own in found))
    total.total_branch_length = sum(term.share * own.total_branch_length for term, own in found)
    total.doubt = next((f"in {term.label}, {own.doubt}" for term, own in found if own.doubt), "")
    return total
