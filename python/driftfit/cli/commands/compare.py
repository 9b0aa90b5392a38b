"""Compare models of one data set, by composite AIC and likelihood-ratio tests.

Give fits saved by 'driftfit fit --save', or models and --data to fit them first.
"""

import argparse
import json
from pathlib import Path

import driftfit
from driftfit.cli import data_options, job_options, model_options
from driftfit.cli.outputs import check_outputs
from driftfit.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "models", nargs="+", metavar="MODEL", help=f"a saved fit, or {model_options.MODEL_HELP}"
    )
    parser.add_argument("--data", nargs="+", metavar="FILE", help="a spectrum, or genotypes")
    parser.add_argument(
        "--params", nargs="+", metavar="FILE", help="a parameter file for each model, or - for none"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    model_options.add_fitting(parser)
    data_options.add_arguments(parser)
    model_options.add_engine(parser)
    job_options.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from driftfit.inference.reduction import within_budget
    from driftfit.inference.results.storage import is_saved_fit
    from driftfit.model.ready_made import check_source

    params = args.params or ["-"] * len(args.models)
    if len(args.models) < 2 or len(params) != len(args.models):
        raise InputError("give two or more models and, with --params, a file or - for each")
    names = [Path(model).stem for model in args.models]
    if len(set(names)) < len(names):
        names = [f"{position}:{model}" for position, model in enumerate(args.models, 1)]
    sources = dict(zip(names, zip(args.models, params, strict=True), strict=True))
    check_outputs(args)
    for source in args.models:
        check_source(source)
    unfitted = [model for model in args.models if not is_saved_fit(model)]
    if unfitted and args.data is None:
        raise InputError(f"{unfitted[0]}: not a saved fit; to fit a model first, give --data")
    changed = [file for model, file in sources.values() if file != "-" and model not in unfitted]
    if changed or (not unfitted and (args.data or _has_fitting_options(args))):
        raise InputError("saved fits are compared as they are; fit them again to change them")
    fits = {
        name: driftfit.load_fit(path) for name, (path, _) in sources.items() if is_saved_fit(path)
    }
    if unfitted:
        data = data_options.load(args, args.data)
        data_options.warn_if_filtered(data)
        wanted = {
            name: (model, None if file == "-" else file)
            for name, (model, file) in sources.items()
            if name not in fits
        }
        models = model_options.models(list(wanted.values()), data, args)
        settings = model_options.likelihood_options(args)
        data = within_budget([model for model, _ in models], data, **settings)[0].data
        with job_options.connect(args) as jobs:
            options = model_options.fit_options(args, data, jobs)
            fits |= {
                name: driftfit.fit(model, data, fixed=fixed, intervals="none", **options)
                for name, (model, fixed) in zip(wanted, models, strict=True)
            }
    comparison = driftfit.compare(fits)
    print(json.dumps(comparison.to_dict(), indent=2) if args.json else comparison)
    return 0 if all(fit.converged for fit in fits.values()) else model_options.NOT_CONVERGED


def _has_fitting_options(args: argparse.Namespace) -> bool:
    parser = argparse.ArgumentParser()
    model_options.add_fitting(parser)
    data_options.add_arguments(parser)
    return any(getattr(args, k) != default for k, default in vars(parser.parse_args([])).items())
