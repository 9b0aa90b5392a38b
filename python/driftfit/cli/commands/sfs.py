"""Build a spectrum from genotypes: VCF, BCF, PLINK, EIGENSTRAT, TreeMix or a tree sequence.

Prints a ledger of the sites kept and dropped. An .npz output keeps everything, missing calls and
genomic blocks included. The other formats need fixed sample sizes: unless --project gives them,
those that keep the most SNPs are used.
"""

import argparse
import warnings

import driftfit
from driftfit.cli import data_options
from driftfit.cli.outputs import check_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", metavar="DATA", help="one file, or parts of one genome")
    parser.add_argument(
        "-o", "--output", metavar="FILE", help=".npz, .fs, .obs or .tsv (default: only describe)"
    )
    parser.add_argument("--force", action="store_true", help="overwrite the output")
    data_options.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from driftfit.data import account
    from driftfit.data.writing import NATIVE_SUFFIX, output_suffix

    keeps_everything = args.output is None or output_suffix(args.output) == NATIVE_SUFFIX
    check_outputs(args, args.output)
    spectrum = data_options.load(args, args.data, mask=())
    if spectrum.ledger:
        print(spectrum.ledger)
    # A projection of uncertain calls loses the rare alleles, so it is not advised.
    is_incomplete = spectrum.called is not None and not spectrum.overlapping
    if is_incomplete and not (keeps_everything and spectrum.genotyping.sure_copies):
        sizes, kept = spectrum.recommend_projection()
        best = ",".join(f"{name}={size}" for name, size in sizes.items())
        print(
            f"Missing calls: the best projection, --project {best}, keeps {kept:,.0f} of "
            f"{spectrum.segregating_sites:,.0f} SNPs."
        )
        if not keeps_everything:
            spectrum = spectrum.replace(blocks=None).project(sizes)
            print(f"{args.output} gets that projection; an .npz file would keep every SNP.")
    for rule in args.mask or ():  # after any projection, which would spread the mask
        spectrum = spectrum.mask(rule)
    for line in account.lines(spectrum, spectrum.sequence_length, dropped=False):
        print(line)
    print(f"\n{describe(spectrum)}")
    _warn_of_pitfalls(spectrum)
    if args.output is not None:
        driftfit.write_sfs(spectrum, args.output)
        print(f"Wrote {args.output}.")
    return 0


def describe(spectrum: "driftfit.Spectrum") -> str:
    from driftfit.data.overlap import fullest, in_words

    width = max(len("population"), *map(len, spectrum.populations))
    axes = enumerate(zip(spectrum.populations, spectrum.sizes, strict=True))
    lines = [f"axis  {'population':<{width}}  chromosomes"]
    lines += [f"{axis:>4}  {name:<{width}}  {size:>11}" for axis, (name, size) in axes]
    counts = spectrum.observations().counts
    summary = [
        f"{in_words(spectrum)}{round(fullest(spectrum)[0], 2):,.15g} SNPs in {len(counts):,} cells",
        "folded" if spectrum.folded else "unfolded",
    ]
    if masked := len(spectrum.masked.derived):
        summary.append(f"{masked:,} cells masked")
    if spectrum.sequence_length:
        summary.append(f"sequence length {spectrum.sequence_length:,.0f}")
    if spectrum.time_units:
        summary.append(f"sample times in {spectrum.time_units}")
    lines.append("; ".join(summary) + ".")
    if (2 * spectrum.counts % 1).any():
        lines.append("Counts are fractional: projection spreads each SNP over several cells.")
    return "\n".join(lines)


def _warn_of_pitfalls(spectrum: "driftfit.Spectrum") -> None:
    for deme in dict.fromkeys(spectrum.demes):
        if not deme.isidentifier():
            message = f"{deme!r} cannot name a deme in a model: use letters, digits and _"
            warnings.warn(message + ", and start with a letter; see --rename", stacklevel=1)
    data_options.warn_if_filtered(spectrum)
