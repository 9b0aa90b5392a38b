"""What a spectrum has been through, in a few plain lines."""

from driftfit.data.spectrum import Spectrum


def lines(spectrum: Spectrum, length: float | None, *, dropped: bool = True) -> list[str]:
    """`length` is the sequence length that is in use."""
    found = []
    if dropped and spectrum.ledger and (reasons := spectrum.ledger.dropped):
        counts = (
            f"{count:,} {reason}" for reason, count in reasons.items() if reason != "invariant"
        )
        if text := "; ".join(counts):
            found.append(f"Dropped, of {spectrum.ledger.read:,} records: {text}.")
    found += [finding.text for finding in spectrum.findings]
    kept = spectrum.survey.kept if spectrum.survey else 1.0
    lost = "the rest have too few calls, or went with dropped SNPs (--sequence-length)"
    if length is not None and kept < 1:
        found.append(f"Sequence length: {length:,.0f} of {length / kept:,.0f} sites; {lost}.")
    elif length is not None:
        found.append(f"Sequence length: {length:,.0f} (--sequence-length).")
    return found
