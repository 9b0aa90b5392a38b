"""The tree of populations behind a ready-made model, read from Newick."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import newick

from driftfit.data.text import open_text
from driftfit.errors import InputError
from driftfit.files import PathLike
from driftfit.wording import listed, suggestion


@dataclass(eq=False)
class Clade:
    name: str = ""  # an inner one may have none
    children: list["Clade"] = field(default_factory=list)
    length: float = 0.0  # of the branch above it

    def walk(self) -> Iterator["Clade"]:
        """Parents before their children."""
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def leaves(self) -> list[str]:
        return [clade.name for clade in self.walk() if not clade.children]

    def splits(self) -> list["Clade"]:
        """The inner clades, oldest first: by branch lengths if any, else by the levels below."""
        inner = [clade for clade in self.walk() if clade.children]
        depths, levels = {self: 0.0}, dict.fromkeys(self.walk(), 0)
        for clade in inner:
            depths |= {child: depths[clade] + child.length for child in clade.children}
        for clade in reversed(inner):
            levels[clade] = 1 + max(levels[child] for child in clade.children)
        return sorted(inner, key=lambda clade: (depths[clade], -levels[clade]))


def ladder(names: Sequence[str]) -> Clade:
    """(A, (B, C))"""
    first, *rest = names
    return Clade("", [Clade(first), ladder(rest)]) if rest else Clade(first)


def read_tree(source: PathLike, populations: Sequence[str]) -> Clade:
    """Newick text, or a file of it, cut down to `populations`."""
    text, label = os.fspath(source), "the tree"
    if os.path.exists(text) or not set(text) & set("(),;"):
        with open_text(source) as file:
            text, label = file.read(), text
    try:
        trees = [_clade(root) for root in newick.loads(text.strip(), strip_comments=True)]
    except (ValueError, IndexError, AssertionError, RecursionError) as error:
        raise InputError(f"{label}: not valid Newick, such as ((A,B),C): {error}") from None
    if len(trees) != 1:
        raise InputError(f"{label}: holds {len(trees)} trees, and one is needed")
    leaves = Counter(trees[0].leaves)
    for name in populations:
        if name not in leaves:
            others = [leaf for leaf in leaves if leaf not in populations]
            raise InputError(
                f"{label}: lacks the population {name}{suggestion(name, others)}; its leaves are "
                f"{listed(map(repr, leaves))}. Add it, or leave it out with --populations"
            )
    return _pruned(trees[0], populations)[0]


def _clade(node: newick.Node) -> Clade:
    if not node.length >= 0:
        raise ValueError(f"a branch has the length {node.length:g}")
    name = node.unquoted_name if node.name else ""
    return Clade(name, [_clade(child) for child in node.descendants], node.length)


def _pruned(clade: Clade, kept: Sequence[str]) -> list[Clade]:
    """What is left of it, if anything."""
    if not clade.children:
        return [clade] if clade.name in kept else []
    children = [left for child in clade.children for left in _pruned(child, kept)]
    if len(children) > 1:
        return [replace(clade, children=children)]
    return [replace(child, length=child.length + clade.length) for child in children]
