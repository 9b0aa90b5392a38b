"""The options that commands about demographic models share."""

import argparse
import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import driftfit
from driftfit.cli.parsing import add_bounds, bounds, chosen, number, number_or, pairs
from driftfit.errors import InputError

if TYPE_CHECKING:
    from driftfit.jobs import Jobs
    from driftfit.model.control import Control
    from driftfit.model.document import GraphLike

NOT_CONVERGED = 1
MODEL_HELP = (
    "a demes YAML file, or a ready-made model: isolation, migration, secondary-contact, "
    "ancient-migration or admixture, optionally with +growth, +size-change, +ancestral-change "
    "or +symmetric"
)


def add_samples(parser: argparse.ArgumentParser, *, required: bool) -> None:
    parser.add_argument(
        "--samples",
        required=required,
        nargs="+",
        metavar="DEME=N",
        help="chromosomes from each deme, as YRI=20,CEU=20; CEU@500=4 samples at time 500",
    )


def add_device(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument("--device", metavar="{cpu,cuda}", help="default: cpu")


def add_engine(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("engine")
    group.add_argument("--tolerance", type=float, help="larger is faster and less exact")
    group.add_argument("--memory", type=float, metavar="GB", help="budget of one evaluation")
    add_device(group)


def add_model(parser: argparse.ArgumentParser) -> None:
    """The options that `models` reads."""
    add = parser.add_argument_group(
        "the model; a NAME may be a pattern, such as 'T_*'"
    ).add_argument
    add("--fix", action="append", default=[], metavar="NAME[=VALUE]", help="hold a parameter")
    add_bounds(add, "where to search for a parameter")
    add(
        "--tie",
        action="append",
        default=[],
        metavar="[NEW=]NAME,NAME",
        help="make these one parameter",
    )
    add("--tree", metavar="NEWICK|FILE", help="of a ready-made model, such as '((A,B),(C,D))'")
    add(
        "--mutation-rate",
        type=float,
        metavar="MU",
        help="per site and generation; with a sequence length, sizes and times are absolute",
    )
    add(
        "--generation-time",
        type=float,
        metavar="YEARS",
        help="puts the times of a ready-made model in years",
    )


def add_fitting(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    group = parser.add_argument_group("fitting")
    group.add_argument(
        "--misidentification",
        type=number_or("fit"),
        default=0.0,
        metavar="SHARE|fit",
        help="the share of SNPs whose ancestral allele is wrong, or 'fit'",
    )
    group.add_argument(
        "--inbreeding",
        type=_inbreeding,
        default="auto",
        metavar="fit|F|A=F,B=fit",
        help="the inbreeding coefficient (default: measured from genotypes)",
    )
    group.add_argument(
        "--bootstraps", nargs="+", metavar="FILE", help="resampled spectra, which measure linkage"
    )
    group.add_argument(
        "--starts", type=int, metavar="N", help="default: 8, or more until two agree"
    )
    group.add_argument(
        "--spread", type=float, default=4.0, help="starts are up to this factor off (default: 4)"
    )
    group.add_argument("--max-iterations", type=int, default=300, metavar="N", help="of one start")
    group.add_argument("--seed", type=int, default=0, help="default: 0")


def _inbreeding(text: str) -> Any:
    if "=" not in text:
        return text if text == "auto" else number_or("fit")(text)
    given = pairs(text, ".+", "expected fit, a number, or pairs like A=0.3,B=fit, not {text!r}")
    return {name: number_or("fit")(value) for name, value in given.items()}


def graph(path: str) -> "GraphLike":
    """A demes file, or the fitted model in a saved fit."""
    from driftfit.inference.results.storage import is_saved_fit

    return driftfit.load_fit(path).graph if is_saved_fit(path) else path


def models(
    sources: Sequence[tuple[str, str | None]],
    data: "driftfit.Spectrum | None",
    args: argparse.Namespace,
) -> list[tuple["driftfit.Model", list[str]]]:
    """For each demes file or ready-made name, with its parameter file: a model, and what to fix."""
    from driftfit.inference.results.storage import is_saved_fit
    from driftfit.model.ready_made import is_ready_made, open_model

    for source in (source for source, _ in sources if is_saved_fit(source)):
        raise InputError(
            f"{source}: is a saved fit or a spectrum, not a model; "
            "to go on from a fit, give the YAML that -o wrote"
        )
    if args.tree is not None and not any(is_ready_made(source) for source, _ in sources):
        raise InputError(f"{sources[0][0]}: has its own tree; --tree is for ready-made models")
    options = chosen(args, "mutation_rate", "generation_time", "tree")
    opened = [open_model(source, data, params, **options) for source, params in sources]
    return _control(args).apply(opened, data)


def _control(args: argparse.Namespace) -> "Control":
    from driftfit.model.control import Control

    fixed = {
        name: number(text, "--fix: {!r} is not a number") if text else None
        for name, text in pairs(",".join(args.fix)).items()
    }
    return Control(args.tie, bounds(args), fixed)


def engine_options(args: argparse.Namespace) -> dict[str, Any]:
    memory = None if args.memory is None else args.memory * 1e9
    return chosen(args, "tolerance", "threads", "device") | {"memory": memory}


def likelihood_options(args: argparse.Namespace) -> dict[str, Any]:
    fitted = args.misidentification == "fit"
    share = 0.01 if fitted else args.misidentification
    options = {"misidentification": share, "fit_misidentification": fitted}
    return options | chosen(args, "mutation_rate", "inbreeding") | engine_options(args)


def fit_options(
    args: argparse.Namespace, data: "driftfit.Spectrum", jobs: "Jobs"
) -> dict[str, Any]:
    """Keyword arguments for `driftfit.fit`."""
    search = chosen(args, "starts", "spread", "max_iterations", "seed")
    where = {name: getattr(jobs, name) for name in ("executor", "checkpoint", "progress")}
    bootstraps = [each for path in args.bootstraps or () for each in _replicates(path, args, data)]
    return likelihood_options(args) | search | where | {"bootstraps": bootstraps}


def _replicates(
    path: str, args: argparse.Namespace, data: "driftfit.Spectrum"
) -> list["driftfit.Spectrum"]:
    """The spectra in one file, selected and projected as the data was."""
    from driftfit.data import read_replicates
    from driftfit.inference.reduction import reduced_like

    project = list(data.sizes) if args.project == "auto" else args.project
    found = read_replicates(path, project=project, **chosen(args, "populations", "sizes", "rename"))
    try:
        return [data.conform(reduced_like(data, replicate)) for replicate in found]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def with_command(fit: "driftfit.FitResult", args: argparse.Namespace) -> "driftfit.FitResult":
    command = shlex.join(["driftfit", *args.words])
    return replace(fit, provenance=fit.provenance | {"command": command})


def sample_sizes(args: argparse.Namespace) -> dict[str, int]:
    rule = "--samples: give {name} a number of chromosomes, as in {name}=20"
    return {name: int(n) for name, n in pairs(",".join(args.samples), r"0*[1-9]\d*", rule).items()}
