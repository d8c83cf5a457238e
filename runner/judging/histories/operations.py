"""From the lines of a history to its operations, each an invocation paired with its completion."""

import json
import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, Literal, NamedTuple

from runner.expr.values import brief

NEVER = math.inf  # the `ended` of an operation that may take effect at any later time

Outcome = Literal["ok", "fail", "info"]


class MalformedHistory(Exception):
    """The history cannot be judged as it is. That says nothing of the system."""


class HistoryLine(NamedTuple):
    """One line. `where` names it in messages."""

    time: float | None
    where: str
    process: float
    type: str
    f: str
    key: object
    value: object


class Operation(NamedTuple):
    """`began` and `ended` are ranks: one operation precedes another if it `ended` below where the other `began`.

    `value` is what a read returned, and else what was invoked. The times are in nanoseconds, if the history has any.
    """

    process: float
    f: str
    key: object
    value: Any
    outcome: Outcome
    began: int
    ended: float
    began_ns: float | None
    ended_ns: float | None


def events(lines: Iterable[str], name: str, warn: Callable[[str], None]) -> Iterator[HistoryLine]:
    """Without those of a `process` that is no number, such as Jepsen's nemesis."""
    decode, latest = json.JSONDecoder(parse_constant=_refuse_constant).raw_decode, -math.inf
    has_ignored, timed, moments = False, 0, 0
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line:
            continue
        where = f"{name}:{number}"
        try:
            fields, end = decode(line)
        except (ValueError, RecursionError):
            end = 0
        if end != len(line):
            raise MalformedHistory(f"{where}: this is not a line of JSON: {brief(line)}{_hint(line)}")
        if type(fields) is not dict or "process" not in fields:
            raise MalformedHistory(
                f"{where}: an event is a mapping with `process`, `type`, `f` and `value`{_hint(line)}"
            )
        if type(fields["process"]) not in (int, float):
            if str(process := fields["process"]).strip().isdecimal():
                raise MalformedHistory(f"{where}: the `process` {brief(process)} is a number in quotes: remove them")
            if fields.get("type") == "invoke" and process not in ("nemesis", ":nemesis") and not has_ignored:
                warn(f"{where}: operations such as this are ignored, since their `process` is no number")
                has_ignored = True
            continue
        kind, f, time = fields.get("type"), fields.get("f"), fields.get("time")
        if kind not in ("invoke", "ok", "fail", "info"):
            raise MalformedHistory(f"{where}: `type` must be invoke, ok, fail or info, not {brief(kind)}")
        if type(f) is not str:
            raise MalformedHistory(f"{where}: `f` must be a name, such as read or write, not {brief(f)}")
        if "value" not in fields and (kind, f == "read") in (("ok", True), ("invoke", False)):
            raise MalformedHistory(f"{where}: this {f} has no `value`")
        if time is not None:
            if type(time) not in (int, float):
                raise MalformedHistory(f"{where}: `time` must be a number of nanoseconds, not {brief(time)}")
            if time < latest:
                raise MalformedHistory(f"{where}: `time` must never fall, and {time} follows {latest}: sort the lines")
            timed, moments, latest = timed + 1, moments + (time > latest), time
        yield HistoryLine(time, where, fields["process"], kind, f, fields.get("key"), fields.get("value"))
    if 2 * moments < timed:
        warn(f"{name}: most events share their `time` with another, and so count as concurrent: that hides anomalies")


def operations(history: Iterable[HistoryLine], functions: tuple[str, ...]) -> Iterator[Operation]:
    """In the order of their completion, and then those that have none. `functions` are those of the model."""
    invoked: dict[float, tuple[HistoryLine, int]] = {}  # by process, with its rank
    crashed: set[float] = set()
    rank, last_time = 0, None
    for event in history:
        if event.time is None or event.time != last_time:  # equal times are concurrent
            rank += 1
        last_time = event.time
        if event.type == "invoke":
            _require_sound_invocation(event, functions, is_busy=event.process in invoked, crashed=crashed)
            invoked[event.process] = event, rank
            continue
        if event.process not in invoked:
            raise MalformedHistory(f"{event.where}: process {event.process} completes what it did not invoke")
        start, began = invoked.pop(event.process)
        _require_same_operation(start, event)
        if event.type == "info":
            crashed.add(event.process)
            yield Operation(
                start.process, start.f, start.key, start.value, "info", began, NEVER, start.time, event.time
            )
        else:
            value = event.value if start.f == "read" else start.value
            outcome: Outcome = "ok" if event.type == "ok" else "fail"
            yield Operation(start.process, start.f, start.key, value, outcome, began, rank, start.time, event.time)
    for start, began in invoked.values():
        yield Operation(start.process, start.f, start.key, start.value, "info", began, NEVER, start.time, None)


def identity(value: object) -> Hashable:
    """Equal for values that are equal as JSON: 1 is 1.0, but it is neither true nor "1"."""
    if value is None or type(value) is int or isinstance(value, str | float):
        return value
    if isinstance(value, bool):
        return ("boolean", value)
    if isinstance(value, dict):
        return ("mapping", frozenset((key, identity(item)) for key, item in value.items()))
    if isinstance(value, list | tuple):
        return ("list", *map(identity, value))
    return value


def describe(operation: Operation) -> str:
    """Such as "process 3's read of 5"."""
    if operation.f == "cas":
        old, new = operation.value
        return f"process {operation.process}'s compare-and-set from {brief(old)} to {brief(new)}"
    return f"process {operation.process}'s {operation.f} of {brief(operation.value)}"


def _hint(line: str) -> str:
    if "{:" in line:
        return "; convert Jepsen's EDN to one JSON object on each line"
    if line.startswith("[") or line == "{":
        return "; put each event on one line, with no list around them"
    if "\N{LEFT DOUBLE QUOTATION MARK}" in line or "\N{RIGHT DOUBLE QUOTATION MARK}" in line:
        return "; JSON needs straight quotes, and this has curly ones"
    return ""


def _refuse_constant(name: str) -> None:
    raise ValueError(name)


def _require_sound_invocation(
    event: HistoryLine, functions: tuple[str, ...], *, is_busy: bool, crashed: set[float]
) -> None:
    if is_busy:
        raise MalformedHistory(f"{event.where}: process {event.process} invokes while its last operation is open")
    if event.process in crashed:
        raise MalformedHistory(f"{event.where}: process {event.process} is used again after an `info`")
    if event.f not in functions:
        raise MalformedHistory(f"{event.where}: this model takes {', '.join(functions)}, and not {brief(event.f)}")
    if event.f == "read" and event.key is None and isinstance(event.value, list) and event.value[1:] == [None]:
        raise MalformedHistory(f"{event.where}: this `value` looks like [key, value]: give the key as `key`")
    if event.f == "cas" and not (isinstance(event.value, list) and len(event.value) == 2):
        raise MalformedHistory(f"{event.where}: the `value` of a cas is [old, new], not {brief(event.value)}")


def _require_same_operation(start: HistoryLine, end: HistoryLine) -> None:
    """A completion may leave out the key and the value that its invocation has."""
    has_other_key = end.key is not None and end.key != start.key
    has_other_value = end.type == "ok" and start.f != "read" and end.value is not None and end.value != start.value
    if end.f != start.f or has_other_key or has_other_value:
        raise MalformedHistory(
            f"{end.where}: this does not complete what its process invoked at {start.where}: "
            "`f`, `key` and a change's `value` must be the same"
        )
