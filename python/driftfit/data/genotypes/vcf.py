"""VCF, plain or compressed, and BCF. Headers are read here, and records by the C++ scanners."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from numpy.typing import NDArray

from driftfit.data import truncation
from driftfit.data.genotypes.sites import SLOTS, Fate, Layout, Sites, Source, check_samples
from driftfit.data.text import open_binary, share_read
from driftfit.errors import InputError, LimitError
from driftfit.files import PathLike

if TYPE_CHECKING:
    from driftfit._data import RecordScanner, ScanOptions, VcfRecords

MAX_RECORD_BYTES = 1 << 28
_FIXED_COLUMNS = 9
_FATE_OF_KIND = np.array([Fate.KEPT, Fate.INVARIANT, Fate.NOT_SNP, Fate.NO_GENOTYPES], np.uint8)
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_DEFINITION = re.compile(r"##(contig|FILTER|INFO|FORMAT)=<(?:[^\"]*,)?ID=([^,>]+)")
_LENGTH = re.compile(r"[<,]length=(\d{1,15})[,>]")
_INDEX = re.compile(r"[<,]IDX=(\d{1,9})>$")


class Vcf(Source):
    variants_only = may_have_readings = keeps_reference = True
    unit = "line"  # what a message counts

    def __init__(self, path: PathLike) -> None:
        self.path = path
        _check_bgzf_end(path)
        with open_binary(path) as stream:
            *header, columns = self._header(stream)
        self.contigs = _contigs(header)
        self.samples = [name.strip() for name in columns.split("\t")[_FIXED_COLUMNS:]]
        check_samples(path, self.samples)

    def read(self, layout: Layout) -> Iterator[Sites]:
        least = 2 * len(self.samples) + 20  # bytes in a record
        buffer, held = bytearray(layout.chunk_records(least) * least), 0
        with open_binary(self.path) as stream:
            scanner = self._scanner(self._header(stream), layout)
            while True:
                added = stream.readinto(memoryview(buffer)[held:])  # type: ignore[attr-defined]
                if not (added or held):
                    return
                data = memoryview(buffer)[: held + added] if added else self._last(buffer[:held])
                try:
                    found = scanner.scan(data, layout.readings)
                    if len(found.positions):
                        yield _sites(found, scanner, share_read(stream), layout)
                except InputError as error:
                    raise InputError(f"{self.path}, {self.unit} {error}") from None
                except UnicodeDecodeError:
                    raise InputError(f"{self.path}: CHROM or ID is not UTF-8 text") from None
                held = len(data) - found.bytes
                buffer[:held] = bytes(data[found.bytes :])
                if held >= MAX_RECORD_BYTES:
                    raise LimitError(f"{self.path}: a record is over {MAX_RECORD_BYTES:,} bytes")
                if held == len(buffer):
                    buffer = buffer + bytes(held)

    def _header(self, stream: BinaryIO) -> list[str]:
        return self._up_to_columns(iter(stream.readline, b""))

    def _up_to_columns(self, lines: Iterable[bytes]) -> list[str]:
        header = []
        for number, raw in enumerate(lines, 1):
            header.append(line := raw.decode(errors="replace").lstrip("\ufeff").strip())
            if line.startswith("#CHROM"):
                if "\t" not in line:
                    raise InputError(f"{self.path}, line {number}: columns must be tab-separated")
                return header
            if line and not line.startswith("#"):
                raise InputError(f"{self.path}, line {number}: a record before the #CHROM line")
        raise InputError(f"{self.path}: ends before the #CHROM line; is it truncated?")

    def _scanner(self, header: list[str], layout: Layout) -> "RecordScanner":
        from driftfit._data import VcfScanner

        return VcfScanner(layout.counter(self.samples), _options(layout), len(header) + 1)

    def _last(self, rest: bytearray) -> memoryview:
        """What to scan in place of bytes that end the file, but not a record."""
        if rest.strip():
            if _is_cut_short(bytes(rest)):
                raise InputError(f"{self.path}: is truncated: its last line is cut short")
            truncation.warn_of_open_line(self.path)
        return memoryview(rest + b"\n")


class Bcf(Vcf):
    unit = "record"

    def _header(self, stream: BinaryIO) -> list[str]:
        start = stream.read(9)  # BCF, two bytes of version, and the length of the text
        length = int.from_bytes(start[5:], "little")
        text = stream.read(min(length, MAX_RECORD_BYTES))
        return self._up_to_columns(text.rstrip(b"\0").splitlines() if len(text) == length else [])

    def _scanner(self, header: list[str], layout: Layout) -> "RecordScanner":
        from driftfit._data import BcfScanner

        contigs: dict[str, int] = {}
        keys = {"PASS": 0}
        for line in header:
            if definition := _DEFINITION.match(line):
                numbers, index = contigs if definition[1] == "contig" else keys, _INDEX.search(line)
                numbers.setdefault(definition[2], int(index[1]) if index else len(numbers))
        names = {number: name for name, number in contigs.items()}
        return BcfScanner(layout.counter(self.samples), _options(layout), names, keys)

    def _last(self, rest: bytearray) -> memoryview:
        raise InputError(f"{self.path}: is truncated: it ends in the middle of a record")


def scan_records(text: str, samples: int) -> Sites:
    """Whole lines with no header. Each sample is a group."""
    from driftfit._data import VcfScanner

    layout = Layout(np.arange(samples), np.zeros(samples, dtype=bool), samples)
    scanner = VcfScanner(layout.counter([""] * samples), _options(layout), 1)
    return _sites(scanner.scan(text.encode(), False), scanner, 1.0, layout)


def _contigs(header: list[str]) -> dict[str, int]:
    found = [_DEFINITION.match(line) for line in header if line.startswith("##contig")]
    return {f[2]: int(n[1]) if (n := _LENGTH.search(f.string)) else 0 for f in found if f}


def _options(layout: Layout) -> "ScanOptions":
    from driftfit._data import ScanOptions

    return ScanOptions(layout.keep_half_calls, layout.keep_filtered)


def _sites(found: "VcfRecords", scanner: "RecordScanner", progress: float, layout: Layout) -> Sites:
    sizes = tuple(scanner.counter.group_sizes())
    chromosomes = np.array([*map(sys.intern, found.chromosomes)], dtype=object)  # quick to compare
    unnamed = np.broadcast_to(np.array(".", dtype=object), found.run_lengths.sum())
    return Sites(
        chromosomes=np.repeat(chromosomes, found.run_lengths),
        positions=found.positions,
        names=np.array(found.names, dtype=object) if layout.names else unnamed,
        alleles=found.alleles.reshape(-1, SLOTS),
        counts=found.counts.reshape(-1, len(sizes), SLOTS),
        fates=_FATE_OF_KIND[found.kinds],
        ancestral=found.ancestral,
        filtered=found.filtered.astype(bool),
        offsets=found.offsets,
        spans=found.spans,
        sizes=sizes,
        progress=progress,
        half_calls=found.half_calls,
        diploids=found.diploids.reshape(-1, len(sizes), 3),
        readings=_readings(found, layout) if layout.readings else None,
        has_readings=found.has_readings.astype(bool) if layout.readings else None,
        members=layout.members,
    )


def _readings(found: "VcfRecords", layout: Layout) -> NDArray[np.uint16]:
    readings = found.readings.reshape(-1, len(layout.groups))
    if not np.array_equal(columns := layout.columns, np.arange(len(layout.groups))):
        readings = readings.take(columns, axis=1)
    return np.pad(readings, ((0, len(found.positions) - len(readings)), (0, 0)))


def _is_cut_short(line: bytes) -> bool:
    """Whether the last call of a line with no end has less in it than the others have."""
    keys, *calls = line.rstrip(b"\r").split(b"\t")[_FIXED_COLUMNS - 1 :] or [b""]
    if not calls:
        return False  # the scanner says what is wrong
    last, others = calls[-1], calls[:-1]
    if not last or last[-1] in b":,/|" or last.count(b":") < keys.count(b":"):
        return True
    return keys == b"GT" and len(last) < min(map(len, others), default=0)


def _check_bgzf_end(path: PathLike) -> None:
    """A bgzip file cut between two blocks is still valid gzip: only its end marker shows it."""
    with open(path, "rb") as stream:
        start = stream.read(14)
        if start[:4] == _BGZF_END[:4] and start[12:] == _BGZF_END[12:14]:
            stream.seek(max(os.path.getsize(path) - len(_BGZF_END), 0))
            if stream.read() != _BGZF_END:
                raise InputError(f"{path}: is truncated: bgzip's end-of-file marker is missing")
