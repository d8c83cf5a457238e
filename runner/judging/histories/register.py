"""The `register` model: each key holds one value, which is read, written, and compared and set."""

from collections import Counter, deque
from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from runner.expr.values import brief
from runner.judging.histories import zones
from runner.judging.histories.anomaly import UNKNOWN, Anomaly
from runner.judging.histories.operations import MalformedHistory, Operation, identity
from runner.judging.histories.search import MAX_STATES, Search, TooManyStates

FUNCTIONS = ("read", "write", "cas")
_KINDS: dict[type, str] = {int: "numbers", float: "numbers", str: "text"}

Checking = Generator[None, None, Anomaly | None]


@dataclass
class RegisterFindings:
    """`unknown` counts the `info` operations. `why_no_data` says what kept the history from being shown valid."""

    ops: int = 0
    unknown: int = 0
    ok_by_f: Counter[str] = field(default_factory=Counter)
    anomalies: list[Anomaly] = field(default_factory=list)  # at most one for each key
    why_no_data: str | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def valid(self) -> bool | None:
        if self.anomalies:
            return False
        return None if self.why_no_data else True


def check_registers(history: Iterable[Operation], initial: Hashable, has_time: Callable[[], bool]) -> RegisterFindings:
    """`initial` is the `identity` of each key's first value, or UNKNOWN. Raises MalformedHistory."""
    findings, by_key = RegisterFindings(), dict[Hashable, list[Operation]]()
    for operation in history:
        findings.ops += 1
        findings.unknown += operation.outcome == "info"
        if operation.outcome == "ok":
            findings.ok_by_f[operation.f] += 1
        if operation.outcome == "ok" or (operation.outcome == "info" and operation.f != "read"):
            by_key.setdefault(identity(operation.key), []).append(operation)
        if findings.ops % 1024 == 0 and not has_time():
            findings.why_no_data = "the time ran out while the history was read"
            return findings
    _require_like_values([each for operations in by_key.values() for each in operations], initial)
    for key in (key for key in by_key if type(key) is int and str(key) in by_key):
        findings.warnings = [f"the keys {key} and '{key}' count as two registers: if they are one, spell them alike"]
    if not any(_reads_a_write(operations) for operations in by_key.values()):
        findings.why_no_data = "no read returned a written value, so the history shows nothing"
    _take_turns(deque((each[0].key, _check(each, initial)) for each in by_key.values()), findings, has_time)
    findings.anomalies.sort(key=lambda anomaly: anomaly.operations[0].began)
    return findings


def _take_turns(keys: deque[tuple[object, Checking]], findings: RegisterFindings, has_time: Callable[[], bool]) -> None:
    """So that a key which is too hard does not hide another's anomaly."""
    while keys and has_time():
        key, checking = keys.popleft()
        try:
            next(checking)
            keys.append((key, checking))
        except StopIteration as end:
            findings.anomalies += [end.value] if end.value else []
        except (TooManyStates, MemoryError):
            findings.why_no_data = f"the check ran out of memory ({MAX_STATES:,} states at most) {_at(key)}"
    if keys:
        findings.why_no_data = f"the check ran out of time {_at(keys[0][0])}"


def _at(key: object) -> str:
    return f"at the key {brief(key)}: use more keys or fewer workers, or write each value once and use no cas"


def _check(operations: Sequence[Operation], initial: Hashable) -> Checking:
    if zones.applies(operations, initial):
        if initial != UNKNOWN:
            return zones.find_anomaly(operations, initial)
        guess, later = _first_value(operations), _without_early_reads(operations)
        if not zones.find_anomaly(operations, guess):
            return None
        if anomaly := zones.find_anomaly(later, initial):
            return anomaly
    return (yield from Search(operations, initial).run())


def _first_value(operations: Sequence[Operation]) -> Hashable:
    """A value that was read and never written can only be the initial one."""
    written = {identity(each.value) for each in operations if each.f == "write"}
    return next((value for each in operations if (value := identity(each.value)) not in written), UNKNOWN)


def _without_early_reads(operations: Sequence[Operation]) -> list[Operation]:
    """Without the reads that may have seen the initial value."""
    first_write = min((each.ended for each in operations if each.f == "write"), default=float("inf"))
    return [each for each in operations if each.f == "write" or each.began > first_write]


def _written(operation: Operation) -> object:
    return operation.value[1] if operation.f == "cas" else operation.value


def _reads_a_write(operations: Sequence[Operation]) -> bool:
    written = {identity(_written(each)) for each in operations if each.f != "read"}
    return any(each.f == "read" and identity(each.value) in written for each in operations)


def _require_like_values(operations: Sequence[Operation], initial: Hashable) -> None:
    """A store that gives back "5" for 5 is not at fault: the scenario has to convert it."""
    types = {type(_written(each)) for each in operations if each.f != "read"} - {type(None)}
    kinds = {_KINDS.get(each, "other") for each in types}
    for read in (each for each in operations if each.f == "read"):
        kind = _KINDS.get(type(read.value))
        if kind and kind not in kinds and kinds in ({"numbers"}, {"text"}) and read.value != initial:
            raise MalformedHistory(
                f"a read returned {brief(read.value)}, but only {kinds.pop()} had been written: "
                "convert the values, as with `| int` or `| string`"
            )
