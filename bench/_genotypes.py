"""Genotypes written in every format that driftfit reads, for its tests and benchmarks."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

import numpy as np

MISSING = 3
_GT = np.array([b"0/0", b"0/1", b"1/1", b"./."])
# As GATK writes them, at a few depths.
_WITH_DEPTHS = np.array(
    [
        [
            b"0/0:%d,0:%d:%d:0,%d,%d" % (d, d, min(3 * d, 99), 3 * d, 37 * d),
            b"0/1:%d,%d:%d:99:%d,0,%d" % (d // 2, d - d // 2, d, 15 * d, 16 * d),
            b"1/1:0,%d:%d:%d:%d,%d,0" % (d, d, min(3 * d, 99), 37 * d, 3 * d),
            b"./.:0,0:0:.:0,0,0",
        ]
        for d in range(20, 58)
    ],
    dtype=object,
)
_HEADER = """\
##fileformat=VCFv4.2
##INFO=<ID=AA,Number=1,Type=String,Description="Ancestral allele">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=AD,Number=R,Type=Integer,Description="Reads of each allele">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Reads">
##FORMAT=<ID=GQ,Number=1,Type=Integer,Description="Genotype quality">
##FORMAT=<ID=PL,Number=G,Type=Integer,Description="Genotype likelihoods">
"""


@dataclass(frozen=True)
class Genotypes:
    """Diploids at SNPs whose ancestral allele is the reference, A, and whose other is C."""

    dosages: np.ndarray  # SNPs x samples: copies of C, or MISSING
    populations: list[str]  # of each sample
    chromosomes: np.ndarray
    positions: np.ndarray

    @classmethod
    def random(cls, snps, samples, populations, *, missing=0.0, contigs=1, seed=0):
        """Frequencies follow 1/x, as neutral ones do."""
        rng = np.random.default_rng(seed)
        frequencies = ((2.0 * samples) ** -rng.random((snps, 1))).astype(np.float32)
        dosages = np.zeros((snps, samples), dtype=np.uint8)
        for _ in range(2):
            dosages += rng.random(dosages.shape, dtype=np.float32) < frequencies
        names = [f"P{sample * populations // samples}" for sample in range(samples)]
        contig = np.arange(snps) * contigs // snps
        positions = 1 + 50 * (np.arange(snps) - np.searchsorted(contig, contig))
        return cls(dosages, names, (contig + 1).astype(str), positions).masked(missing, rng)

    def masked(self, share, rng):
        """With this share of the calls missing at random."""
        lost = share and rng.random(self.dosages.shape, dtype=np.float32) < share
        return dataclasses.replace(self, dosages=np.where(lost, np.uint8(MISSING), self.dosages))

    def take(self, snps=slice(None), samples=slice(None)):
        """Some of the SNPs and samples. The samples are numbered afresh."""
        homes = np.array(self.populations)[samples].tolist()
        loci = self.chromosomes[snps], self.positions[snps]
        return Genotypes(self.dosages[snps][:, samples], homes, *loci)

    def counts(self, samples=slice(None)):
        """At each SNP: the copies of the minor allele, and the chromosomes called."""
        dosages = self.dosages[:, samples].astype(int)
        copies, called = (dosages % MISSING).sum(axis=1), 2 * (dosages != MISSING).sum(axis=1)
        return np.minimum(copies, called - copies), called

    @property
    def samples(self):
        return [f"s{sample}" for sample in range(len(self.populations))]

    @property
    def popmap(self):
        return dict(zip(self.samples, self.populations, strict=True))

    def write_popmap(self, path):
        return _write_lines(path, map("\t".join, self.popmap.items()))

    def write_vcf(self, path, *, depths=False):
        rng = np.random.default_rng(0)
        contigs = "".join(f"##contig=<ID={name}>\n" for name in dict.fromkeys(self.chromosomes))
        columns = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT".split() + self.samples  # noqa: SIM905
        fields = "GT:AD:DP:GQ:PL" if depths else "GT"
        with open(path, "wb") as stream:
            stream.write((_HEADER + contigs + "\t".join(columns) + "\n").encode())
            for (_, chromosome, position), row in zip(self._snps(), self.dosages, strict=True):
                start = f"{chromosome}\t{position}\t.\tA\tC\t50\tPASS\tAA=A\t{fields}\t"
                if depths:
                    depth = rng.integers(len(_WITH_DEPTHS), size=len(row))
                    calls = b"\t".join(_WITH_DEPTHS[depth, row].tolist())
                else:
                    calls = _GT.astype("S4")[row].tobytes()[:-1].replace(b"\0", b"\t")
                stream.write(start.encode() + calls + b"\n")
        return Path(path)

    def write_plink(self, path):
        """`path` ends in .bed, or in .ped for text."""
        path = Path(path)
        people = [f"{family} {name} 0 0 0 -9" for name, family in self.popmap.items()]
        snps = [f"{where}\t{name}\t0\t{position}" for name, where, position in self._snps()]
        if path.suffix == ".ped":
            _write_lines(path.with_suffix(".map"), snps)
            calls = np.array(["A A", "A C", "C C", "0 0"])[self.dosages.T].tolist()
            return _write_lines(
                path, (" ".join([p, *c]) for p, c in zip(people, calls, strict=True))
            )
        _write_lines(path.with_suffix(".fam"), people)
        _write_lines(path.with_suffix(".bim"), (f"{snp}\tC\tA" for snp in snps))
        packed = _pack(np.uint8([3, 2, 0, 1])[self.dosages], shifts=[0, 2, 4, 6])
        path.write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
        return path

    def write_eigenstrat(self, path, kind="text"):
        """`kind` is text, packed or transposed."""
        path = Path(path)
        _write_lines(path.with_suffix(".ind"), (f"{s} U {p}" for s, p in self.popmap.items()))
        _write_lines(path.with_suffix(".snp"), (f"{n} {c} 0 {p} A C" for n, c, p in self._snps()))
        if kind == "text":
            digits = np.frombuffer(b"2109", np.uint8)[self.dosages]
            path.write_bytes(np.pad(digits, [(0, 0), (0, 1)], constant_values=ord("\n")).tobytes())
            return path
        codes = np.uint8([2, 1, 0, 3])[self.dosages]
        packed = _pack(codes if kind == "packed" else codes.T, shifts=[6, 4, 2, 0], width=48)
        word, width = (b"GENO", packed.shape[1]) if kind == "packed" else (b"TGENO", 48)
        header = b"%s %7d %7d 0 0" % (word, *codes.T.shape)
        path.write_bytes(header.ljust(width, b"\0") + packed.tobytes())
        return path

    def write_pgen(self, path):
        import pgenlib

        path = Path(path)
        people = (f"{family}\t{name}" for name, family in self.popmap.items())
        _write_lines(path.with_suffix(".psam"), ["#FID\tIID", *people])
        variants = (f"{where}\t{position}\t{name}\tA\tC" for name, where, position in self._snps())
        _write_lines(path.with_suffix(".pvar"), ["#CHROM\tPOS\tID\tREF\tALT", *variants])
        with pgenlib.PgenWriter(bytes(path), *self.dosages.T.shape, nonref_flags=False) as writer:
            writer.append_biallelic_batch(np.ascontiguousarray(self.dosages, dtype=np.int8))
        return path

    def write_treemix(self, path):
        names = list(dict.fromkeys(self.populations))
        members = (np.array(self.populations)[:, None] == names).astype(np.float32)
        derived = (self.dosages % MISSING) @ members
        called = 2 * (self.dosages != MISSING) @ members
        pairs = np.stack([called - derived, derived], axis=2).reshape(len(called), -1)
        row = " ".join(["%d,%d"] * len(names))
        np.savetxt(path, pairs, row, header=" ".join(names), comments="")
        return Path(path)

    def _snps(self):
        places = zip(self.chromosomes.tolist(), self.positions.tolist(), strict=True)
        return ((f"rs{index}", *place) for index, place in enumerate(places))


def recode(vcf, path):
    """Have htslib write a VCF file again as .vcf.gz or .bcf."""
    import cyvcf2

    source = cyvcf2.VCF(str(vcf))
    writer = cyvcf2.Writer(str(path), source, mode="wb" if str(path).endswith(".bcf") else "wz")
    for record in source:
        writer.write_record(record)
    writer.close()
    return Path(path)


def _pack(codes, shifts, width=0):
    """Four codes to a byte, in rows of `width` bytes or more."""
    width = max(width, -(-codes.shape[1] // 4))
    codes = np.pad(codes, [(0, 0), (0, 4 * width - codes.shape[1])])
    return sum(codes[:, place::4] << shift for place, shift in enumerate(shifts))


def _write_lines(path, lines):
    Path(path).write_text("".join(f"{line}\n" for line in lines))
    return Path(path)
