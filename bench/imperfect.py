"""Fits to imperfect genotypes, with no options, beside fits to the same genomes' perfect ones."""

import argparse
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import driftfit
from bench import _caller, _peers
from bench._fits import Targets
from bench._imperfect import MODEL, MUTATION_RATE, Design, linked_genome, unlinked_genome, write
from bench._report import CACHE, duration, median_seconds, print_table

DESIGNS = {
    **{
        f"depth {depth}, reported by {rule}": Design(depth, rule)
        for depth in (2, 4, 8, 30)
        for rule in ("reads", "quality")
    },
    "F = 0.3": Design(inbreeding=0.3),
    "F = 0.95, with stray heterozygotes": Design(inbreeding=0.95, strays=0.002),
    "minor count of 3 or more": Design(least_count=3),
    "minor frequency of 5% or more, 10% missing": Design(least_frequency=0.05, missing=0.1),
    "RAD-like missing calls": Design(rad=True),
    "depth 4, F = 0.3": Design(4, inbreeding=0.3),
}
TRUTH = driftfit.Model(MODEL).initial
BIAS, ERRORS, COVERAGE = 0.05, 2.0, (0.92, 0.98)
READING, FITTING, MEMORY = 2.0, 3.0, 1.1


def read(vcf, popmap, length, **options):
    return driftfit.read_vcf(vcf, popmap, sequence_length=length, **options)


def estimates(data):
    """Each parameter's estimate, its standard error, and whether its interval holds the truth."""
    result = driftfit.fit(MODEL, data, MUTATION_RATE, starts=1, threads=1)
    bounds = [result.intervals.get(name, (np.nan, np.nan)) for name in TRUTH]
    held = [low <= true <= high for (low, high), true in zip(bounds, TRUTH.values(), strict=True)]
    return np.array([result.x, [result.standard_errors.get(name, np.nan) for name in TRUTH], held])


def summary(found, perfect):
    """The worst parameter's bias and ratio of errors, and the coverage, over the genomes."""
    ratios, errors, _ = np.mean(found / np.where([[1], [1], [0]], perfect, 1), axis=0)
    return max(ratios - 1, key=abs), errors.max(), np.mean(found, axis=0)[2].mean()


def report(title, found, perfect, targets):
    rows = [["perfect genotypes", "", "", f"{summary(perfect, perfect)[2]:.0%}"]]
    for name, own in found.items():
        bias, errors, coverage = summary(np.array(own), perfect)
        rows.append([name, f"{bias:+.1%}", f"{errors:.2f}", f"{coverage:.0%}"])
        targets.add(f"{name}: worst bias", f"{bias:+.1%}", f"{BIAS:.0%}", abs(bias) <= BIAS)
        if name in DESIGNS and (DESIGNS[name].depth or 0) >= 4:
            targets.add(f"{name}: errors", f"{errors:.2f}x", f"{ERRORS}x", errors <= ERRORS)
    print_table(title, ["", "worst mean bias", "worst ratio of errors", "coverage"], rows)


def designs(folder, args, targets):
    found, perfect, corrected = {name: [] for name in args.designs}, [], 0
    for seed in range(args.seed, args.seed + args.genomes):
        genome = linked_genome(seed)
        clean = read(*write(genome, Design(), folder))
        perfect.append(estimates(clean))
        corrected += clean.genotyping.matters or len(clean.masked.derived) > 0
        for name in args.designs:
            found[name].append(estimates(read(*write(genome, DESIGNS[name], folder, seed))))
        print(f"genome {seed} is done", file=sys.stderr)
    report(f"{args.genomes} genomes of 60,000 SNPs", found, np.array(perfect), targets)
    # One design has too few intervals to tell 92% from 95%.
    pooled = np.mean([*found.values()], axis=(0, 1))[2].mean()
    targets.add("coverage", f"{pooled:.1%}", "92-98%", COVERAGE[0] <= pooled <= COVERAGE[1])
    targets.add("clean genomes corrected", corrected, "1 in 20", corrected <= args.genomes / 20)


def bcftools(folder, args, targets):
    found, perfect = {}, []
    for seed in range(args.seed, args.seed + args.called):
        genome = linked_genome(seed)
        perfect.append(estimates(read(*write(genome, Design(), folder))))
        for depth in (3, 10):
            for fields, paths in _caller.call(genome, depth, folder, seed).items():
                data = read(*paths, genome.length, polarize="ref")
                found.setdefault(f"bcftools, depth {depth}, {fields}", []).append(estimates(data))
    report(f"{args.called} genomes, called by bcftools", found, np.array(perfect), targets)


def speed(folder, args, targets):
    release = _peers.install("release", args.cache, None)

    def reader(python, vcf, popmap):
        return _peers.run_worker(python, "bench._time_reader", "driftfit", vcf, popmap, 20)

    genome = unlinked_genome(args.seed)
    for name in ("depth 2, reported by reads", "depth 8, reported by quality", "F = 0.3"):
        vcf, popmap, length = write(genome, DESIGNS[name], folder)
        if release:
            own, before = (
                reader(python, vcf, popmap)["seconds"] for python in (sys.executable, release)
            )
            shown = f"{duration(own)}, {own / before:.2f}x"
            targets.add(f"{name}: reading", shown, f"{READING}x 0.1.0", own <= READING * before)
        fit = partial(driftfit.fit, MODEL, mutation_rate=MUTATION_RATE, threads=1)
        own = median_seconds(partial(fit, read(vcf, popmap, length)))
        believed = read(vcf, popmap, length, genotypes="calls")
        plain = median_seconds(partial(fit, believed, inbreeding=0))
        shown = f"{duration(own)}, {own / plain:.2f}x"
        targets.add(f"{name}: fit", shown, f"{FITTING}x uncorrected", own <= FITTING * plain)

    peaks = []
    for snps in (100_000, 300_000):
        vcf, popmap, _ = write(unlinked_genome(args.seed, snps), Design(8), folder)
        peaks.append(reader(sys.executable, vcf, popmap)["peak"])
    if all(peaks):
        shown = f"{peaks[0] / 1e6:.0f} MB, {peaks[1] / 1e6:.0f} MB"
        targets.add("memory: 100,000, 300,000 SNPs", shown, "level", peaks[1] <= MEMORY * peaks[0])


PARTS = {part.__name__: part for part in (designs, bcftools, speed)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="default: all")
    add("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS), metavar="NAME")
    add("--genomes", type=int, default=20)
    add("--called", type=int, default=20, help="genomes whose reads bcftools calls")
    add("--seed", type=int, default=2000, help="of the first genome")
    add("--cache", type=Path, default=CACHE, help="where release 0.1.0 is installed")
    args = parser.parse_args()
    targets = Targets()
    for name in args.parts:
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            PARTS[name](Path(folder), args, targets)
    return targets.report("Imperfect genotypes")
