"""What became of each record of a genotype file, and what the data has been through."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """Something that the data has been through, and that is allowed for."""

    topic: str  # a spectrum has at most one finding on each
    text: str  # a plain line, with the option that overrides it
    min_minor: int = 0  # a floor that the spectrum does not mask, but its likelihoods must


@dataclass(frozen=True)
class Ledger:
    read: int
    kept: int
    dropped: dict[str, int]  # by reason; each record has one
    notes: tuple[str, ...] = ()
    unpacked: int = 0  # SNPs beyond the first in a record, each with a fate of its own

    def __str__(self) -> str:
        rows = [(self.read, "records read")]
        rows += [(self.unpacked, "more SNPs inside them")] * bool(self.unpacked)
        rows += [(count, f"dropped: {reason}") for reason, count in self.dropped.items()]
        rows.append((self.kept, "kept"))
        width = len(f"{self.read + self.unpacked:,}")
        return "\n".join([*(f"{count:>{width},}  {what}" for count, what in rows), *self.notes])
