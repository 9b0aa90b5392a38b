"""Fit a demographic model to a frequency spectrum.

Exits with status 1 if the fit did not converge, or ran out of time.
"""

import argparse
import json

import driftfit
from driftfit.cli import data_options, job_options, model_options
from driftfit.cli.outputs import check_outputs
from driftfit.cli.parsing import chosen
from driftfit.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=model_options.MODEL_HELP)
    parser.add_argument("data", metavar="DATA", nargs="+", help="a spectrum, or genotypes")
    parser.add_argument(
        "--params", metavar="FILE", help="the free parameters; default: all that the data can tell"
    )
    parser.add_argument(
        "--plan",
        action="store_true",
        help="print the parameters and the cost of one evaluation, and stop",
    )
    parser.add_argument(
        "--time-limit",
        type=float,
        metavar="SECONDS",
        help="then stop, and print and write the best so far, as Ctrl-C does",
    )
    model_options.add_fitting(parser)
    group = parser.add_argument_group("intervals")
    group.add_argument(
        "--intervals",
        default="auto",
        choices=["auto", "fisher", "profile", "bootstrap", "parametric", "none"],
        help="auto is Godambe if there are blocks or bootstraps, else Fisher",
    )
    group.add_argument("--level", type=float, default=0.95, help="default: 0.95")
    group.add_argument("--replicates", type=int, default=100, metavar="N", help="default: 100")
    group.add_argument(
        "--recombination-rate", type=float, metavar="R", help="makes 'parametric' simulate linkage"
    )
    group = parser.add_argument_group("output")
    group.add_argument("-o", "--output", metavar="FILE", help="write the fitted demes YAML")
    group.add_argument("--save", metavar="FILE", help="write the whole fit, for report and compare")
    group.add_argument("--json", action="store_true", help="print JSON instead of a table")
    group.add_argument("--force", action="store_true", help="overwrite existing files")
    data_options.add_arguments(parser)
    model_options.add_engine(parser)
    job_options.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from driftfit.inference.fitting import InterruptedFit
    from driftfit.inference.reduction import within_budget
    from driftfit.inference.results.summary import data_lines, parameter_table
    from driftfit.model.ready_made import is_ready_made

    check_outputs(args, args.output, args.save)
    if is_ready_made(args.data[-1]):
        raise InputError(f"the model comes first: driftfit fit {args.data[-1]} {args.model}")
    data = data_options.load(args, args.data)
    [(model, fixed)] = model_options.models([(args.model, args.params)], data, args)
    data_options.warn_if_filtered(data)
    if args.plan:
        [like] = within_budget([model], data, **model_options.likelihood_options(args))
        for line in data_lines(like):
            print(line)
        print(parameter_table(like, fixed), like.plan(), sep="\n\n")
        return 0
    with job_options.connect(args) as jobs:
        try:
            fit = driftfit.fit(
                model,
                data,
                fixed=list(fixed),
                time_limit=args.time_limit,
                **chosen(args, "intervals", "level", "replicates", "recombination_rate"),
                **model_options.fit_options(args, data, jobs),
            )
        except InterruptedFit as interrupted:
            _show_and_write(interrupted.fit, args)
            raise
    _show_and_write(fit, args)
    return 0 if fit.converged and not fit.unfinished else model_options.NOT_CONVERGED


def _show_and_write(fit: "driftfit.FitResult", args: argparse.Namespace) -> None:
    print(json.dumps(fit.to_dict(), indent=2) if args.json else fit)
    if args.save:
        model_options.with_command(fit, args).save(args.save)
    if args.output:
        fit.write_graph(args.output)
