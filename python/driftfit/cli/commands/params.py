"""Write the parameter file that a model implies, to edit and then give to 'fit --params'.

It holds what 'fit' would free, after --tie, --bounds and --fix. A ready-made model needs DATA.
"""

import argparse

import driftfit
from driftfit.cli import data_options, model_options
from driftfit.cli.outputs import check_outputs
from driftfit.errors import InputError
from driftfit.files import write_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=model_options.MODEL_HELP)
    parser.add_argument("data", metavar="DATA", nargs="*", help="a spectrum, or genotypes")
    parser.add_argument("--params", metavar="FILE", help="start from this parameter file")
    parser.add_argument("-o", "--output", metavar="FILE", help="default: standard output")
    parser.add_argument(
        "--write-model", metavar="FILE", help="also write the demes YAML that the file goes with"
    )
    parser.add_argument("--force", action="store_true", help="overwrite existing files")
    model_options.add_model(parser)
    data_options.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from driftfit.model.control import check_matches, matching, sample_ages
    from driftfit.model.document import as_yaml
    from driftfit.model.samples import samples_of

    check_outputs(args, args.output, args.write_model)
    data = data_options.load(args, args.data) if args.data else None
    [(model, fixed)] = model_options.models([(args.model, args.params)], data, args)
    check_matches(fixed, model.names, "fix")
    ages = [] if data is None else sample_ages(model, samples_of(model, data))
    written = driftfit.Model(model.document, {"parameters": []}).graph()
    if not (args.write_model or model.graph().isclose(written)):
        raise InputError(
            "these options change the model's values, and a parameter file holds none; "
            "add --write-model FILE, and fit that model"
        )
    model = model.without([*matching(fixed, model.names), *ages])
    if args.write_model:
        write_text(args.write_model, as_yaml(model.as_document()))
    if args.output:
        model.write_params(args.output)
    else:
        print(model.params_yaml(), end="")
    return 0
