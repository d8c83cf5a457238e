"""The tables of what steps measured: loads, searches, faults, audits, and what the services used."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from runner.expr.values import is_number
from runner.judging.load import capacity
from runner.judging.rows import Measure, Row, absence
from runner.report.tables.cells import Namer
from runner.report.tables.steps import (
    LoadRecord,
    Result,
    dig,
    finished_loads,
    finished_loads_of,
    is_effect_of,
    loads_by_row,
    steps_by_row,
    stored_rows,
)
from runner.report.tables.table import (
    MACHINES_CSV,
    Entry,
    Line,
    Table,
    axis_columns,
    brief,
    covered,
    heading,
    summarised,
    table,
)
from runner.report.units import duration, plain, share, shown
from runner.results.folder import RunFolder
from runner.results.load import FaultRow, MachineRow, Trial
from runner.results.records import Cell, Fault, Results, UsageRecord

MAX_WARNINGS = 30
PERCENTILES = {"p50": "p50", "p90": "p90", "p99": "p99", "p99.9": "p999", "Max": "max"}
_AUDITED = ("acked", "lost", "duplicated", "reordered", "unacked_present")

Columns = dict[str, Entry | str]
R = TypeVar("R", bound=Result)


def _part(whole: Measure[R], *keys: str, unit: str = "") -> Entry:
    """One figure of a step's result, over the repetitions. The first key gives the unit, unless `unit` does."""
    found = {n: value for n, result in whole.by_repetition.items() if (value := dig(result, *keys)) is not None}
    missing = len(whole.by_repetition) - len(found)
    return summarised(Measure(found, {"no data": missing} if missing else {}), unit or keys[0])


def _named(name: str, whole: Measure[R]) -> Entry:
    return Entry(name, f"({covered(whole)})" if whole.absent and whole.by_repetition else "")


def _total(whole: Measure[R], key: str) -> int:
    return sum(result.get(key) or 0 for result in whole.by_repetition.values())


def _errors(errors: int, ops: int) -> Entry:
    return Entry(f"{errors:,}", f"({share(errors, ops)})", "warn" if errors else "", number=True)


def _repeated(rows: Sequence[Row]) -> bool:
    return any(row.repetitions > 1 for row in rows)


def load_table(rows: Sequence[Row]) -> Table:
    def lines() -> Iterator[Line]:
        for row, name, whole in loads_by_row(rows):
            line = axis_columns(row.matrix) | {"Load": _named(name, whole)}
            if not whole.by_repetition:
                yield line | {"Operations": Entry(absence(whole.absent), tone="bad")}
            elif any("ops" in result for result in whole.by_repetition.values()):
                ops = _total(whole, "ops")
                line |= {"Operations": Entry(f"{ops:,}", number=True), "Errors": _errors(_total(whole, "errors"), ops)}
                line["Successes"] = _part(whole, "ops_per_s")
                line |= {title: _part(whole, "latency_ms", key) for title, key in PERCENTILES.items()}
                if any(dig(result, "lag_ms", "p99") is not None for result in whole.by_repetition.values()):
                    line["Lag p99"] = _part(whole, "lag_ms", "p99")
                yield line

    caption = "Latency includes failed operations."
    if _repeated(rows):
        caption += " Operations and errors are totals; the rest is the median (min-max) over the repetitions."
    return table("Loads", lines(), caption=caption)


def error_table(rows: Sequence[Row]) -> Table:
    def lines() -> Iterator[Line]:
        for row, name, whole in loads_by_row(rows):
            kinds: Counter[str] = Counter()
            examples: dict[str, str] = {}
            for result in whole.by_repetition.values():
                kinds.update(result.get("error_kinds") or {})
                examples |= result.get("error_examples") or {}
            for kind, count in (+kinds).most_common():
                line: Columns = axis_columns(row.matrix) | {
                    "Load": name,
                    "Kind": kind,
                    "Errors": _errors(count, _total(whole, "ops")),
                }
                yield line | {"Example": brief(examples.get(kind, ""))}

    return table("Errors", lines())


def machine_table(results: Results, name: Namer, run: RunFolder) -> Table:
    """The total is the load's own result, from merged histograms."""

    def lines() -> Iterator[Line]:
        for cell, load, result in finished_loads(results):
            if result.get("machines"):
                where: Columns = {"Cell": name(cell), "Load": load}
                yield where | {"Machine": "Total", "Host": ""} | _figures(result)
                for machine in stored_rows(result["machines"], run):
                    yield where | _machine(machine)

    return table("Machines", lines(), rest=MACHINES_CSV)


def _machine(machine: MachineRow) -> Columns:
    busy = Entry(share(machine["cpu_share"], 1), "(saturated)" if machine["saturated"] else "", number=True)
    line: Columns = {"Machine": str(machine["name"]), "Host": str(machine.get("host") or ""), **_figures(machine)}
    line["CPU"] = busy
    offset, doubt = machine.get("clock_offset_ms"), machine.get("clock_uncertainty_ms")
    if offset is not None and doubt is not None:
        sign = "+" if offset >= 0 else ""
        line["Clock offset"] = Entry(f"{sign}{plain(offset, 3)} ± {plain(doubt, 2)} ms", number=True)
    return line


def _figures(part: LoadRecord | MachineRow | Trial) -> Columns:
    whole = Measure({1: part}, {})
    counts = {"Operations": _part(whole, "ops"), "Errors": _errors(part["errors"], part["ops"])}
    latency = {title: _part(whole, "latency_ms", PERCENTILES[title]) for title in ("p50", "p99", "Max")}
    return {**counts, "Successes": _part(whole, "ops_per_s"), **latency}


def trial_table(results: Results, name: Namer, run: RunFolder) -> Table:
    def lines() -> Iterator[Line]:
        for cell, load, result in finished_loads(results):
            for trial in stored_rows(result.get("trials"), run):
                held = Entry("yes", tone="good") if trial["held"] else Entry("no", f"({trial['reason']})", "warn")
                offered = Entry(shown(trial["rate"], "ops_per_s"), number=True)
                yield {"Cell": name(cell), "Load": load, "Offered": offered, **_figures(trial), "Held": held}

    return table("Trials", lines(), caption="In the order in which they ran.")


def search_table(rows: Sequence[Row]) -> Table:
    def lines() -> Iterator[Line]:
        for row, name, whole in loads_by_row(rows):
            if any("trials" in result for result in whole.by_repetition.values()):
                yield axis_columns(row.matrix) | {
                    "Load": _named(name, whole),
                    "Highest rate that held": _part(_with_bounds(whole), "max_rate", unit="ops_per_s"),
                    "Limited by": _part(whole, "limited_by"),
                }

    return table("Capacity", lines())


def _with_bounds(searches: Measure[LoadRecord]) -> Measure[LoadRecord]:
    """JSON does not say that a number is only a bound, so each `max_rate` gets that mark back."""
    found = dict(searches.by_repetition)
    for repetition, result in searches.by_repetition.items():
        if is_number(rate := result.get("max_rate")):
            found[repetition] = {**result, "max_rate": capacity(rate, result.get("limited_by"))}
    return Measure(found, searches.absent)


def audit_table(rows: Sequence[Row]) -> Table:
    def lines() -> Iterator[Line]:
        for row, name, whole in steps_by_row(rows, "audit"):
            line = axis_columns(row.matrix) | {"Audit": _named(name, whole)}
            if not whole.by_repetition:
                yield line | {"Acked": Entry(absence(whole.absent), tone="bad")}
                continue
            for key in _AUDITED:
                total = _total(whole, key)
                tone = "bad" if total and key in ("lost", "duplicated", "reordered") else ""
                line[heading(key).replace("_", ", ")] = Entry(f"{total:,}", tone=tone, number=True)
            yield line

    return table("Audits", lines(), caption="Records, in total over the repetitions." if _repeated(rows) else "")


def fault_table(results: Results, name: Namer, run: RunFolder) -> Table:
    """A row for each fault, however many targets it had; one for each load, if it met several."""

    def lines() -> Iterator[Line]:
        for cell in results.phases():
            effects = {load: list(stored_rows(result.get("faults"), run)) for load, result in finished_loads_of(cell)}
            for fault in cell.faults:
                at = Entry(duration(fault.at_s), number=True)
                line: Line = {"Cell": name(cell), "At": at, "Event": fault.kind, "Target": brief(fault.target)}
                met = [(load, own) for load, rows in effects.items() if (own := _effect_of(fault, rows))]
                if not met:
                    yield line
                in_window = [(load, effect) for load, effect in met if effect.get("in_window")]
                for load, effect in in_window or met[:1]:  # that no load was measuring is said once
                    yield {**line, **_effect(load, effect)}

    return table("Faults", lines(), caption="Times are on the cell's clock.")


def _effect_of(fault: Fault, effects: Sequence[FaultRow]) -> FaultRow | None:
    alike = (effect for effect in effects if is_effect_of(effect, fault))
    return min(alike, key=lambda effect: abs(effect["at_s"] - fault.at_s), default=None)


def _effect(load: str, effect: FaultRow) -> Line:
    if not effect.get("in_window"):
        return {"Load": load, "Outage": Entry("outside the measured window", tone="warn")}
    outage_s = effect.get("outage_s")
    outage = Entry("no data" if outage_s is None else duration(outage_s), number=True)
    if effect.get("recovered") is False:
        outage = Entry(outage.text, "and not over when the window ended", "bad", number=True)
    return {"Load": load, "Errors": Entry(shown(effect.get("errors") or 0), number=True), "Outage": outage}


def usage_table(rows: Sequence[Row]) -> Table:
    def lines() -> Iterator[Line]:
        for row in rows:
            for name in dict.fromkeys(name for cell in row.cells if cell.gives_numbers for name in cell.usage):
                whole = row.measure(_usage(name))
                used = {"CPU time": _part(whole, "cpu_s"), "Peak memory": _part(whole, "max_rss_bytes")}
                yield axis_columns(row.matrix) | {"Service": _named(name, whole)} | used

    return table("Services", lines(), caption="For each cell." if _repeated(rows) else "")


def _usage(name: str) -> Callable[[Cell], UsageRecord | None]:
    return lambda cell: cell.usage.get(name)


def warnings_of(results: Results, name: Namer) -> list[str]:
    """The run's warnings, and then each of the cells' once, with where it arose."""
    places: dict[str, list[str]] = {}
    for cell in results.phases():
        for text in dict.fromkeys(cell.warnings):
            places.setdefault(text, []).append(name(cell))
    found = list(results.warnings)
    for text, cells in places.items():
        where = f"{cells[0]}, and {len(cells) - 1:,} more" if len(cells) > 1 else cells[0]
        found.append(f"{text} ({where})" if cells[0] else text)
    if more := len(found[MAX_WARNINGS:]):
        return [*found[:MAX_WARNINGS], f"results.json has {more:,} more warnings."]
    return found
