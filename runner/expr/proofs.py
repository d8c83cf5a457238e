"""Keeps a check from passing on an answer that the true value of a bound could overturn."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from runner.expr.bounds import proves_order, side_of
from runner.expr.errors import Mismatch
from runner.expr.limits import paced
from runner.expr.values import is_list, is_number

# The answers of a part of a check that may help the whole to pass, and so need proof.
Helpful = frozenset[bool]
IF_TRUE: Helpful = frozenset({True})
EITHER: Helpful = frozenset({True, False})

_check: ContextVar[str | None] = ContextVar("check", default=None)


@contextmanager
def checking(source: str) -> Iterator[None]:
    """Outside such a block, a bound is a number like any other."""
    token = _check.set(source)
    try:
        yield
    finally:
        _check.reset(token)


def in_check() -> bool:
    return _check.get() is not None


def require_exact(values: Iterable[object]) -> None:
    """For a use of `values` whose result cannot carry a bound, such as text or a place in a list."""
    if in_check() and any(map(side_of, paced(values))):
        raise _not_shown()


def require_proof(name: str, left: object, right: object, outcome: bool, helpful: Helpful) -> None:
    """`name` is one of `operators.COMPARISONS`."""
    if outcome in helpful and in_check() and not _is_proven(name, left, right, outcome):
        raise _not_shown()


def truth(value: object, helpful: Helpful = EITHER) -> bool:
    """A number is true unless it is 0."""
    if side_of(value):
        require_proof("ne", value, 0, bool(value), helpful)
    return bool(value)


def leaves(value: object) -> Iterator[object]:
    """All that `value` holds, at any depth."""
    if isinstance(value, Mapping) or is_list(value):
        for item in paced(value.values() if isinstance(value, Mapping) else value):
            yield from leaves(item)
    else:
        yield value


def _not_shown() -> Mismatch:
    return Mismatch(
        f"`{_check.get()}` is not shown: it rests on a number that is only a bound, "
        "such as the rate of a search that the server did not limit"
    )


def _is_proven(name: str, left: object, right: Any, outcome: bool) -> bool:
    if name in ("eq", "ne"):
        return _is_exact([left, right]) if outcome == (name == "eq") else _surely_differ(left, right)
    if name in ("in", "notin"):
        if isinstance(right, str | bytes):
            return True
        if outcome != (name == "in"):
            return all(_surely_differ(left, item) for item in paced(right))
        return _is_exact(left) and (isinstance(right, Mapping) or any(_is_exact(x) for x in right if x == left))
    if not is_number(left):
        return _is_exact([left, right])
    return proves_order(left, right) if outcome == (name in ("gt", "gteq")) else proves_order(right, left)


def _is_exact(value: object) -> bool:
    return not any(map(side_of, leaves(value)))


def _surely_differ(left: object, right: object) -> bool:
    if is_number(left) and is_number(right) and (side_of(left) or side_of(right)):
        return bool(left != right) and proves_order(max(left, right), min(left, right))
    if is_list(left) and is_list(right) and len(left) == len(right) and not _is_exact([left, right]):
        return any(_surely_differ(*pair) for pair in zip(left, right, strict=True))
    if isinstance(left, Mapping) and isinstance(right, Mapping) and left.keys() == right.keys():
        return any(_surely_differ(left[key], right[key]) for key in left)
    return bool(left != right)
