"""Compute the spectrum that a demes model predicts.

Values are branch lengths in generations or, with a mutation rate and a sequence length, counts.
"""

import argparse
import math
import sys

import driftfit
from driftfit.cli import model_options
from driftfit.cli.outputs import check_outputs
from driftfit.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a demes YAML file, or a saved fit")
    model_options.add_samples(parser, required=False)
    parser.add_argument(
        "--cells", metavar="SPECTRUM", help="instead of --samples: only this spectrum's cells"
    )
    parser.add_argument("--mutation-rate", type=float, metavar="MU", help="per site and generation")
    parser.add_argument("--sequence-length", type=float, metavar="L")
    parser.add_argument("--fold", action="store_true", help="count minor alleles")
    parser.add_argument("--plan", action="store_true", help="print the cost, and stop")
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="default: a table on standard output"
    )
    parser.add_argument("--force", action="store_true", help="overwrite an existing file")
    parser.add_argument("--threads", type=int, default=0, metavar="N", help="default: all cores")
    model_options.add_engine(parser)


def run(args: argparse.Namespace) -> int:
    import numpy as np

    from driftfit.data.cells import Cells
    from driftfit.data.writing import output_suffix
    from driftfit.model.samples import samples_of, time_units_of
    from driftfit.observation.model import ObservationModel

    check_outputs(args, args.output)
    if args.output:
        output_suffix(args.output)
    scale = _mutations_per_generation(args)
    model = driftfit.Model(model_options.graph(args.model), {"parameters": []})
    options = model_options.engine_options(args)
    if (args.samples is None) == (args.cells is None):
        raise InputError("give either --samples or --cells")
    if args.cells is None:
        expectation = driftfit.Expectation(model, model_options.sample_sizes(args), **options)
        cells = Cells.grid([sample.size for sample in expectation.samples])
        observation = ObservationModel(args.fold)
    else:
        data = driftfit.read_sfs(args.cells)
        data.require_joint("--cells")
        if data.called is not None:
            raise InputError(f"{args.cells}: has missing calls; project it first")
        observation = ObservationModel(args.fold or data.folded)
        cells = observation.sources(data.cells)
        sizes = {sample.name: sample.size for sample in samples_of(model, data)}
        expectation = driftfit.Expectation(model, sizes, cells.derived, **options)
    if args.plan:
        print(expectation.plan())
        return 0
    cells, values = observation.apply(cells, expectation.values().ravel() * scale)
    spectrum = driftfit.Spectrum(
        [sample.name for sample in expectation.samples],
        [sample.size for sample in expectation.samples],
        cells.derived,
        values,
        folded=observation.folded,
        time_units=time_units_of(model, expectation.samples),
        sequence_length=args.sequence_length,
    )
    if args.output:
        driftfit.write_sfs(spectrum, args.output)
        return 0
    columns = [f"{p}:{n}" for p, n in zip(spectrum.populations, spectrum.sizes, strict=True)]
    print(*columns, "count" if args.mutation_rate else "branch_length", sep="\t")
    rows = np.column_stack([spectrum.configs, spectrum.counts])
    np.savetxt(sys.stdout, rows, ["%d"] * len(columns) + ["%.12g"], delimiter="\t")
    return 0


def _mutations_per_generation(args: argparse.Namespace) -> float:
    given = [value for value in (args.mutation_rate, args.sequence_length) if value is not None]
    if len(given) == 1 or not all(0 < value < math.inf for value in given):
        raise InputError("counts need a positive --mutation-rate and --sequence-length together")
    return float(math.prod(given))
