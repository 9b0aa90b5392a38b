"""tskit tree sequences. Their nodes give each sample's population and time."""

import functools
import json
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from driftfit.arrays import Integers
from driftfit.data.cells import distinct_rows
from driftfit.data.genotypes.sites import SLOTS, Layout, Letters, Sites, Source
from driftfit.data.popmap import Group, Member, Popmap
from driftfit.errors import InputError
from driftfit.files import PathLike

if TYPE_CHECKING:
    import tskit

_BASES = np.frombuffer(b"ACGT", dtype=np.uint8)
# tskit's default unit is "unknown"; SLiM counts ticks, which are generations under Wright-Fisher.
_TIME_KEYS = dict.fromkeys(("generations", "unknown", "ticks"), "generations_ago") | {
    "years": "years_ago"
}


class Trees(Source):
    takes_popmap = False
    individuals = False
    distinct_sites = True
    exact_positions = True

    def __init__(self, trees: "PathLike | tskit.TreeSequence") -> None:
        if isinstance(trees, str | os.PathLike):
            self.path, self._trees = trees, _load(trees)
        else:
            self.path, self._trees = "the tree sequence", trees
        ts = self._trees
        nodes = ts.samples()
        if not len(nodes) or not ts.num_sites:
            raise InputError(f"{self.path}: has no {'mutations' if len(nodes) else 'samples'}")
        times = ts.nodes_time[nodes]
        if times.min() < 0 or (times.max() > 0 and ts.time_units not in _TIME_KEYS):
            raise InputError(
                f"{self.path}: sample times must be generations or years before the present; "
                f"they run from {times.min():g} to {times.max():g} ({ts.time_units})"
            )
        names = [_population_name(population) for population in ts.populations()] + ["pop_0"]
        demes = ts.nodes_population[nodes]
        self.samples = [f"node {node}" for node in nodes.tolist()]
        member = functools.cache(lambda deme, time: Member(Group(names[deme], time)))
        rows = sorted(zip(demes.tolist(), times.tolist(), self.samples, strict=True))
        members = {sample: member(deme, time) for deme, time, sample in rows}
        self.popmap = Popmap(str(self.path), members, _TIME_KEYS.get(ts.time_units))
        self.sequence_length = _length_with_trees(ts)

    def read(self, layout: Layout) -> Iterator[Sites]:
        from driftfit._data import TreeCounter

        ts = self._trees
        groups = np.full(ts.num_nodes, -1)
        groups[ts.samples()] = layout.groups
        counter = TreeCounter(ts, groups, layout.group_count)
        sizes = np.bincount(layout.groups[layout.columns], minlength=layout.group_count)
        ancestral, derived = _states(ts)
        positions, sites = ts.sites_position, ts.mutations_site
        step = layout.chunk_records()
        for start in range(0, ts.num_sites, step):
            here = slice(start, min(start + step, ts.num_sites))
            count = here.stop - start
            mutations = slice(*np.searchsorted(sites, [start, here.stop]))
            found = counter.count(positions[sites[mutations]], ts.mutations_node[mutations])
            below, isolated = (array.reshape(-1, len(sizes)) for array in found[:2])
            # A row for each site's ancestral state, and then one for each mutation. A mutation
            # takes its samples from the state before it; an isolated sample is missing until then.
            site = np.append(np.arange(count), sites[mutations] - start)
            carriers = np.concatenate([np.tile(sizes.astype(np.int32), (count, 1)), below])
            carriers[site[count:]] -= isolated
            parents = ts.mutations_parent[mutations]
            before = np.where(parents < 0, site[count:], count + parents - mutations.start)
            inherits = (parents >= 0) | (found[2] == 0)
            _add_rows(carriers, before[inherits], -below[inherits])
            alleles, counts = _by_slot(
                site, np.append(ancestral[here], derived[mutations]), carriers
            )
            yield Sites.of(
                np.full(count, "1", dtype=object),
                positions[here].astype(np.int64) + 1,
                alleles=alleles,
                counts=counts,
                ancestral=alleles[:, 0],
                sizes=tuple(sizes.tolist()),
                progress=here.stop / ts.num_sites,
            )


def _length_with_trees(ts: "tskit.TreeSequence") -> float:
    """Where every sample is isolated, in flanks and deleted intervals, no SNP can be found."""
    is_sample = np.zeros(ts.num_nodes, dtype=bool)
    is_sample[ts.samples()] = True
    edges = ts.indexes_edge_insertion_order  # from left to right
    edges = edges[is_sample[ts.edges_child[edges]]]
    reached = np.maximum.accumulate(np.append(0.0, ts.edges_right[edges]))
    gaps = np.append(ts.edges_left[edges], ts.sequence_length) - reached
    return float(ts.sequence_length - gaps[gaps > 0].sum())


def _states(ts: "tskit.TreeSequence") -> tuple[Integers, Integers]:
    """A number for the state of each site and mutation: a letter's code, else one above 255."""
    tables = ts.tables
    others: dict[bytes, int] = {}

    def numbered(text: NDArray[np.int8], offsets: NDArray[np.uint64]) -> Integers:
        starts, lengths = offsets[:-1].astype(np.int64), np.diff(offsets)
        states = np.append(text.view(np.uint8), 0).astype(np.int64)[starts]
        for row in np.flatnonzero(lengths != 1):
            state = text[offsets[row] : offsets[row + 1]].tobytes()
            states[row] = others.setdefault(state, 256 + len(others))
        return states

    return (
        numbered(tables.sites.ancestral_state, tables.sites.ancestral_state_offset),
        numbered(tables.mutations.derived_state, tables.mutations.derived_state_offset),
    )


def _by_slot(
    site: Integers, states: Integers, carriers: NDArray[np.int32]
) -> tuple[Letters, NDArray[np.int32]]:
    """Add up the rows of each allele. Row `i` must be the ancestral state of site `i`."""
    member, allele = distinct_rows([site, np.where(states == states[site], -1, states)])
    totals = np.zeros((len(member), carriers.shape[1]), dtype=np.int32)
    _add_rows(totals, allele, carriers)
    kept = totals.any(axis=1) | (states == states[site])[member]
    site, states, totals = site[member[kept]], states[member[kept]], totals[kept]
    slots = np.arange(len(site)) - np.searchsorted(site, site)
    site, states, totals, slots = (a[slots < SLOTS] for a in (site, states, totals, slots))
    letters = np.zeros((site[-1] + 1, SLOTS), dtype=np.uint8)
    letters[site, slots] = np.where(np.isin(states, _BASES), states, ord("0") + slots)
    counts = np.zeros((len(letters), carriers.shape[1], SLOTS), dtype=np.int32)
    counts[site, :, slots] = totals
    return letters, counts


def _add_rows(target: NDArray[np.int32], rows: Integers, values: NDArray[np.int32]) -> None:
    for column in range(target.shape[1]):  # NumPy is fast at this in one dimension only
        np.add.at(target[:, column], rows, values[:, column])


def _population_name(population: "tskit.Population") -> str:
    metadata = population.metadata
    if isinstance(metadata, bytes) and metadata.startswith(b"{"):  # JSON with no schema
        metadata = json.loads(metadata)
    name = metadata.get("name") if isinstance(metadata, dict) else None
    return str(name or f"pop_{population.id}")


def _load(path: PathLike) -> "tskit.TreeSequence":
    import tskit

    with open(path, "rb") as stream:
        load = tskit.load
        if stream.read(2) == b"PK":
            try:
                from tszip import decompress as load  # type: ignore[no-redef]
            except ImportError:
                raise InputError(f"{path}: reading it needs tszip: pip install tszip") from None
    try:
        return load(os.fspath(path))
    except Exception as error:  # tskit, kastore and zarr each have their own
        raise InputError(f"{path}: is not a readable tree sequence ({error})") from None
