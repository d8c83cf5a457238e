"""The table of what each load sent, and in what shape."""

from collections.abc import Iterator, Sequence
from typing import cast

from runner.judging.rows import Row
from runner.report.tables.figures import Columns
from runner.report.tables.steps import dig, stored_mapping
from runner.report.tables.table import Entry, Line, Table, axis_columns, brief, table
from runner.results.folder import RunFolder
from runner.results.load import Workload
from runner.results.records import Cell


def workload_table(rows: Sequence[Row], run: RunFolder) -> Table:
    """A load that was the same in all the rows that ran it stands once."""
    by_load: dict[str, list[tuple[Row, Workload]]] = {}
    repetitions_differ = False
    for row in rows:
        first: dict[str, Workload] = {}
        for load, workload in (each for cell in row.cells for each in _workloads(cell, run)):
            repetitions_differ |= first.setdefault(load, workload) != workload
        for load, workload in first.items():
            by_load.setdefault(load, []).append((row, workload))
    axes = {heading: "" for row in rows for heading in axis_columns(row.matrix)}

    def lines() -> Iterator[Line]:
        for load, found in by_load.items():
            is_shared = len(found) > 1 and all(workload == found[0][1] for _, workload in found)
            for row, workload in found[:1] if is_shared else found:
                where = {} if is_shared else axis_columns(row.matrix)
                yield {**axes, **where, "Load": load, "Name": "", **_whole(workload)}
                yield from _parts(workload)

    caption = "Of each row's first repetition: others differ, as when a service gets a new port."
    return table("What was sent", lines(), caption=caption if repetitions_differ else "")


def _workloads(cell: Cell, run: RunFolder) -> Iterator[tuple[str, Workload]]:
    """Without a `workload`, as in an older run, a load has the line that announced it."""
    for ran in cell.history:
        if ran.verb == "load" and ran.status != "skipped":
            if stored := stored_mapping(dig(cell.steps, ran.name, "workload"), run):
                yield ran.name, cast(Workload, stored)
            elif ran.description:
                yield ran.name, Workload(driver="", request=ran.description, shape="", parts=[], has_flow=False)


def _whole(workload: Workload) -> Columns:
    driver, request = workload["driver"], workload["request"]
    if workload["parts"]:
        return {"Request": driver, "Shape": workload["shape"]}
    speaks_for_itself = driver in ("http", "grpc")
    text = request if speaks_for_itself else f"{driver} {request}".strip()
    return {"Request": Entry(brief(text), code=True), "Shape": workload["shape"]}


def _parts(workload: Workload) -> Iterator[Line]:
    for part in workload["parts"]:
        name = "/".join(filter(None, [part["entry"], part["name"]]))
        request = "flow" if part["request"] == "flow" else Entry(brief(part["request"]), code=True)
        yield {"Name": name, "Request": request, "Shape": part["when"]}
