"""Checking a command's outputs, against each other and its inputs, before it starts."""

import argparse
import os
from collections.abc import Iterator

from driftfit.errors import InputError
from driftfit.files import check_folder, check_output

# The arguments, of any command, that name files to read.
_INPUTS = (
    *("model", "models", "params", "tree", "fit", "demes"),
    *("data", "table", "cells", "bootstraps", "popmap", "dates", "ancestral_fasta", "callable_bed"),
)
# What belongs to a set of genotypes, beside the file that is named.
_SET = (
    *(".bed", ".bim", ".fam", ".ped", ".map", ".pedsnp", ".pedind"),
    *(".pgen", ".pvar", ".psam", ".geno", ".snp", ".ind"),
)
_INDEXES = (".tbi", ".csi", ".fai", ".gzi")


def check_outputs(args: argparse.Namespace, *paths: str | None) -> None:
    given = [path for path in paths if path is not None]
    for path in filter(os.path.isfile, given):
        for source in filter(os.path.isfile, _inputs(args)):
            if os.path.samefile(path, source):
                what = "an input" if source == path else f"the input {source}"
                raise InputError(f"{path}: is {what}, which is never replaced; choose another name")
    for path in given:
        check_output(path, overwrite=args.force)
    if getattr(args, "checkpoint", None) is not None:
        check_folder(args.checkpoint)
        given.append(args.checkpoint)
    if len(set(map(os.path.realpath, given))) < len(given):
        raise InputError(f"each output needs a file of its own: {', '.join(given)}")


def _inputs(args: argparse.Namespace) -> Iterator[str]:
    for name in _INPUTS:
        value = getattr(args, name, None) or []
        for path in [value] if isinstance(value, str) else value:
            yield from (path + index for index in ("", *_INDEXES))
            stem = os.path.splitext(path.removesuffix(".gz"))[0]
            yield from (stem + suffix + packed for suffix in _SET for packed in ("", ".gz"))
