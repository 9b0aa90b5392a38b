"""Conditioning a spectrum on the filters on rare alleles that its sites went through."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from driftfit.data import floors, survey
from driftfit.data.floors import Floor
from driftfit.data.ledger import Finding
from driftfit.data.spectrum import Spectrum
from driftfit.data.text import naming
from driftfit.errors import InputError, LimitError

TOPIC = "rare alleles"
_LEAST_SHARE_LEFT = 0.1  # of the SNPs


def floors_of(spectrum: Spectrum, min_minor: str | int) -> list[Floor]:
    """Those that `min_minor` names, or those that a ready-made spectrum shows."""
    earlier = [finding for finding in spectrum.findings if finding.topic == TOPIC]
    if min_minor == "none" and earlier and len(spectrum.masked.derived):
        raise InputError(
            "is masked for its filter already, which --min-minor none cannot undo: "
            "read the original data with that option"
        )
    if min_minor != "auto":
        return named(min_minor)
    if spectrum.genotyping.sure_copies:  # which leaves a floor of its own
        return []
    found = floors.find(spectrum.cells, spectrum.counts, spectrum.populations)
    # The spectrum may have no SNP below the floor just because it masks those cells.
    masked = len(spectrum.masked.derived)
    return [f for f in found if not masked or len(spectrum.mask(f).masked.derived) > masked]


def named(min_minor: str | int) -> list[Floor]:
    return [] if min_minor == "none" else [Floor.parse(min_minor)]


def least_copies(filters: Sequence[Floor], sizes: Sequence[int], names: Sequence[str]) -> int:
    """Alleles with so many copies passed, whatever the calls."""
    called = np.array([sizes])
    return max((floor.as_count(called, names).count for floor in filters), default=1)


def with_survey(spectrum: Spectrum, filters: Sequence[Floor]) -> Spectrum:
    """A ready-made spectrum with missing calls, with a survey that allows for the filters."""
    if not filters or spectrum.survey or spectrum.called is None:
        return spectrum
    least = least_copies(filters, spectrum.sizes, spectrum.populations)
    return spectrum.replace(survey=survey.estimate(spectrum.cells, spectrum.counts, least=least))


def among(filters: Sequence[Floor], sizes: dict[str, int], kept: dict[str, int]) -> list[Floor]:
    """Filters that saw axes of these `sizes`, for a spectrum of only those `kept`."""
    if len(apart := [floor for floor in filters if floor.population]) > 1:
        raise InputError(
            f"its SNPs were filtered within each population, for {' and '.join(map(str, apart))}; "
            "only SNPs that they share were sure to pass, and those cannot tell sizes from times: "
            "filter over all samples, or not at all (--min-minor none ignores the filter)"
        )
    for floor in filters:
        if floor.population not in (None, *kept):
            raise InputError(
                f"its SNPs were filtered for {floor}, which cannot be allowed for without that "
                "population: keep it, or use unfiltered data (--min-minor none ignores the filter)"
            )
    unseen = max(sum(sizes.values()) - sum(kept.values()), 0)
    return [f if f.population or f.any_axis else replace(f, unseen=unseen) for f in filters]


def noted(spectrum: Spectrum, filters: Sequence[Floor], min_minor: str | int) -> Spectrum:
    if not filters and min_minor != "none":
        return spectrum
    text = "taken to be unfiltered, as given (--min-minor)"
    if filters:
        source = "were filtered" if min_minor == "auto" else "are taken to have been filtered"
        others = " over more samples than these" * any(floor.unseen for floor in filters)
        text = (
            f"the SNPs {source} for {' and '.join(map(str, filters))}{others}, so rarer ones are "
            "masked in the model too (--min-minor auto|none|3|5%)"
        )
    return spectrum.noting(Finding(TOPIC, f"Rare alleles: {text}."))


def conditioned(spectrum: Spectrum, filters: Sequence[Floor]) -> Spectrum:
    """With every cell masked in which a site could have failed.

    A blurred floor that would take most SNPs is left to `for_likelihood`, so that the spectrum
    stays the one that other programs give.
    """
    if not filters:
        return spectrum
    whole, before = spectrum, spectrum.segregating_sites
    described = " and ".join(map(str, filters))
    try:
        for floor in filters:
            spectrum = spectrum.mask(floor)
    except LimitError as error:
        raise LimitError(f"its SNPs were filtered for {described}, and {error}") from None
    if all(floor.leaky for floor in filters) and spectrum.segregating_sites < before / 2:
        return deferred(whole, max(floor.count for floor in filters))
    if spectrum.segregating_sites <= _LEAST_SHARE_LEFT * before:
        raise InputError(
            f"its SNPs were filtered for {described}; with {sum(spectrum.sizes)} chromosomes, only "
            f"{spectrum.segregating_sites:,.0f} of {before:,.0f} SNPs were sure to pass, so that "
            "cannot be allowed for: keep more chromosomes, or use unfiltered data "
            "(--min-minor none ignores the filter)"
        )
    return spectrum


def deferred(spectrum: Spectrum, count: int) -> Spectrum:
    text = (
        f"Rare alleles: those under a minor count of about {count} are scarce, as if filtered, so "
        "a fit masks them, which takes most of these SNPs; more chromosomes would keep more "
        "(--min-minor auto|none|3|5%)."
    )
    return spectrum.noting(Finding(TOPIC, text, count))


def deferred_count(spectrum: Spectrum) -> int:
    return max((finding.min_minor for finding in spectrum.findings), default=0)


def for_likelihood(spectrum: Spectrum) -> Spectrum:
    """With the mask that was `deferred`, if any."""
    if not (count := deferred_count(spectrum)):
        return spectrum
    filters = [Floor(count)]
    with naming("the spectrum"):
        return noted(conditioned(spectrum, filters), filters, "auto")
