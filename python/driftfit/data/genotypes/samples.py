"""Matching a popmap to the samples of a file."""

import dataclasses
import itertools
import warnings
from collections.abc import Collection, Sequence

import numpy as np

from driftfit.data.genotypes.pools import Sync
from driftfit.data.genotypes.sites import Fate, Layout, Source
from driftfit.data.options import SiteOptions
from driftfit.data.popmap import Group, Popmap, PopmapLike, as_popmap
from driftfit.errors import InputError
from driftfit.wording import listed, suggestion

# A sample with no heterozygous call is pseudo-haploid if it has this many homozygous ALT calls...
_HOMOZYGOTES_IN_WHOLE_FILE = 100
# ...or, so that a long file is not read twice, this many from the start of it.
_HOMOZYGOTES_AT_START = 5000
_SNPS_SEARCHED = 200_000


def popmap_for(source: Source, given: PopmapLike | None) -> Popmap:
    if given is None:
        if source.popmap is None:
            raise InputError(
                f"{source.path}: needs a popmap, with a sample and its population on each line "
                "(--popmap)"
            )
        return source.popmap
    if not source.takes_popmap:
        raise InputError(f"{source.path}: has its own populations, and takes no popmap")
    popmap = as_popmap(given)
    if isinstance(source, Sync) and not source.named and popmap.members.keys() - source.samples:
        if len(popmap.members) != len(source.samples):
            raise InputError(
                f"{popmap.origin}: has {len(popmap.members)} rows for the {len(source.samples)} "
                f"unnamed pools of {source.path}; list them all in order, or name them 1, 2, 3..."
            )
        members = dict(zip(source.samples, popmap.members.values(), strict=True))
        return dataclasses.replace(popmap, members=members)
    if source.numbered and popmap.members.keys().isdisjoint(source.samples):
        return _in_order(source, popmap)
    beyond = f"Ind{len(source.samples)}"
    if source.numbered and beyond in popmap.members and source.samples[0] not in popmap.members:
        raise InputError(
            f"{popmap.where(beyond)}: counts the individuals from 1, but those of {source.path} "
            f"are {source.samples[0]} to {source.samples[-1]}"
        )
    return popmap


def _in_order(source: Source, popmap: Popmap) -> Popmap:
    rows, samples = popmap.rows or list(popmap.members.values()), source.samples
    if len(rows) != len(samples):
        raise InputError(
            f"{popmap.origin}: has {len(rows)} rows for the {len(samples)} unnamed individuals of "
            f"{source.path}; list them all in the order of its columns, or name them "
            f"{samples[0]} to {samples[-1]}"
        )
    warnings.warn(
        f"{source.path}: does not name its individuals, so they are taken to be the {len(rows)} "
        f"rows of {popmap.origin}, in order",
        stacklevel=2,
    )
    return dataclasses.replace(popmap, members=dict(zip(samples, rows, strict=True)))


def choose_groups(popmap: Popmap, names: Sequence[str] | None) -> list[Group]:
    """The groups with these names, in this order. A population's name stands for all its ages."""
    groups = popmap.groups()
    if names is None:
        return groups
    chosen: list[Group] = []
    for name in names:
        exact = [group for group in groups if group.name == name]
        every_age = [group for group in groups if group.population == name]
        if not (exact or every_age):
            known = list(dict.fromkeys(group.population for group in groups))
            raise InputError(
                f"{popmap.origin}: has no population {name}{suggestion(name, known)}; "
                f"it has {listed(known)}"
            )
        names_an_age = any(group.age and group.name in names for group in every_age)
        chosen += exact if names_an_age or not every_age else every_age
    if len(set(chosen)) < len(chosen):
        raise InputError(f"a population is chosen twice: {listed(names)}")
    return chosen


def match_samples(source: Source, popmap: Popmap, index: dict[Group, int]) -> list[Group]:
    """Warn of wanted samples that the file lacks, and return the groups that are left.

    A population with none of its samples is refused.
    """
    present = set(source.samples)
    wanted = {name: m.group for name, m in popmap.members.items() if m.group in index}
    absent = [name for name in wanted if name not in present]
    found = {group for name, group in wanted.items() if name in present}
    unlisted = [name for name in source.samples if name not in popmap.members]
    populations = {group.population for group in found}
    for name in absent:
        if wanted[name].population not in populations:
            like_header = absent == [next(iter(popmap.members))] and found
            raise InputError(
                f"{popmap.where(name)}: {source.path} has no sample {name}"
                f"{suggestion(name, unlisted)}, nor any other of the population "
                f"{wanted[name].population}; its samples are {listed(source.samples, 4)}"
                + "; if this is a header, write it as 'sample population'"
                * bool(like_header)
            )
    for name in absent[:5]:
        warnings.warn(
            f"{popmap.where(name)}: {source.path} has no sample {name}"
            f"{suggestion(name, unlisted)}; it is left out",
            stacklevel=2,
        )
    if len(absent) > 5:
        warnings.warn(f"{source.path}: also lacks {listed(absent[5:])}", stacklevel=2)
    return [group for group in index if group in found]


def lay_out(
    source: Source,
    popmap: Popmap,
    index: dict[Group, int],
    haploid: Collection[str],
    options: SiteOptions,
) -> Layout:
    members = [popmap.members.get(name) for name in source.samples]
    return Layout(
        np.array([-1 if member is None else index.get(member.group, -1) for member in members]),
        np.array([name in haploid for name in source.samples]),
        max(index.values()) + 1,
        keep_half_calls=options.half_calls == "keep",
        keep_filtered=options.keep_filtered,
    )


def find_pseudo_haploids(sources: Sequence[Source], candidates: Collection[str]) -> list[str]:
    """The candidates that are written as diploids, but are never heterozygous.

    One allele of a true diploid is still a fair sample, so a mistake here costs only precision.
    """
    homozygotes = dict.fromkeys(candidates, 0)  # of the samples still in doubt
    # The first chunk clears most samples, which makes the search for the others cheap.
    _search(sources[0], homozygotes, chunks=1)
    homozygotes = dict.fromkeys(homozygotes, 0)
    snps = 0
    for source in sources:
        if snps < _SNPS_SEARCHED:
            snps += _search(source, homozygotes, chunks=None)
    return [name for name, count in homozygotes.items() if count >= _HOMOZYGOTES_IN_WHOLE_FILE]


def _search(source: Source, homozygotes: dict[str, int], chunks: int | None) -> int:
    """Count ALT homozygotes, and strike out samples that are cleared. Returns the SNPs read."""
    columns = [column for column, name in enumerate(source.samples) if name in homozygotes]
    if not columns:
        return 0
    groups = np.full(len(source.samples), -1)
    groups[columns] = np.arange(len(columns))
    layout = Layout(groups, np.zeros(len(groups), dtype=bool), len(columns), brief=True)
    cleared = np.zeros(len(columns), dtype=bool)
    counts = np.array([homozygotes[source.samples[column]] for column in columns])
    snps = 0
    for sites in itertools.islice(source.read(layout), chunks):
        reference, alternative = sites.counts[:, :, 0], sites.counts[:, :, 1]
        cleared |= np.any((reference > 0) & (alternative > 0), axis=0)
        cleared |= np.array(sites.sizes) == 1  # written as a haploid
        counts += np.count_nonzero(alternative > 1, axis=0)
        snps += int(np.sum(sites.fates == Fate.KEPT))
        if snps >= _SNPS_SEARCHED or np.all(cleared | (counts >= _HOMOZYGOTES_AT_START)):
            break
    for column, is_cleared, count in zip(columns, cleared, counts.tolist(), strict=True):
        homozygotes[source.samples[column]] = count
        if is_cleared:
            del homozygotes[source.samples[column]]
    return snps
