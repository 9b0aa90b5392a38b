"""Reads of a genome, called by bcftools.

The SNPs are laid ten bases apart, as the invariant sites between them would take hours to call. So
errors make about 40 times fewer false SNPs than they would, which `_imperfect.Design` covers.
"""

import re
import subprocess

import numpy as np

from bench._imperfect import INDIVIDUALS

_SPACING, _READ = 10, 100
_QUALITIES = np.repeat([37, 25, 14], [82, 15, 3]).astype(np.uint8)  # binned, as on a NovaSeq
_BASES = np.frombuffer(b"ACGT", np.uint8)
_BATCH = 100_000


def call(genome, depth, folder, seed):
    """A VCF and its popmap, with PL alone, as by default, and with AD too. REF is ancestral."""
    rng = np.random.default_rng([seed, 2])
    sites, individuals, _ = genome.alleles.shape
    reference = rng.integers(4, size=sites * _SPACING + 2 * _READ, dtype=np.uint8)
    haplotypes = np.tile(reference, (2 * individuals, 1))
    haplotypes[:, _READ:-_READ:_SPACING] += genome.alleles.reshape(sites, -1).T.astype(np.uint8)
    (folder / "ref.fa").write_bytes(b">1\n" + _BASES[reference].tobytes() + b"\n")
    (folder / "ref.fa.fai").unlink(missing_ok=True)
    names = [f"{deme}{i:02}" for deme in "AB" for i in range(INDIVIDUALS)]
    (folder / "popmap.txt").write_text("".join(f"{name}\t{name[0]}\n" for name in names))

    shares = rng.permutation(np.linspace(0.5, 1.5, individuals)).repeat(2)
    count = int(depth * individuals * len(reference) / _READ)
    starts = np.sort(rng.integers(len(reference) - _READ, size=count))
    origins = rng.choice(len(shares), count, p=shares / shares.sum())
    with open(folder / "reads.sam", "wb") as sam:
        groups = "".join(f"@RG\tID:{name}\tSM:{name}\n" for name in names)
        sam.write(f"@HD\tVN:1.6\tSO:coordinate\n@SQ\tSN:1\tLN:{len(reference)}\n{groups}".encode())
        for first in range(0, count, _BATCH):
            own = slice(first, first + _BATCH)
            sam.write(_records(haplotypes, starts[own], origins[own], names, rng))
    pileup = ["bcftools", "mpileup", "-Ou", "-B", "-I", "-d", "9999", "-f", folder / "ref.fa"]
    pileup += ["-a", "AD", folder / "reads.sam"]
    with subprocess.Popen(pileup, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as piled:
        command = ["bcftools", "call", "-mv", "--ploidy", "2"]
        called = subprocess.run(command, stdin=piled.stdout, stdout=subprocess.PIPE, check=True)
    files = {"GT:PL:AD": folder / "depths.vcf", "GT:PL": folder / "plain.vcf"}
    files["GT:PL:AD"].write_text(_at_true_positions(called.stdout.decode(), genome))
    stripping = ["bcftools", "annotate", "-x", "FORMAT/AD", "-o", files["GT:PL"], files["GT:PL:AD"]]
    subprocess.run(stripping, check=True)
    return {fields: (vcf, folder / "popmap.txt") for fields, vcf in files.items()}


def _at_true_positions(vcf, genome):
    """So that blocks vary in their numbers of SNPs as they should."""
    lines = vcf.splitlines()
    header = [re.sub(r",length=\d+", "", line) for line in lines if line.startswith("#")]
    records = [line.split("\t", 2) for line in lines if not line.startswith("#")]
    laid = _READ + 1 + _SPACING * np.arange(len(genome.positions))
    positions = np.interp([int(record[1]) for record in records], laid, genome.positions + 1)
    rank = np.arange(len(records))
    positions = np.maximum.accumulate(positions.astype(int) - rank) + rank
    moved = [f"1\t{at}\t{record[2]}" for at, record in zip(positions, records, strict=True)]
    return "\n".join([*header, *moved, ""])


def _records(haplotypes, starts, origins, names, rng):
    windows = np.lib.stride_tricks.sliding_window_view(haplotypes, _READ, axis=1)
    bases = windows[origins, starts]
    qualities = _QUALITIES[rng.integers(len(_QUALITIES), size=bases.shape, dtype=np.uint8)]
    chances = (10 ** (-np.arange(50) / 10)).astype(np.float32)
    wrong = rng.random(bases.shape, dtype=np.float32) < chances[qualities]
    bases[wrong] += rng.integers(1, 4, size=wrong.sum(), dtype=np.uint8)

    def constant(text):
        return np.broadcast_to(np.frombuffer(text.encode(), np.uint8), (len(starts), len(text)))

    digits = ((starts[:, None] + 1) // 10 ** np.arange(8, -1, -1) % 10 + ord("0")).astype(np.uint8)
    strands = np.frombuffer(b"0016", np.uint8).reshape(2, 2)[rng.integers(2, size=len(starts))]
    strands[strands[:, 0] == ord("0"), 0] = ord("+")  # a leading zero would mean octal
    group = np.frombuffer("".join(names).encode(), np.uint8).reshape(len(names), -1)[origins // 2]
    parts = [constant("r\t"), strands, constant("\t1\t"), digits]
    parts += [constant(f"\t60\t{_READ}M\t*\t0\t0\t"), _BASES[bases % 4], constant("\t")]
    parts += [qualities + 33, constant("\tRG:Z:"), group, constant("\n")]
    return np.hstack(parts).tobytes().replace(b"r\t+0", b"r\t0")
