"""What a user's function has returned: whether its work is done, whether it failed, and how much it moved."""

import asyncio
import concurrent.futures
import inspect
from collections.abc import Mapping, Sized
from functools import partial
from numbers import Integral, Number
from types import AsyncGeneratorType, CoroutineType, FunctionType, GeneratorType, MethodType
from typing import Any

from runner.load.drivers.simple import Moved, OpFailed
from runner.results.failures import Failure

PLAIN = frozenset({type(None), bool, int, bytes, str, dict})  # the usual results, which need no second look
SHOWN_CHARS = 40


async def completed(outcome: object, name: str) -> object:
    """Await what the function `name` left to be awaited. Raises Failure if it left work that nobody will do."""
    while inspect.isawaitable(outcome) or isinstance(outcome, concurrent.futures.Future):
        pending = outcome
        outcome = await (asyncio.wrap_future(pending) if isinstance(pending, concurrent.futures.Future) else pending)
        if outcome is pending:  # a client that connects when it is awaited, and gives itself
            break
    if unfinished := _unfinished_work(outcome):
        raise Failure(f"{name} returned {unfinished} before it returns")
    for each in outcome if isinstance(outcome, list | tuple) else [outcome]:
        if isinstance(each, Exception):  # as `gather` gives it with `return_exceptions`
            raise each
    return outcome


def is_false(outcome: Any) -> bool:
    """Whether it says no, as False does, or NumPy's, or a reply that is false for its status. Zero and empty do not."""
    if getattr(getattr(outcome, "dtype", None), "kind", None) == "b":
        return not outcome.all()
    if getattr(outcome, "shape", None) == () and hasattr(outcome, "item"):  # a scalar of an array library
        return outcome.item() is False
    if isinstance(outcome, list | tuple):  # as `gather` gives it; one False among others may be a mere answer
        return bool(outcome) and all(each is False for each in outcome)
    if outcome is None or isinstance(outcome, Number | Sized):
        return outcome is False
    return not outcome


def moved_by(outcome: object) -> Moved:
    """Raises OpFailed for a false result, and Failure for one that cannot be counted."""
    if outcome is False or (type(outcome) not in PLAIN and is_false(outcome)):
        raise OpFailed("returned_false")
    if isinstance(outcome, bytes | bytearray):
        return len(outcome), 1
    if isinstance(outcome, Mapping):
        if others := [key for key in outcome if key not in ("bytes", "records", "value")]:
            raise Failure(
                f"the operation returned a mapping with {others[0]!r}, but only `bytes` and `records` are read: "
                "to fail, raise an exception or return False"
            )
        size, records = outcome.get("bytes", 0), outcome.get("records", 1)
    else:
        size = outcome if _is_whole(outcome) else 0
        records = 1
    if not (_is_whole(size) and _is_whole(records) and 0 <= size < 2**53 and 0 <= records < 2**53):
        raise Failure(f"the operation gave {_shown(size)} bytes and {_shown(records)} records: each must be a count")
    return int(size), int(records)


def _is_whole(value: object) -> bool:
    """NumPy's integers are counts. A subclass of int, such as True or an HTTPStatus, means something else."""
    return type(value) is int or (not isinstance(value, int) and isinstance(value, Integral))


def _unfinished_work(outcome: object) -> str | None:
    """What it is and what to do about it, as the middle of a sentence."""
    if isinstance(outcome, GeneratorType | AsyncGeneratorType | map | filter):
        return "a generator or a lazy iterator, which nothing runs: it must do the work, with no `yield`,"
    if isinstance(outcome, FunctionType | MethodType | partial):
        return "a function, which nothing calls: it must call it"
    if _is_unentered(outcome):
        return "a context manager, which nothing enters: it must use it in a `with`"
    if isinstance(outcome, list | tuple | set):
        for kind in set(map(type, outcome)):
            if issubclass(kind, CoroutineType | asyncio.Future | concurrent.futures.Future):
                return "coroutines or futures, which nothing waits for: it must await them, as with `asyncio.gather`,"
    return None


def _is_unentered(outcome: object) -> bool:
    """What `contextmanager` and `asynccontextmanager` make is a generator in a wrapper."""
    return type(outcome).__module__ == "contextlib" and hasattr(outcome, "gen")


def _shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= SHOWN_CHARS else text[:SHOWN_CHARS] + "…"
