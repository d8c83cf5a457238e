"""What a value carries over from its origin: that it is secret, or from a step that was profiled or did not finish.

A marked value tells whoever is `watching` when it is read. So the marks of a result are exactly those of the values
that it was computed from, however the expression came by them.
"""

from collections.abc import ItemsView, Iterable, Iterator, Mapping, ValuesView
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Flag, auto
from typing import Any, Self, SupportsIndex

from runner.masking.secrets import MASK, holds_secret


class Mark(Flag):
    NONE = 0
    SECRET = auto()  # it stays out of all that is written
    DNF = auto()  # it stays out of medians
    PROFILED = auto()  # the reports say so beside it


_watcher: ContextVar["Watcher | None"] = ContextVar("watcher", default=None)


class Watcher:
    """Gathers the `marks` of what is read in its `with` block, and passes them on to the watcher around it."""

    __slots__ = ("_token", "marks")

    def __enter__(self) -> Self:
        self.marks = Mark.NONE
        self._token = _watcher.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _watcher.reset(self._token)
        notice(self.marks)

    @property
    def secret(self) -> bool:
        return self.marks is not Mark.NONE and Mark.SECRET in self.marks


def notice_respelling(value: object) -> None:
    """`value` is about to be encoded or cut, after which a secret that it holds could no longer be found."""
    if holds_secret(value):
        notice(Mark.SECRET)


def notice(marks: Mark) -> None:
    if marks is not Mark.NONE and (watcher := _watcher.get()):
        watcher.marks |= marks


@dataclass(frozen=True)
class Marked:
    """A name's value in a scope, with its marks. An expression sees the value alone."""

    value: object
    marks: Mark


def with_marks(value: object, marks: Mark) -> object:
    """What to put in a scope."""
    return Marked(value, marks) if marks else value


def unmarked(value: object) -> object:
    """Read what was taken from a scope."""
    if type(value) is not Marked:
        return value
    notice(value.marks)
    return value.value


class MarkedDict(dict[str, Any]):
    """A mapping whose values have marks. `marks` are those of each key that has no entry in `marks_by_key`."""

    def __init__(self, *args: Any, **items: object) -> None:
        super().__init__(*args, **items)
        self.marks = Mark.NONE
        self.marks_by_key: dict[str, Mark] = {}

    def put(self, key: str, value: object, marks: Mark) -> None:
        self[key], self.marks_by_key[key] = value, marks

    def marks_at(self, key: str) -> Mark:
        return self.marks_by_key.get(key, self.marks)

    def __getitem__(self, key: str) -> Any:
        value = super().__getitem__(key)
        notice(self.marks_at(key))
        return value

    def __contains__(self, key: object) -> bool:
        found = super().__contains__(key)
        if not found:  # that a step left a key out says something of the step too
            notice(self.marks)
        return found

    def __iter__(self) -> Iterator[str]:
        # Having one of its own keeps `dict(self)` and `{**self}` from going round `__getitem__`.
        return super().__iter__()

    def __repr__(self) -> str:
        return repr(dict(self))

    def get(self, key: str, default: object = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def items(self) -> ItemsView[str, Any]:  # type: ignore[override]
        return ItemsView(self)

    def values(self) -> ValuesView[Any]:  # type: ignore[override]
        return ValuesView(self)


def shown_items(mapping: Mapping[str, object]) -> Iterable[tuple[str, object]]:
    """The items of any mapping, with a mask for each value that is marked as secret."""
    if not isinstance(mapping, MarkedDict):
        return mapping.items()
    return [(key, MASK if Mark.SECRET in mapping.marks_at(key) else item) for key, item in dict.items(mapping)]


class MarkedList(list[object]):
    """A list whose `marks` are those of its length and of going through it. One item by itself has none of them."""

    def __init__(self, items: Iterable[object], marks: Mark) -> None:
        super().__init__(items)
        self.marks = marks

    def __iter__(self) -> Iterator[object]:
        notice(self.marks)
        return super().__iter__()

    def __reversed__(self) -> Iterator[object]:
        notice(self.marks)
        return super().__reversed__()

    def __len__(self) -> int:
        notice(self.marks)
        return super().__len__()

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if isinstance(index, slice):
            notice(self.marks)
        return super().__getitem__(index)
