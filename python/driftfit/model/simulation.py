"""Genomes from a model, through msprime."""

import gzip
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from driftfit.arrays import Integers
from driftfit.data.blocks import MIN_BLOCKS
from driftfit.data.spectrum import Spectrum
from driftfit.errors import InputError, ModelError
from driftfit.extras import require
from driftfit.files import PathLike, atomic_output, write_rows
from driftfit.model.document import GraphLike
from driftfit.model.model import Model
from driftfit.model.msprime_demography import msprime_demography
from driftfit.model.samples import SampleSizes, parse_samples, time_units_of

if TYPE_CHECKING:
    import tskit


class Simulation:
    """One seeded genome of equal, unlinked chromosomes. Each mutation hits a new site.

    Chromosomes pair up into diploids, and an odd one is a haploid individual.
    """

    def __init__(
        self,
        graph: GraphLike | Model,
        samples: SampleSizes,
        *,
        mutation_rate: float,
        sequence_length: float,
        recombination_rate: float = 1e-8,
        chromosomes: int = 1,
        seed: int | None = None,
    ) -> None:
        self.model = graph if isinstance(graph, Model) else Model(graph, {"parameters": []})
        for deme in (deme for deme in self.model.demography.demes.values() if any(deme.inbreeding)):
            raise ModelError(f"deme {deme.name} has a selfing_rate, which msprime cannot simulate")
        self.samples = parse_samples(self.model, samples)
        self.time_units = time_units_of(self.model, self.samples)
        if not (0 < mutation_rate < 1 and 0 <= recombination_rate < 1):
            raise InputError("the mutation and recombination rates are per site, from 0 to 1")
        if not 1 <= chromosomes <= sequence_length < math.inf:
            raise InputError("there must be a chromosome, and at least one site on each")
        if seed is not None and seed < 0:
            raise InputError(f"the seed must not be negative, not {seed}")
        self.mutation_rate, self.recombination_rate = mutation_rate, recombination_rate
        self.lengths = np.diff(np.rint(np.linspace(0, sequence_length, chromosomes + 1)))
        self.seed = np.random.SeedSequence(seed).entropy

    def tree_sequences(self) -> Iterator["tskit.TreeSequence"]:
        """One for each chromosome. Sample nodes are in the order of `samples`."""
        msprime = require("msprime", "simulate")
        graph, unit = self.model.graph(), self.model.demography.generation_time
        sample_sets = [
            msprime.SampleSet(
                count,
                population=sample.deme,
                time=(graph[sample.deme].end_time if sample.time is None else sample.time) / unit,
                ploidy=ploidy,
            )
            for sample in self.samples
            for ploidy, count in ((2, sample.size // 2), (1, sample.size % 2))
            if count
        ]
        demography = msprime_demography(graph, {each.time for each in sample_sets})
        rng = np.random.default_rng(self.seed)
        recorded = len(self.lengths) == 1  # a record takes longer than a short chromosome
        for length in self.lengths:
            ancestry = msprime.sim_ancestry(
                sample_sets,
                demography=demography,
                sequence_length=length,
                recombination_rate=self.recombination_rate,
                record_provenance=recorded,
                random_seed=rng.integers(1, 2**32),
            )
            yield msprime.sim_mutations(
                ancestry,
                self.mutation_rate,
                discrete_genome=False,
                record_provenance=recorded,
                random_seed=rng.integers(1, 2**32),
            )

    def spectrum(self) -> Spectrum:
        """With each chromosome as a block or, if they are few, equal parts of them."""
        from scipy.sparse import csr_array

        sizes = [sample.size for sample in self.samples]
        firsts = np.cumsum([0, *sizes[:-1]])
        parts = math.ceil(MIN_BLOCKS / len(self.lengths))
        configs, blocks = [], []
        for number, trees in enumerate(self.tree_sequences()):
            configs += [np.add.reduceat(v.genotypes, firsts) for v in trees.variants(copy=False)]
            blocks.append(number * parts + trees.sites_position * parts // trees.sequence_length)
        ones, block = np.ones(len(configs)), np.concatenate(blocks).astype(int)
        shape = parts * len(self.lengths), len(ones)
        return Spectrum(
            [sample.name for sample in self.samples],
            sizes,
            np.array(configs, dtype=np.int64),
            ones,
            time_units=self.time_units,
            sequence_length=float(self.lengths.sum()),
            blocks=csr_array((ones, (block, np.arange(len(ones)))), shape=shape),
        )

    def write_vcf(self, path: PathLike, popmap: PathLike) -> None:
        """REF and the AA tag are the ancestral allele. A name that ends in .gz is compressed."""
        people = [
            (f"{sample.name}_{k // 2 + 1}", sample, min(2, sample.size - k))
            for sample in self.samples
            for k in range(0, sample.size, 2)
        ]
        calls = np.frombuffer("\t".join("0|0"[: 2 * n - 1] for *_, n in people).encode(), np.uint8)
        calls, alleles = calls.copy(), calls == ord("0")
        opener: Any = gzip.open if str(path).lower().endswith(".gz") else open
        with atomic_output(path) as scratch, opener(scratch, "wt", encoding="utf-8") as file:
            file.write(self._vcf_header([name for name, *_ in people]))
            for number, trees in enumerate(self.tree_sequences(), 1):
                positions = _whole_positions(trees).tolist()
                for position, variant in zip(positions, trees.variants(copy=False), strict=True):
                    calls[alleles] = variant.genotypes + ord("0")
                    old, new = variant.alleles
                    fields = f"{number}\t{position}\t.\t{old}\t{new}\t.\tPASS\tAA={old}\tGT"
                    file.write(f"{fields}\t{calls.tobytes().decode()}\n")
        rows = [[name, sample.name] for name, sample, _ in people]
        if self.time_units:
            rows = [["sample", "population", f"{self.time_units}_ago"]]
            rows += [[name, sample.deme, repr(sample.time or 0)] for name, sample, _ in people]
        write_rows(popmap, rows)

    def _vcf_header(self, names: list[str]) -> str:
        lines = [
            "##fileformat=VCFv4.2",
            f"##source=driftfit simulate, seed {self.seed}",
            *(f"##contig=<ID={k},length={length:.0f}>" for k, length in enumerate(self.lengths, 1)),
            '##INFO=<ID=AA,Number=1,Type=String,Description="Ancestral allele">',
            '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
            "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *names]),
        ]
        return "\n".join(lines) + "\n"


def simulate(graph: GraphLike | Model, samples: SampleSizes, **options: Any) -> Spectrum:
    """The spectrum of one simulated genome, with its blocks. `Simulation` lists the options."""
    return Simulation(graph, samples, **options).spectrum()


def _whole_positions(trees: "tskit.TreeSequence") -> Integers:
    """Distinct positions from 1 to the length, moved as little as it takes."""
    spare = int(trees.sequence_length) - trees.num_sites
    if spare < 0:
        raise InputError("there are more mutations than sites; lower the mutation rate")
    rank = np.arange(trees.num_sites)
    gaps = np.maximum.accumulate(trees.sites_position.astype(np.int64) - rank)
    return np.asarray(np.clip(gaps, 0, spare) + rank + 1)
