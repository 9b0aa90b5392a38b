"""The demes documents of the ready-made models."""

import itertools
from collections import Counter
from collections.abc import Collection

from driftfit.errors import InputError
from driftfit.model.document import Document
from driftfit.model.tree import Clade, ladder


class Builder:
    """Times are distinct multiples of `unit`, as equal ones would be one parameter.

    Sizes change at 1, contact and admixture are from 2 to 3, splits from 4 to 12, and the root's
    own change is at 16.
    """

    def __init__(
        self, leaves: list[str], size: float, unit: float, variants: Collection[str]
    ) -> None:
        self._leaves, self._size, self._unit, self._variants = leaves, size, unit, variants
        self._taken = set(leaves)

    def build(self, scenario: str, tree: Clade | None) -> Document:
        if len(self._leaves) == 1:
            return {"demes": [self._root(self._leaves[0], self._recent_epochs(is_root=True))]}
        if tree is None and scenario == "admixture" and len(self._leaves) == 3:
            return {"demes": self._third_from_both()}
        tree = tree or ladder(self._leaves)
        mixed = [name for name, count in Counter(tree.leaves).items() if count > 1]
        if mixed and scenario != "admixture":
            raise InputError(f"the tree names {mixed[0]} twice, which only admixture allows")
        document: Document = {"demes": self._demes(tree, mixed)}
        if scenario == "admixture" and not mixed:
            document["pulses"] = [self._pulse(*tree.leaves)]
        pairs = list(itertools.combinations(tree.leaves, 2))
        if scenario == "migration":
            document["migrations"] = self._migrations(_older_pairs(tree) + pairs)
        elif scenario == "secondary-contact":
            document["migrations"] = self._migrations(pairs, start_time=2 * self._unit)
        elif scenario == "ancient-migration":
            recent = self._migrations(pairs, end_time=2 * self._unit)
            document["migrations"] = self._migrations(_older_pairs(tree)) + recent
        return document

    def _demes(self, tree: Clade, mixed: list[str]) -> list[Document]:
        """Each clade takes the name of its deme. A place of a `mixed` leaf is an unsampled deme."""
        splits = tree.splits()
        step = min(4, 8 / max(len(splits) - 1, 1))
        ends = {clade: round(4 + k * step, 3) for k, clade in enumerate(reversed(splits))}
        for clade in splits:
            leaves = list(dict.fromkeys(clade.leaves))
            own = "_".join(leaves if len(leaves) < 4 else [leaves[0], leaves[-1], "clade"])
            own = "ancestral" if clade is tree else own
            clade.name = self._unused(clade.name if clade.name.isidentifier() else own)
        admixed = []
        for k, name in enumerate(mixed):
            sources = [clade for clade in tree.walk() if clade.name == name]
            for number, source in enumerate(sources, 1):
                source.name = self._unused(f"{name}_source{number}")
                ends[source] = 2 + k / len(mixed)
            admixed.append(self._admixed(name, [s.name for s in sources], ends[sources[0]]))
        parents = {child: clade.name for clade in splits for child in clade.children}
        demes = [self._root(tree.name, [self._epoch(ends[tree])])]
        for clade in itertools.islice(tree.walk(), 1, None):
            deme = self._leaf(clade.name, parents[clade])
            demes.append(deme | {"epochs": [self._epoch(ends[clade])]} if clade in ends else deme)
        return demes + admixed

    def _third_from_both(self) -> list[Document]:
        *sources, third = self._leaves
        root = self._root(self._unused("ancestral"), [self._epoch(8)])
        parents = [self._leaf(name, root["name"]) for name in sources]
        return [root, *parents, self._admixed(third, sources, 4)]

    def _admixed(self, name: str, sources: list[str], time: float) -> Document:
        shares = [1 / len(sources)] * len(sources)
        founding = {"ancestors": sources, "proportions": shares, "start_time": time * self._unit}
        return self._leaf(name, sources[0]) | founding

    def _pulse(self, source: str, dest: str, *others: str) -> Document:
        if others:
            raise InputError(
                "for admixture, the tree must name the admixed population at each place that it "
                "descends from, as C in ((A,C),(B,C))"
            )
        return {"sources": [source], "dest": dest, "proportions": [0.1], "time": 2 * self._unit}

    def _root(self, name: str, epochs: list[Document]) -> Document:
        changes = "ancestral-change" in self._variants
        return {"name": name, "epochs": [self._epoch(16), *epochs] if changes else epochs}

    def _leaf(self, name: str, ancestor: str) -> Document:
        return {"name": name, "ancestors": [ancestor], "epochs": self._recent_epochs()}

    def _recent_epochs(self, *, is_root: bool = False) -> list[Document]:
        last, grows = self._epoch(0), "growth" in self._variants
        if grows:
            last |= {"end_size": self._size, "size_function": "exponential"}
        if "size-change" in self._variants:
            return [self._epoch(1), last]
        if grows and is_root:  # growth needs a beginning, and goes on from the size before it
            del last["start_size"]
            return [self._epoch(1), last]
        return [last]

    def _epoch(self, end: float) -> Document:
        return {"start_size": self._size, "end_time": end * self._unit}

    def _migrations(self, pairs: list[tuple[str, str]], **window: float) -> list[Document]:
        flow = {"rate": min(0.25 / self._size, 0.01, 0.5 / len(self._leaves)), **window}
        if "symmetric" in self._variants:
            return [{"demes": list(pair)} | flow for pair in pairs]
        return [{"source": a, "dest": b} | flow for pair in pairs for a, b in (pair, pair[::-1])]

    def _unused(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


def _older_pairs(tree: Clade) -> list[tuple[str, str]]:
    """The demes that coexist at some time, of which one or both have since split."""
    alive, pairs = [tree], []
    for split in tree.splits():
        pairs += [(other.name, split.name) for other in alive if other is not split]
        alive = [other for other in alive if other is not split] + split.children
    return pairs
