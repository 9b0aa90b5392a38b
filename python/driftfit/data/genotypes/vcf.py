"""VCF, plain or compressed, and BCF. The C++ scanner counts the alleles of all three."""

import os
from collections import Counter
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from driftfit.data.genotypes.sites import CHUNK_ENTRIES, Fate, Layout, Sites, Source, share_read
from driftfit.data.text import open_binary
from driftfit.errors import InputError
from driftfit.files import PathLike

_CHUNK_BYTES = 1 << 22
_FIXED_COLUMNS = 9
_SLOTS = 4
_FATE_OF_KIND = np.array([Fate.KEPT, Fate.INVARIANT, Fate.NOT_SNP, Fate.NO_GENOTYPES], np.uint8)
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")

Text = tuple[bytes | memoryview, float]  # whole lines, and the share of the file read


class Vcf(Source):
    unit = "line"  # what a message counts

    def __init__(self, path: PathLike) -> None:
        self.path = path
        _check_bgzf_end(path)
        names, self._first_record = self._header()
        self.samples = [name.strip() for name in names]
        if not self.samples:
            raise InputError(f"{path}: has no samples, and so no genotypes to count")
        name, count = Counter(self.samples).most_common(1)[0]
        if count > 1:
            raise InputError(f"{path}: the header names the sample {name} {count} times")

    def read(self, layout: Layout) -> Iterator[Sites]:
        from driftfit._data import VcfScanner

        columns = zip(self.samples, layout.groups.tolist(), layout.haploid.tolist(), strict=True)
        scanner = VcfScanner(
            list(columns), layout.group_count, layout.keep_half_calls, self._first_record
        )
        # Bound the counts too: a record takes at least two bytes a sample, and 20 of its own.
        records = min(CHUNK_ENTRIES // (_SLOTS * layout.group_count) + 1, 1 << 15)
        for text, progress in self._text(min(_CHUNK_BYTES, records * (2 * len(self.samples) + 20))):
            try:
                found = scanner.scan(text)
                chromosomes, names = found.chromosomes, found.names
            except InputError as error:
                raise InputError(f"{self.path}, {self.unit} {error}") from None
            except UnicodeDecodeError:
                raise InputError(f"{self.path}: CHROM or ID is not UTF-8 text") from None
            if names:
                yield Sites(
                    chromosomes=np.repeat(np.array(chromosomes, dtype=object), found.run_lengths),
                    positions=found.positions,
                    names=np.array(names, dtype=object),
                    alleles=found.alleles.reshape(-1, _SLOTS),
                    counts=found.counts.reshape(-1, layout.group_count, _SLOTS),
                    fates=_FATE_OF_KIND[found.kinds],
                    ancestral=found.ancestral,
                    filtered=found.filtered.astype(bool),
                    spans=found.spans,
                    sizes=tuple(scanner.group_sizes().tolist()),
                    progress=progress,
                    half_calls=found.half_calls,
                )

    def _header(self) -> tuple[list[str], int]:
        """The samples, and the number of the first line after the header."""
        with open_binary(self.path) as stream:
            return self._read_header(stream)

    def _read_header(self, stream: BinaryIO) -> tuple[list[str], int]:
        for number, raw in enumerate(iter(stream.readline, b""), 1):
            line = raw.decode("utf-8-sig", errors="replace").strip()
            if line.startswith("#CHROM"):
                if "\t" not in line:
                    raise InputError(f"{self.path}, line {number}: columns must be tab-separated")
                return line.split("\t")[_FIXED_COLUMNS:], number + 1
            if line and not line.startswith("#"):
                raise InputError(f"{self.path}, line {number}: a record before the #CHROM line")
        raise InputError(f"{self.path}: ends before the #CHROM line; is it truncated?")

    def _text(self, size: int) -> Iterator[Text]:
        with open_binary(self.path) as stream:
            self._read_header(stream)
            buffer, held = bytearray(size), 0
            while added := stream.readinto(memoryview(buffer)[held:]):  # type: ignore[attr-defined]
                filled = held + added
                end = buffer.rfind(b"\n", 0, filled) + 1
                yield memoryview(buffer)[:end], share_read(stream)
                held = filled - end
                buffer[:held] = buffer[end:filled]
                if held == len(buffer):  # one line fills it
                    buffer = buffer + bytes(held)
            yield memoryview(buffer)[:held], 1.0


class Bcf(Vcf):
    """htslib decodes the records, through cyvcf2."""

    unit = "record"

    def _header(self) -> tuple[list[str], int]:
        import cyvcf2

        try:
            return list(cyvcf2.VCF(os.fspath(self.path)).samples), 1
        except Exception as error:  # cyvcf2 raises nothing more specific
            raise InputError(f"{self.path}: is not a readable BCF file ({error})") from None

    def _text(self, size: int) -> Iterator[Text]:
        import cyvcf2

        lines: list[str] = []
        held = done = 0
        try:
            for done, record in enumerate(cyvcf2.VCF(os.fspath(self.path), lazy=True), 1):  # noqa: B007
                lines.append(str(record))
                held += len(lines[-1])
                if held >= size:
                    yield "".join(lines).encode(), 0.0
                    lines, held = [], 0
        except Exception as error:
            raise InputError(f"{self.path}, record {done + 1}: is damaged ({error})") from None
        yield "".join(lines).encode(), 1.0


def _check_bgzf_end(path: PathLike) -> None:
    """A bgzip file cut between two blocks is still valid gzip: only its end marker shows it."""
    with open(path, "rb") as stream:
        start = stream.read(14)
        if start[:4] == _BGZF_END[:4] and start[12:] == _BGZF_END[12:14]:
            stream.seek(max(os.path.getsize(path) - len(_BGZF_END), 0))
            if stream.read() != _BGZF_END:
                raise InputError(f"{path}: is truncated: bgzip's end-of-file marker is missing")
