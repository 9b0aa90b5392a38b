"""Genomes of two demes, and what sequencing, inbreeding and filters make of them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import binom, poisson

import driftfit

MUTATION_RATE = 1.25e-8
INDIVIDUALS = 12  # in each deme
MODEL = {
    "time_units": "generations",
    "demes": [
        {"name": "ancestral", "epochs": [{"start_size": 10_000, "end_time": 4000}]},
        {"name": "A", "ancestors": ["ancestral"], "epochs": [{"start_size": 15_000}]},
        {"name": "B", "ancestors": ["ancestral"], "epochs": [{"start_size": 5000}]},
    ],
    "migrations": [{"demes": ["A", "B"], "rate": 1e-4}],
}
SITES_PER_SNP = 380
_CHROMOSOME = 100_000
_DEEPEST = 150


class Genome(NamedTuple):
    positions: np.ndarray  # along the chromosomes, end to end
    alleles: np.ndarray  # sites x individuals x 2
    length: int


def linked_genome(seed, snps=60_000):
    length = snps * SITES_PER_SNP // _CHROMOSOME * _CHROMOSOME
    simulation = driftfit.Simulation(
        MODEL,
        dict.fromkeys("AB", 2 * INDIVIDUALS),
        mutation_rate=MUTATION_RATE,
        sequence_length=length,
        chromosomes=length // _CHROMOSOME,
        seed=seed,
    )
    trees = list(simulation.tree_sequences())
    positions = np.concatenate([t.sites_position + i * _CHROMOSOME for i, t in enumerate(trees)])
    alleles = np.concatenate([t.genotype_matrix() for t in trees]).astype(np.int8)
    positions, first = np.unique(positions.astype(int), return_index=True)
    return Genome(positions, alleles[first].reshape(len(first), -1, 2), length)


def unlinked_genome(seed, snps=60_000):
    rng, length, n = np.random.default_rng(seed), snps * SITES_PER_SNP, 2 * INDIVIDUALS
    means = driftfit.expected_sfs(MODEL, dict.fromkeys("AB", n)) * MUTATION_RATE * length
    cells = rng.permutation(np.repeat(np.arange(means.size), rng.poisson(means).ravel()))
    demes = [rng.permuted(np.arange(n) < k[:, None], axis=1) for k in np.divmod(cells, n + 1)]
    positions = np.sort(rng.choice(length, len(cells), replace=False))
    return Genome(positions, np.hstack(demes).astype(np.int8).reshape(len(cells), -1, 2), length)


@dataclass(frozen=True)
class Design:
    depth: float | None = None  # the mean; individuals have from half to 1.5 times as much
    rule: str = "reads"  # a site needs two reads in carriers, or "quality", as QUAL 30 does
    error: float = 0.003  # of a read
    site_spread: float = 0.0  # the coefficient of variation of depth among sites
    fields: str = "GT:AD:DP:PL"
    inbreeding: float = 0.0
    strays: float = 0.0  # homozygotes that are called heterozygous
    missing: float = 0.0
    rad: bool = False  # missing calls that cluster in loci, individuals and demes
    least_count: int = 1
    least_frequency: float = 0.0


def write(genome, design, folder, seed=0):
    """Returns the VCF, the popmap, and the sites at which a SNP could have been seen."""
    rng = np.random.default_rng([seed, 1])
    first, second = np.moveaxis(genome.alleles, 2, 0)
    dosages = first + np.where(rng.random(first.shape) < design.inbreeding, first, second)
    positions = genome.positions
    if design.depth:
        positions, calls, words = _sequenced(genome, dosages, design, rng)
    else:
        calls = np.where(rng.random(dosages.shape) < design.strays, 1, dosages)
        calls[rng.random(calls.shape) < _missing_chance(genome, design, rng)] = -1
        words = np.array(["0/0", "0/1", "1/1", "./."], dtype=object)[calls]
    called, alt = 2 * (calls >= 0).sum(axis=1), calls.clip(0).sum(axis=1)
    minor = np.minimum(alt, called - alt)
    kept = (minor >= design.least_count) & (minor >= design.least_frequency * called)
    names = [f"{deme}{i}" for deme in "AB" for i in range(INDIVIDUALS)]
    fields = design.fields if design.depth else "GT"
    with open(folder / "calls.vcf", "w") as file:
        file.write("##fileformat=VCFv4.2\n##contig=<ID=1>\n")
        for key, number, kind in (
            ("GT", 1, "String"),
            ("AD", "R", "Integer"),
            ("DP", 1, "Integer"),
            ("PL", "G", "Integer"),
            ("GL", "G", "Float"),
        ):
            file.write(f'##FORMAT=<ID={key},Number={number},Type={kind},Description="">\n')
        file.write('##INFO=<ID=AA,Number=1,Type=String,Description="">\n')
        file.write("\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *names]))
        for position, row in zip(positions[kept].tolist(), words[kept].tolist(), strict=True):
            file.write(f"\n1\t{position + 1}\t.\tA\tC\t.\tPASS\tAA=A\t{fields}\t" + "\t".join(row))
        file.write("\n")
    (folder / "popmap.txt").write_text("".join(f"{name}\t{name[0]}\n" for name in names))
    return folder / "calls.vcf", folder / "popmap.txt", genome.length


def _missing_chance(genome, design, rng):
    if not design.rad:
        return design.missing
    loci, individuals = genome.positions // 1000, 2 * INDIVIDUALS
    count = loci.max() + 1
    by_deme = rng.normal(0, 1.0, (count, 2)).repeat(INDIVIDUALS, axis=1)
    odds = -1.2 + rng.normal(0, 1.2, (count, 1)) + by_deme + rng.normal(0, 0.7, individuals)
    return (rng.random(odds.shape) < 1 / (1 + np.exp(-odds)))[loci]


def _sequenced(genome, dosages, design, rng):
    """Reads at the true SNPs, and at the other sites whose errors could have them reported."""
    means = design.depth * rng.permutation(np.linspace(0.5, 1.5, dosages.shape[1]))
    wrong = design.error / 3
    ref, alt = np.ogrid[: _DEEPEST + 1, : _DEEPEST + 1]
    phred = -10 * np.stack(
        [ref * np.log10(1 - p) + alt * np.log10(p) for p in (wrong, 0.5, 1 - wrong)], axis=-1
    )
    phred -= phred.min(axis=-1, keepdims=True)
    call = np.where(ref + alt > 0, phred.argmin(axis=-1), -1)

    def depths(sites):
        shape = 1 / max(design.site_spread**2, 1e-12)
        return rng.poisson(means * rng.gamma(shape, 1 / shape, (sites, 1))).clip(max=_DEEPEST)

    depth = depths(len(dosages))
    alts = rng.binomial(depth, np.array([wrong, 0.5, 1 - wrong])[dosages])
    # At an invariant site, each individual may be miscalled, for each of three bases.
    miscalls = (call > 0) * poisson.pmf(ref + alt, means[:, None, None])
    miscalls = (miscalls * binom.pmf(alt, ref + alt, wrong)).ravel()
    twice = np.broadcast_to(alt > 1, (len(means), *call.shape)).ravel()
    rate, tries = miscalls.sum(), 3 * genome.length
    lone = rng.poisson(tries * np.exp(-rate) * miscalls[twice].sum())
    several = np.repeat(np.arange(2, 12), rng.poisson(tries * poisson.pmf(np.arange(2, 12), rate)))
    sites = np.append(np.arange(lone), lone + np.repeat(np.arange(len(several)), several))
    events = np.append(
        rng.choice(len(miscalls), lone, p=miscalls * twice / miscalls[twice].sum()),
        rng.choice(len(miscalls), several.sum(), p=miscalls / rate),
    )
    who, false_ref, false_alt = np.unravel_index(events, (len(means), *call.shape))
    false_depth = depths(lone + len(several))
    false_alts = np.zeros_like(false_depth)
    false_depth[sites, who], false_alts[sites, who] = false_ref + false_alt, false_alt

    positions = np.append(genome.positions, rng.integers(genome.length, size=len(false_depth)))
    positions, order = np.unique(positions, return_index=True)
    alts = np.vstack([alts, false_alts])[order]
    refs = np.vstack([depth, false_depth])[order] - alts
    calls = call[refs, alts]
    if design.rule == "reads":
        reported = (alts * (calls > 0)).sum(axis=1) >= 2
    else:
        reported = phred[refs, alts, 0].sum(axis=1) >= 70
    words = np.empty(call.shape, dtype=object)
    for r, a in zip(*np.divmod(np.unique(refs * len(call) + alts), len(call)), strict=True):
        parts = {
            "GT": ["0/0", "0/1", "1/1", "./."][call[r, a]],
            "AD": f"{r},{a}",
            "DP": str(r + a),
            "PL": ",".join(f"{value:.0f}" for value in phred[r, a]),
            "GL": ",".join(f"{0 - value / 10:.2f}" for value in phred[r, a]),
        }
        words[r, a] = ":".join(parts[key] for key in design.fields.split(":"))
    return positions[reported], calls[reported], words[refs[reported], alts[reported]]
