"""Text, mappings and lists that know where they were written, and otherwise act as the plain ones."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from runner.expr import to_text
from runner.spec.problems import Position


class Text(str):
    position: Position


class Map(dict[str, Any]):
    """Keys are `Text`. `places` has each value's position, which a number cannot carry itself."""

    def __init__(self, position: Position) -> None:
        super().__init__()
        self.position = position
        self.places: dict[Any, Position] = {}


class Seq(list[Any]):
    def __init__(self, position: Position) -> None:
        super().__init__()
        self.position = position
        self.places: dict[Any, Position] = {}


def position(node: object, key: str | int | None = None) -> Position | None:
    """Where `node[key]` was written, or else `node`."""
    return getattr(node, "places", {}).get(key) or getattr(node, "position", None)


def key_of(node: dict[str, Any], name: str) -> str:
    """The key `name` as it stands in `node`, with its position."""
    return next(key for key in node if key == name)


def folder_of(node: object, default: Path) -> Path:
    """The folder that paths in `node` are relative to: that of the file it was written in."""
    where = position(node)
    return where.file.parent if where else default


def listed(value: Any) -> list[Any]:
    """A key that takes one item or a list, as a list."""
    return value if isinstance(value, list) else [] if value is None else [value]


def one_line(node: object, keys: Sequence[str]) -> str:
    """Arguments in a few words: the short form whole, and of a mapping the values under `keys`."""
    if isinstance(node, Mapping):
        return " ".join(to_text(node[key]) for key in keys if key in node)
    return to_text(node)


def texts_under(node: object, *keys: str) -> list[str]:
    """The texts under those keys, if `node` is a mapping and not an expression that gives one."""
    return [text for key in keys for text in texts_in(node.get(key))] if isinstance(node, Mapping) else []


def texts_in(node: object) -> Iterator[str]:
    """Every text among a document's values."""
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list):
        for item in node.values() if isinstance(node, dict) else node:
            yield from texts_in(item)


def texts_within(node: object, key: str) -> Iterator[str]:
    """The texts under that key, at any depth."""
    if isinstance(node, Mapping):
        yield from texts_under(node, key)
    if isinstance(node, Mapping | list):
        for item in node.values() if isinstance(node, Mapping) else node:
            yield from texts_within(item, key)


def has_key_within(node: object, key: str) -> bool:
    if isinstance(node, Mapping):
        return key in node or any(has_key_within(item, key) for item in node.values())
    return isinstance(node, list) and any(has_key_within(item, key) for item in node)
