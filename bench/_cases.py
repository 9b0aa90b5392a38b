"""The models under `cases/`, with their reference values and the bars that they must meet.

The peers' environments import this too, so it needs only NumPy and Python 3.10.
"""

import csv
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent / "cases"


@dataclass(frozen=True)
class Table:
    """A sparse spectrum: a row of derived counts in `configs` for each of `values`."""

    samples: dict[str, int]
    configs: np.ndarray
    values: np.ndarray

    @classmethod
    def read(cls, path):
        with open(path) as file:
            columns = [column.split(":") for column in file.readline().split()[:-1]]
            rows = np.loadtxt(file, ndmin=2)
        return cls({name: int(n) for name, n in columns}, rows[:, :-1].astype(int), rows[:, -1])


@dataclass(frozen=True)
class Case:
    name: str

    @property
    def model(self):
        return FOLDER / self.name / "model.yaml"

    @property
    def params(self):
        return FOLDER / self.name / "params.yaml"

    @property
    def data(self):
        return FOLDER / self.name / "observed.tsv"

    @property
    def has_migration(self):
        return "migrations:" in self.model.read_text()

    @cached_property
    def facts(self):
        return json.loads((FOLDER / self.name / "case.json").read_text())

    @cached_property
    def expected(self):
        return Table.read(FOLDER / self.name / "expected.tsv")

    @cached_property
    def observed(self):
        return Table.read(self.data)

    def errors(self, values):
        """The errors of `values`, one for each row of `expected`."""
        total = self.facts.get("total_branch_length")
        return Errors.of(values, self.expected.values, migration=self.has_migration, total=total)


@dataclass(frozen=True)
class Errors:
    total_variation: float
    worst_relative: float  # over the entries that the bar covers
    within_bars: bool

    @classmethod
    def of(cls, values, reference, *, migration, total=None):
        """Hold polymorphic entries to the accuracy bars of `cases/README.md`."""
        total = reference.sum() if total is None else total
        difference = np.abs(values - reference)
        covered = reference > (1e-9 * total if migration else 0)
        variation = float(difference.sum() / total / 2)
        worst = float((difference[covered] / reference[covered]).max())
        if migration:
            within = variation < 1e-6 and worst < 1e-3 and (values >= 0).all()
        else:
            within = worst < 1e-6 and not values[~covered].any()
        return cls(variation, worst, bool(within))


def read_targets():
    """The rows of `peers.tsv`, by the name of their case."""
    with open(FOLDER / "peers.tsv") as file:
        return {row["case"]: row for row in csv.DictReader(file, delimiter="\t")}


CASES = {path.name: Case(path.name) for path in sorted(FOLDER.iterdir()) if path.is_dir()}
