"""Refusing YAML that is small on disk, but endless or enormous once its aliases are written out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import events

from driftfit.errors import InputError

MAX_DEPTH = 50
_MOST_REPEATED = 100_000  # values that aliases add
_LETTERS_IN_A_VALUE = 100


@dataclass
class _Node:
    size: int = 1
    height: int = 0
    is_open: bool = False


def check_limits(parsed: Iterable[Any], label: str) -> None:
    """`parsed` holds the parser's events, so nothing has been expanded yet."""
    anchors: dict[str, _Node] = {}
    parents = [_Node()]
    repeated = 0
    for event in parsed:
        where = f"{label}, line {event.start_mark.line + 1}"
        if isinstance(event, events.AliasEvent):
            node = anchors.get(event.anchor, _Node())
            repeated += node.size
            if node.is_open:
                raise InputError(f"{where}: the alias *{event.anchor} is inside what it names")
            if repeated > _MOST_REPEATED:
                raise InputError(f"{where}: aliases repeat more than {_MOST_REPEATED:,} values")
        elif isinstance(event, events.NodeEvent):
            node = _Node(1 + len(getattr(event, "value", "")) // _LETTERS_IN_A_VALUE)
            node.is_open = isinstance(event, events.CollectionStartEvent)
            anchors[event.anchor] = node
        elif isinstance(event, events.CollectionEndEvent):
            node = parents.pop()
            node.is_open = False
        else:
            continue
        if len(parents) + node.height > MAX_DEPTH:
            raise InputError(f"{where}: is nested more than {MAX_DEPTH} levels deep")
        if node.is_open:
            parents.append(node)
        else:
            parents[-1].size += node.size
            parents[-1].height = max(parents[-1].height, node.height + 1)
