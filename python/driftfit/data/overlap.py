"""Several spectra of the same sites, such as those of pairs of populations, held as one.

A part is a pattern of calls, with none in the populations that it lacks. The survey has a pattern
for each part, with shares in proportion to their lengths. The sequence length is the longest's.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from driftfit.data.cells import Cells
from driftfit.data.filtering import for_likelihood
from driftfit.data.genotyping import Genotyping
from driftfit.data.spectrum import Observations, Spectrum
from driftfit.data.survey import Survey
from driftfit.errors import InputError
from driftfit.wording import listed

Sizes = tuple[int, ...]  # of a part, on every axis of the whole

DEALT = "dealt"  # the topic of a finding that the blocks are random, and not of the genome


def overlapping(parts: Sequence[Spectrum], populations: Sequence[str] | None = None) -> Spectrum:
    """Spectra of the same sites as one, whose log-likelihood is the sum of theirs.

    Their axes are matched by name, and `populations` orders them. If all have the same number of
    blocks, those must be the same stretches of the genome.
    """
    from scipy.sparse import csr_array, hstack

    parts = _checked(parts)
    names = list(dict.fromkeys(name for part in parts for name in part.populations))
    if populations is not None and sorted(populations) != sorted(names):
        raise InputError(f"the parts have {listed(names)}, not {listed(populations)}")
    names = list(populations or names)
    if len(parts) == 1:
        return parts[0].subset(names)
    placings = [np.equal.outer(part.populations, names).astype(np.int64) for part in parts]
    patterns = np.array([p.sizes @ placing for p, placing in zip(parts, placings, strict=True)])
    if len(np.unique(patterns, axis=0)) < len(parts):
        raise InputError("two of the overlapping spectra have the same samples; give one")

    def placed(own: Sequence[Cells]) -> Cells:
        pairs = zip(own, placings, strict=True)
        return Cells.join([Cells(c.derived @ placing, c.sizes @ placing) for c, placing in pairs])

    rows = {part.blocks.shape[0] if part.blocks is not None else 0 for part in parts}
    if len(rows) > 1:
        warnings.warn(
            "the overlapping spectra differ in their blocks, so none is used", stacklevel=2
        )
    has_blocks = len(rows) == 1 and 0 not in rows
    lengths = [part.sequence_length or 0 for part in parts]
    if any(lengths) and not all(lengths):
        raise InputError("only some of the overlapping spectra have a sequence length")
    surveys = [part.surveyed() for part in parts]
    sites = np.array(lengths if all(lengths) else [survey.kept for survey in surveys])
    by_block = [s.blocks.sum(axis=1) for s in surveys if has_blocks and s.blocks is not None]
    blocks = csr_array(np.transpose(by_block) * sites) if len(by_block) == len(parts) else None
    cells = placed([part.cells for part in parts])
    return Spectrum(
        names,
        patterns.max(axis=0),
        cells.derived,
        np.concatenate([part.counts for part in parts]),
        called=cells.called,
        folded=parts[0].folded,
        masked=placed([part.masked for part in parts]),
        time_units=next((part.time_units for part in parts if part.time_units), None),
        sequence_length=max(lengths) or None,
        blocks=csr_array(hstack([part.blocks for part in parts])) if has_blocks else None,
        survey=replace(Survey.of(patterns, sites, blocks), kept=surveys[sites.argmax()].kept),
        findings=[*{f.topic: f for part in parts for f in part.findings}.values()],
        genotyping=_genotyping(parts, names),
        overlapping=True,
    )


def parts_of(spectrum: Spectrum) -> list[Spectrum]:
    """The spectra that `overlapping` joined. Any other spectrum is its own one part."""
    if not spectrum.overlapping:
        return [spectrum]
    parts, survey = [], spectrum.surveyed()
    for number, (sizes, share) in enumerate(shares_of(spectrum).items()):
        axes, rows = axes_of(sizes), spectrum.cells.with_sizes(sizes)
        own = np.array(sizes)[axes]
        blocks = None if survey.blocks is None else survey.blocks[:, [number]]
        part = spectrum.replace(
            populations=[spectrum.populations[axis] for axis in axes],
            sizes=own,
            configs=spectrum.configs[rows][:, axes],
            counts=spectrum.counts[rows],
            called=None,
            masked=spectrum.masked.take(spectrum.masked.with_sizes(sizes)).on_axes(axes),
            sequence_length=spectrum.sequence_length and spectrum.sequence_length * share,
            blocks=None if spectrum.blocks is None else spectrum.blocks[:, rows],
            survey=replace(Survey.of(own[None], np.ones(1), blocks), kept=survey.kept * share),
            genotyping=spectrum.genotyping.on_axes(axes),
            overlapping=False,
        )
        parts.append(part)
    return parts


def shares_of(spectrum: Spectrum) -> dict[Sizes, float]:
    """Each part's share of the sequence length."""
    survey = spectrum.surveyed()
    shares = survey.shares / survey.shares.max()
    return dict(zip(map(tuple, survey.patterns.tolist()), shares.tolist(), strict=True))


def is_dealt(spectrum: Spectrum) -> bool:
    return any(finding.topic == DEALT for finding in spectrum.findings)


def axes_of(sizes: Sizes) -> list[int]:
    return [axis for axis, size in enumerate(sizes) if size]


def fullest(spectrum: Spectrum, observations: Observations | None = None) -> tuple[float, int]:
    """The SNPs and the chromosomes of a spectrum, or of its part with the most SNPs."""
    cells, counts, _ = observations or spectrum.observations()
    if not spectrum.overlapping:
        return float(counts.sum()), sum(spectrum.sizes)
    return max((float(counts[cells.with_sizes(s)].sum()), sum(s)) for s in shares_of(spectrum))


def in_words(spectrum: Spectrum) -> str:
    """To go before a number of SNPs from `fullest`."""
    return (
        f"{len(shares_of(spectrum))} overlapping spectra of up to " if spectrum.overlapping else ""
    )


def _checked(given: Sequence[Spectrum]) -> list[Spectrum]:
    listing = isinstance(given, Sequence) and all(isinstance(part, Spectrum) for part in given)
    if not listing or not given:
        raise InputError("overlapping needs a list of spectra")
    for spectrum in given:
        if not spectrum.named:
            raise InputError(f"{spectrum} does not name its axes, so they cannot be matched")
    parts = [for_likelihood(part.without_doubt()) for whole in given for part in parts_of(whole)]
    for part in parts:
        if part.called is not None:
            raise InputError(f"{part} has missing calls: project it before it overlaps others")
        if part.genotyping.ascertained_in:
            raise InputError("overlapping spectra cannot be of ascertained SNPs")
        if not part.segregating_sites:
            raise InputError(f"{part} has no SNPs outside its mask")
    if len({part.time_units for part in parts} - {None}) > 1:
        raise InputError("the spectra give their sample times in different units")
    return [part.fold() for part in parts] if any(part.folded for part in parts) else parts


def _genotyping(parts: Sequence[Spectrum], names: Sequence[str]) -> Genotyping:
    """Projections of a population may differ a little in the calls that they were drawn from."""
    axes = []
    for name in names:
        own = [p.genotyping.axes[p.axis(name)] for p in parts if name in p.populations]
        if len({replace(calls, drawn_from=()) for calls in own}) > 1:
            raise InputError(
                f"the spectra differ in the inbreeding or the uncertain calls of {name}"
            )
        axes.append(max(own, key=lambda calls: len(calls.drawn_from)))
    return Genotyping(tuple(axes))
