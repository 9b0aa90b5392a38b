"""Test every locus of a time series for selection.

Writes s with its interval, the likelihood ratio and a p-value for each. The p-values and intervals
are calibrated on neutral simulations of the same design.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

from driftfit.cli import job_options, model_options, selection_options
from driftfit.cli.outputs import check_outputs
from driftfit.cli.parsing import chosen


def add_arguments(parser: argparse.ArgumentParser) -> None:
    selection_options.add_arguments(parser)
    parser.add_argument("--h", type=float, default=0.5, help="dominance (default: 0.5)")
    parser.add_argument(
        "--s-max", type=float, metavar="S", help="search from -S to S (default: set by the times)"
    )
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the table to write")
    parser.add_argument("--plot", metavar="FILE", help="draw a Manhattan plot")
    model_options.add_device(parser)
    job_options.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    import numpy as np
    from numpy.lib.recfunctions import repack_fields

    from driftfit import selection

    check_outputs(args, args.output, args.plot)
    if args.plot:
        from driftfit.plot import figures
        from driftfit.plot import selection as plots

        figures.check_format(args.plot)
    size = selection_options.population_size(args)
    statuses: Counter[str] = Counter()
    sizes: set[float] = set()
    points = []

    def watched(tables: Iterator[Any]) -> Iterator[Any]:
        for table in tables:
            statuses.update(table["status"].tolist())
            sizes.update(table["Ne"][:1].tolist() if size is None else ())
            if args.plot:
                names = [n for n in ("p", "chromosome", "position") if n in table.dtype.names]
                points.append(repack_fields(table[names]))
            yield table

    with job_options.connect(args) as jobs:
        tables = selection.scan_chunks(
            args.table,
            Ne=size,
            **chosen(args, "h", "start", "s_max", "level", "seed", "device"),
            **selection_options.reading_options(args, size),
            **vars(jobs),
        )
        selection.write_scan(watched(tables), args.output)
    if args.plot:
        figures.save(plots.manhattan(np.concatenate(points)), args.plot)
    for estimate in sizes:
        print(f"Ne, estimated from all the loci: {estimate:,.0f}", file=sys.stderr)
    counts = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    print(f"Wrote {statuses.total():,} loci to {args.output}: {counts}", file=sys.stderr)
    return 0
