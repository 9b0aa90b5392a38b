"""Reading data: VCF beside dadi, moments and cyvcf2; memory; other formats; Spectrum; start-up."""

import argparse
import itertools
import resource
import statistics
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import cyvcf2
import msprime
import numpy as np

import driftfit
from bench import _peers
from bench._genotypes import Genotypes, recode
from bench._report import CACHE, duration, median_seconds, print_table

PEERS = ("dadi", "moments")
SPEED_UP_TARGET = 20
BARE_READ_TARGET = 1.3
MEMORY_TARGET = 1.1


def run_reader(python, name, vcf, popmap, size=40):
    return _peers.run_worker(python, "bench._time_reader", name, vcf, popmap, size)


def bare_read(path, genotypes):
    for record in cyvcf2.VCF(str(path)):
        if genotypes:
            record.gt_types  # noqa: B018


def vcf(folder, args):
    pythons = {peer: _peers.install(peer, args.cache, None) for peer in args.peers}
    complete = Genotypes.random(args.records, 1000, 2)
    gappy = Genotypes.random(args.records // 4, 1000, 2, missing=0.05)
    popmap = complete.write_popmap(folder / "popmap")
    plain, gatk = (
        complete.write_vcf(folder / "a.vcf"),
        gappy.write_vcf(folder / "b.vcf", depths=True),
    )
    files = {
        "VCF, GT": plain,
        "bgzip, GT": recode(plain, folder / "a.vcf.gz"),
        "bgzip, GT:AD:DP:GQ:PL": recode(gatk, folder / "b.vcf.gz"),
        "BCF, GT": recode(plain, folder / "a.bcf"),
        "BCF, GT:AD:DP:GQ:PL": recode(gatk, folder / "b.bcf"),
    }
    rows, misses = [], []
    for name, path in files.items():
        own = run_reader(sys.executable, "driftfit", path, popmap)
        bare, typed = (median_seconds(partial(bare_read, path, gt)) for gt in (False, True))
        row = [
            name,
            duration(own["seconds"]),
            *(f"{own['seconds'] / s:.2f}" for s in (bare, typed)),
        ]
        rows.append(row)
        if path.suffix == ".bcf":  # the targets are for text, and the peers read nothing else
            continue
        if own["seconds"] > BARE_READ_TARGET * bare:
            misses.append(f"{name}: over cyvcf2's time")
        for peer, python in pythons.items():
            found = run_reader(python, peer, path, popmap) if python else {"note": "not installed"}
            if "note" in found:
                row.append(found["note"])
                continue
            row.append(f"{duration(found['seconds'])}, {found['seconds'] / own['seconds']:.0f}x")
            if found["seconds"] < SPEED_UP_TARGET * own["seconds"]:
                misses.append(f"{name}: the speed-up over {peer}")
            if not np.allclose(found["values"], own["values"], rtol=1e-6, atol=1e-9):
                misses.append(f"{name}: the spectrum differs from {peer}'s")
    header = ["file", "driftfit", f"over cyvcf2's bare read (target {BARE_READ_TARGET})"]
    header += ["over cyvcf2 with genotypes", *(f"{p} (target {SPEED_UP_TARGET}x)" for p in pythons)]
    print_table("From file to spectrum: 1,000 samples", header, rows)
    return misses


def memory(folder, args):
    """With 8 samples, the shorter file already has nearly every configuration in every block."""
    rows, peaks = [], {}
    for samples, records in itertools.product((8, 40), (100_000, 1_000_000)):
        genotypes = Genotypes.random(records, samples, 2)
        paths = genotypes.write_vcf(folder / "a.vcf"), genotypes.write_popmap(folder / "popmap")
        peak = peaks[samples, records] = run_reader(sys.executable, "driftfit", *paths, 8)["peak"]
        if peak is None:
            print("Peak memory is measured on Linux only.")
            return []
        entries = driftfit.read_vcf(*paths).blocks.nnz
        rows.append([samples, f"{records:,}", f"{entries:,}", f"{peak / 1e6:.0f} MB"])
    print_table("Memory", ["samples", "records", "configurations, by block", "peak memory"], rows)
    return ["memory grows"] if peaks[8, 1_000_000] > MEMORY_TARGET * peaks[8, 100_000] else []


def genotypes(folder, args):
    wide = Genotypes.random(100_000, 1000, 2, missing=0.05)
    rad = Genotypes.random(100_000, 50, 10, missing=0.2, contigs=40_000)
    loci = dict.fromkeys(rad.chromosomes.tolist())
    (folder / "regions").write_text("".join(f"{locus}\t0\t140\n" for locus in loci))
    (folder / "fasta").write_text("".join(f">{locus}\n{'A' * 140}\n" for locus in loci))
    rad_vcf = partial(driftfit.read_vcf, rad.write_vcf(folder / "rad.vcf"), rad.popmap)
    ts = msprime.sim_ancestry(
        dict.fromkeys(range(10), 100),
        demography=msprime.Demography.island_model([1000] * 10, 1e-3),
        sequence_length=3e6,
        recombination_rate=1e-8,
        random_seed=1,
    )
    ts = msprime.sim_mutations(ts, 1e-7, random_seed=1)
    files = {
        "PLINK .bed": wide.write_plink(folder / "a.bed"),
        "PLINK 2 .pgen": wide.write_pgen(folder / "a.pgen"),
        "EIGENSTRAT, text": wide.write_eigenstrat(folder / "a.geno"),
        "EIGENSTRAT, packed": wide.write_eigenstrat(folder / "b.geno", "packed"),
        "EIGENSTRAT, transposed": wide.write_eigenstrat(folder / "c.geno", "transposed"),
    }
    calls = {f"{name}, 1,000 samples": partial(driftfit.read_data, p) for name, p in files.items()}
    calls["TreeMix, gzipped, 10 populations"] = partial(
        driftfit.read_data, rad.write_treemix(folder / "treemix.gz")
    )
    calls["tree sequence, 1,000 samples, 10 populations"] = partial(driftfit.read_trees, ts)
    calls["VCF of 40,000 RAD loci, 50 samples, 10 populations"] = rad_vcf
    calls["the same with a BED and a FASTA"] = partial(
        rad_vcf, callable_bed=folder / "regions", ancestral_fasta=folder / "fasta"
    )
    with warnings.catch_warnings(action="ignore"):
        rows = [[name, duration(median_seconds(call))] for name, call in calls.items()]
    print_table("From about 100,000 SNPs to a spectrum", ["input", "time"], rows)
    return []


def spectra(folder, args):
    rng = np.random.default_rng(0)
    names, count = [f"P{axis}" for axis in range(10)], 1_000_000
    configs = rng.binomial(20, rng.random((count, 1)), (count, 10))
    examples = {
        "21 x 21": driftfit.Spectrum.from_numpy(rng.random((21, 21)), names[:2]),
        "100 x 100 x 100": driftfit.Spectrum.from_numpy(rng.random((100, 100, 100)), names[:3]),
        "10 axes, a million SNPs": driftfit.Spectrum(names, [20] * 10, configs, np.ones(count)),
    }
    operations = {
        "fold": lambda s: s.fold(),
        "keep one axis": lambda s: s.subset(["P0"]),
        "project two axes to 10": lambda s: s.project({"P0": 10, "P1": 10}),
        "mask singletons": lambda s: s.mask("singletons"),
        "FST": lambda s: s.fst("P0", "P1"),
    }
    for suffix in (".npz", ".tsv", ".fs"):
        path = folder / f"a{suffix}"
        operations[f"write {suffix}"] = partial(driftfit.write_sfs, path=path)
        operations[f"read {suffix}"] = lambda _, path=path: driftfit.read_sfs(path)
    columns = [
        [
            "too large"
            if name.endswith(".fs") and len(spectrum.sizes) > 3
            else duration(median_seconds(partial(operation, spectrum), budget=0.1))
            for name, operation in operations.items()
        ]
        for spectrum in examples.values()
    ]
    print_table("Spectrum", ["operation", *examples], zip(operations, *columns, strict=True))
    return []


def process_seconds(arguments):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def start_up(folder, args):
    tiny = Genotypes.random(100, 10, 2)
    vcf, popmap = tiny.write_vcf(folder / "a.vcf"), tiny.write_popmap(folder / "popmap")
    fs, tsv = folder / "a.fs", folder / "a.tsv"
    commands = {
        "import numpy, for scale": ["-c", "import numpy"],
        "driftfit sfs, 100 SNPs": ["-m", "driftfit", "sfs", vcf, "--popmap", popmap, "-o", fs],
        "driftfit convert, .fs to .tsv": ["-m", "driftfit", "convert", fs, "-o", tsv],
    }
    rows = [
        [name, duration(statistics.median(process_seconds([*words, "--force"]) for _ in range(5)))]
        for name, words in commands.items()
    ]
    print_table("A whole process", ["command", "time"], rows)
    return []


PARTS = {part.__name__: part for part in (vcf, memory, genotypes, spectra, start_up)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="default: all")
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="default: all; none if empty")
    add("--records", type=int, default=20_000, help="in a VCF of GT; others have a quarter")
    add("--cache", type=Path, default=CACHE, help="where the peers' environments are kept")
    args = parser.parse_args()
    misses = []
    for name in args.parts:
        with tempfile.TemporaryDirectory() as folder:
            misses += PARTS[name](Path(folder), args)
    print("", *(f"MISSED {miss}" for miss in misses), sep="\n")
    return bool(misses)
