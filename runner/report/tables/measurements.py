"""The tables of what steps measured beside loads.py: machines, searches, faults, and what the services used."""

from collections.abc import Callable, Iterator, Sequence

from runner.expr.values import is_number
from runner.judging.load import capacity
from runner.judging.rows import Measure, Row
from runner.report.tables.cells import Namer
from runner.report.tables.figures import Columns, counts, figure, is_repeated, latencies, named, step_name
from runner.report.tables.steps import (
    LoadRecord,
    finished_loads,
    finished_loads_of,
    is_effect_of,
    loads_by_row,
    stored_rows,
)
from runner.report.tables.table import (
    MACHINES_CSV,
    Entry,
    Line,
    Table,
    axis_columns,
    brief,
    profiled,
    table,
)
from runner.report.units import duration, plain, share, shown
from runner.results.folder import RunFolder
from runner.results.load import FaultRow, MachineRow, Trial
from runner.results.records import Cell, Fault, Results, UsageRecord

MAX_WARNINGS = 30


def machine_table(results: Results, name: Namer, run: RunFolder) -> Table:
    """The total is the load's own result, from merged histograms."""

    def lines() -> Iterator[Line]:
        for cell, load, result in finished_loads(results):
            if result.get("machines"):
                where: Columns = {"Cell": name(cell), "Load": step_name(load, result)}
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
    return counts(whole) | {"Successes": figure(whole, "ops_per_s")} | latencies(whole)


def trial_table(results: Results, name: Namer, run: RunFolder) -> Table:
    def lines() -> Iterator[Line]:
        for cell, load, result in finished_loads(results):
            for trial in stored_rows(result.get("trials"), run):
                held = Entry("yes", tone="good") if trial["held"] else Entry("no", f"({trial['reason']})", "warn")
                offered = Entry(shown(trial["rate"], "ops_per_s"), number=True)
                where: Columns = {"Cell": name(cell), "Load": step_name(load, result)}
                yield {**where, "Offered": offered, **_figures(trial), "Held": held}

    return table("Trials", lines(), caption="In the order in which they ran.")


def search_table(rows: Sequence[Row]) -> Table:
    def lines() -> Iterator[Line]:
        for row, name, whole in loads_by_row(rows):
            if any("trials" in result for result in whole.by_repetition.values()):
                yield axis_columns(row.matrix) | {
                    "Load": named(name, whole),
                    "Highest rate that held": figure(_with_bounds(whole), "max_rate", unit="ops_per_s"),
                    "Limited by": figure(whole, "limited_by"),
                }

    return table("Capacity", lines())


def _with_bounds(searches: Measure[LoadRecord]) -> Measure[LoadRecord]:
    """JSON does not say that a number is only a bound, so each `max_rate` gets that mark back."""
    found = dict(searches.by_repetition)
    for repetition, result in searches.by_repetition.items():
        if is_number(rate := result.get("max_rate")):
            found[repetition] = {**result, "max_rate": capacity(rate, result.get("limited_by"))}
    return Measure(found, searches.absent)


def fault_table(results: Results, name: Namer, run: RunFolder) -> Table:
    """A row for each fault, however many targets it had. If it met several loads, the others follow below it."""

    def lines() -> Iterator[Line]:
        for cell in results.phases():
            effects = {load: list(stored_rows(result.get("faults"), run)) for load, result in finished_loads_of(cell)}
            for fault in cell.faults:
                doubt = f"± {duration(fault.uncertainty_s)}" if fault.uncertainty_s else ""
                at = Entry(duration(fault.at_s), doubt, number=True)
                line: Line = {"Cell": name(cell), "At": at, "Event": fault.kind, "Target": brief(fault.target)}
                met = [(load, own) for load, rows in effects.items() if (own := _effect_of(fault, rows))]
                if not met:
                    yield line
                in_window = [(load, effect) for load, effect in met if effect.get("in_window")]
                for load, effect in in_window or met[:1]:  # that no load was measuring is said once
                    yield {**line, **_effect(step_name(load, cell.steps[load]), effect)}
                    line = {}

    return table("Faults", lines(), caption="Times are on the cell's clock.")


def _effect_of(fault: Fault, effects: Sequence[FaultRow]) -> FaultRow | None:
    alike = (effect for effect in effects if is_effect_of(effect, fault))
    return min(alike, key=lambda effect: abs(effect["at_s"] - fault.at_s), default=None)


def _effect(load: Entry, effect: FaultRow) -> Line:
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
                used = {"CPU time": figure(whole, "cpu_s"), "Peak memory": figure(whole, "max_rss_bytes")}
                is_sampled = any(name in each.targets for cell in row.cells for each in cell.profiles)
                yield axis_columns(row.matrix) | {"Service": profiled(named(name, whole), is_sampled)} | used

    return table("Services", lines(), caption="For each cell." if is_repeated(rows) else "")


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
