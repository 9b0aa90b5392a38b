"""tskit tree sequences. Their nodes give each sample's population and time."""

import json
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from driftfit.data.genotypes.sites import Fate, Layout, Sites, Source
from driftfit.data.popmap import Group, Member, Popmap
from driftfit.errors import InputError
from driftfit.files import PathLike

if TYPE_CHECKING:
    import tskit

_SLOTS = 4
# tskit's default unit is "unknown"; SLiM counts ticks, which are generations under Wright-Fisher.
_TIME_KEYS = dict.fromkeys(("generations", "unknown", "ticks"), "generations_ago") | {
    "years": "years_ago"
}


class Trees(Source):
    takes_popmap = False
    individuals = False
    distinct_sites = True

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
        self.samples = [f"node {node}" for node in nodes]
        members = {
            self.samples[i]: Member(Group(names[demes[i]], float(times[i])))
            for i in np.argsort(demes, kind="stable")
        }
        self.popmap = Popmap(str(self.path), members, _TIME_KEYS.get(ts.time_units))
        self.sequence_length = ts.sequence_length

    def read(self, layout: Layout) -> Iterator[Sites]:
        import tskit

        ts = self._trees
        # Decoding for all samples is much faster than for a subset.
        variant, columns = tskit.Variant(ts), layout.columns
        sizes = np.bincount(layout.groups[columns], minlength=layout.group_count)
        positions = ts.sites_position
        step = layout.chunk_records(ts.num_samples)
        for start in range(0, ts.num_sites, step):
            stop = min(start + step, ts.num_sites)
            genotypes = np.empty((stop - start, ts.num_samples), dtype=np.int32)
            letters = []
            for row, site in enumerate(range(start, stop)):
                variant.decode(site)
                genotypes[row] = variant.genotypes
                letters.append(_letters(variant.alleles))
            genotypes = np.take(genotypes, columns, axis=1)
            highest = genotypes.max(axis=1)
            counts = np.zeros((stop - start, layout.group_count, _SLOTS), dtype=np.int32)
            for slot in range(_SLOTS):
                rows = slice(None) if slot < 2 else highest >= slot
                counts[rows, :, slot] = layout.sum_by_group(genotypes[rows] == slot)
            alleles = np.frombuffer(b"".join(letters), dtype=np.uint8).reshape(-1, _SLOTS)
            yield Sites.of(
                ["1"] * (stop - start),
                positions[start:stop].astype(np.int64) + 1,
                alleles=alleles,
                counts=counts,
                fates=np.where(highest < _SLOTS, Fate.KEPT, Fate.MULTIALLELIC).astype(np.uint8),
                ancestral=alleles[:, 0],
                sizes=tuple(sizes.tolist()),
                progress=stop / ts.num_sites,
            )


def _letters(alleles: tuple[str | None, ...]) -> bytes:
    """The bases, or digits in place of states that are not bases."""
    bases = [allele for allele in alleles if allele is not None]
    if all(base in ("A", "C", "G", "T") for base in bases):
        return "".join(bases).encode().ljust(_SLOTS, b"\0")
    return b"0123"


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
