"""The names that a stored cell had at its end."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path

from runner.engine.rejudging.attempts import Attempt
from runner.engine.rejudging.stored_values import NOT_STORED, mapping, profiled, readable, step_result
from runner.expr import number
from runner.results.evidence import StoredValue, decode
from runner.results.records import Cell, Results

_NEVER_STORED = ("env", "services")
_WITH_LETS = ("call", "for_each")

Lazy = Callable[[], object]


class FinalNames:
    """`is_complete` says that a name which is not here was not there either. An older run kept no `let`."""

    def __init__(self, results: Results, cell: Cell, attempts: list[Attempt], folder: Path) -> None:
        """`attempts` are the cell's setup and the cell."""
        self.is_complete = all(attempt.of_kind("names") for attempt in attempts)
        self._lazy: dict[str, Lazy] = {name: lambda: NOT_STORED for name in _NEVER_STORED}
        origin = results.judged[0]["run"] if results.judged else results.id
        self._lazy |= {
            "params": lambda: mapping({name: _param(value) for name, value in results.params.items()}),
            "thresholds": lambda: readable({name: each["value"] for name, each in results.thresholds.items()}),
            "matrix": lambda: readable(dict(cell.matrix)),
            "values": lambda: mapping({name: _value(cell, name) for name in cell.values}),
            "cell": lambda: mapping({"repetition": cell.repetition, "id": NOT_STORED, "dir": NOT_STORED}),
            "run": lambda: mapping({"id": origin, "seed": results.seed, "dir": NOT_STORED, "python": NOT_STORED}),
        }
        for attempt in attempts:
            self._lazy.update(_defined_in(attempt, folder))

    @property
    def known(self) -> Collection[str]:
        return self._lazy.keys()

    def scope(self, names: Collection[str]) -> dict[str, object]:
        """Only these are read from their files."""
        return {name: self._lazy[name]() if name in self._lazy else NOT_STORED for name in names}


def _value(cell: Cell, name: str) -> object:
    return profiled(readable(cell.recorded(name)), name in cell.profiled_values)


def _param(value: object) -> object:
    """results.json has a number such as 1.10 as text, so of an older run neither is known to be right."""
    is_ambiguous = isinstance(value, str) and isinstance(found := number(value), float) and repr(float(found)) != value
    return NOT_STORED if is_ambiguous else readable(value)


def _defined_in(attempt: Attempt, folder: Path) -> Iterator[tuple[str, Lazy]]:
    events = {entry.event["name"]: entry.event for entry in attempt.of_kind("step") if "result" in entry.event}
    steps = {name: event["result"] for name, event in events.items()}
    ids = {name: name for name in steps if name.isidentifier()}
    readings: dict[str, list[StoredValue]] = {}
    for entry in attempt.of_kind("names"):
        ids |= {name: step for name, step in entry.event["joined"].items() if step in steps}
        for reading in entry.event["readings"]:
            readings.setdefault(reading["path"][0], []).append(reading)
    for name, step in ids.items():
        yield name, partial(step_result, step, steps, folder, has_lets=events[step]["verb"] in _WITH_LETS)
    for name, parts in readings.items():
        yield name, partial(_from_readings, parts)


def _decoded(reading: StoredValue) -> object:
    return NOT_STORED if "withheld" in reading else profiled(decode(reading["value"]), reading.get("profiled", False))


def _from_readings(readings: list[StoredValue]) -> object:
    """One for the whole name, or one for each of its keys."""
    values = {tuple(each["path"]): _decoded(each) for each in readings}
    (first, value), *_ = values.items()
    return value if len(first) == 1 else mapping({str(path[1]): value for path, value in values.items()})
