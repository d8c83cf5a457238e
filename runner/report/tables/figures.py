"""The figures of a step's result as entries of a table, over a row's repetitions."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from runner.judging.rows import NO_VALUE, Measure, Row
from runner.report.tables.steps import Result, dig
from runner.report.tables.table import Entry, covered, profiled, summarised
from runner.report.units import share

PERCENTILES = {"p50": "p50", "p90": "p90", "p95": "p95", "p99": "p99", "p99.9": "p999", "Max": "max"}
FEW_PERCENTILES = ("p50", "p95", "p99", "Max")

Columns = dict[str, Entry | str]
R = TypeVar("R", bound=Result)


def measure_of(whole: Measure[R], *keys: str) -> Measure[object]:
    found = {n: value for n, result in whole.by_repetition.items() if (value := dig(result, *keys)) is not None}
    missing = len(whole.by_repetition) - len(found)
    return Measure(found, {NO_VALUE: missing} if missing else {})


def figure(whole: Measure[R], *keys: str, unit: str = "") -> Entry:
    """The first key gives the unit, unless `unit` does."""
    return summarised(measure_of(whole, *keys), unit or keys[0])


def named(name: str, whole: Measure[R]) -> Entry:
    entry = Entry(name, f"({covered(whole)})" if whole.absent and whole.by_repetition else "")
    return profiled(entry, any(map(is_profiled, whole.by_repetition.values())))


def is_profiled(result: Result) -> bool:
    return result.get("profiled") is True


def step_name(name: str, result: Result) -> Entry:
    return profiled(Entry(name), is_profiled(result))


def total(whole: Measure[R], key: str) -> int:
    return sum(result.get(key) or 0 for result in whole.by_repetition.values())


def errors_among(errors: int, ops: int) -> Entry:
    return Entry(f"{errors:,}", f"({share(errors, ops)})", "warn" if errors else "", number=True)


def counts(whole: Measure[R]) -> Columns:
    ops = total(whole, "ops")
    return {"Operations": Entry(f"{ops:,}", number=True), "Errors": errors_among(total(whole, "errors"), ops)}


def latencies(whole: Measure[R], titles: Iterable[str] = FEW_PERCENTILES) -> Columns:
    """A percentile that an older run did not store is empty, and so its column is left out."""
    stored = {key for result in whole.by_repetition.values() for key in result.get("latency_ms") or ()}
    keys = {title: PERCENTILES[title] for title in titles}
    return {title: figure(whole, "latency_ms", key) if key in stored else "" for title, key in keys.items()}


def is_repeated(rows: Sequence[Row]) -> bool:
    return any(row.repetitions > 1 for row in rows)


def over_repetitions(rows: Sequence[Row]) -> str:
    """For the caption of a table that has `counts`."""
    sentence = "Operations and errors are totals; the rest is the median (min-max) over the repetitions."
    return sentence if is_repeated(rows) else ""
