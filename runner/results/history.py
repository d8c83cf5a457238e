"""The journal's events, folded into Results. A live run and `runner report` go through this same fold."""

from dataclasses import dataclass, field, fields
from typing import Any

from runner.results.records import SETUP, TEARDOWN, Cell, Check, Fault, Ran, Results

Event = dict[str, Any]


def _known(record: type, event: Event) -> dict[str, Any]:
    return {each.name: event[each.name] for each in fields(record) if each.name in event}


@dataclass
class History:
    """Beside the results: `identity`, which a resumed run must match, and the deferred steps not yet done."""

    results: Results = field(default_factory=Results)
    identity: dict[str, Any] = field(default_factory=dict)
    deferred: dict[str, Event] = field(default_factory=dict)
    finished: set[str] = field(default_factory=set)
    cells: dict[str, Cell] = field(default_factory=dict)

    def apply(self, event: Event) -> None:
        match event["event"]:
            case "run_started" | "planned" | "run_ended":
                vars(self.results).update(_known(Results, event))
                self.identity |= event.get("identity", {})
            case "resumed":
                self.results.status, self.results.reason, self.results.teardown = "running", None, None
                self.results.checks, self.results.comparisons = [], []
                self.results.warnings.append(event["note"])
            case "conditions":
                self.results.conditions |= event["conditions"]
            case "judged":
                self.results.checks += [Check(**_known(Check, check)) for check in event["checks"]]
                self.results.comparisons = event["comparisons"]
            case "deferred":
                self.deferred[event["id"]] = event
            case "defer_done":
                self.deferred.pop(event["id"], None)
            case "warning" if "cell" not in event:
                if event["text"] not in self.results.warnings:
                    self.results.warnings.append(event["text"])
            case "cell_started":
                self._start(Cell(event["cell"], event["matrix"], event["repetition"]))
            case _ if "cell" in event:
                self._apply_to(self.cells[event["cell"]], event)

    def _start(self, cell: Cell) -> None:
        earlier = self.cells.get(cell.key)
        self.cells[cell.key] = cell
        if cell.key in (SETUP, TEARDOWN):
            setattr(self.results, cell.key, cell)
            return
        if earlier:  # an unfinished attempt, which a resumed run repeats
            self.results.cells.remove(earlier)
        self.results.cells.append(cell)

    def _apply_to(self, cell: Cell, event: Event) -> None:
        match event["event"]:
            case "step":
                cell.history.append(Ran(**_known(Ran, event)))
                if "result" in event:
                    cell.steps[event["name"]] = event["result"]
            case "check":
                check = Check(**_known(Check, event))
                cell.checks.append(check)
                if cell.key in (SETUP, TEARDOWN):
                    self.results.checks.append(check)
            case "value":
                cell.values[event["name"]] = event["value"]
                cell.dnf_values = [name for name in cell.dnf_values if name != event["name"]]
                cell.dnf_values += [event["name"]] * event["dnf"]
            case "fault":
                cell.faults.append(Fault(**_known(Fault, event)))
            case "warning":
                cell.warnings.append(event["text"])
            case "table":
                cell.tables.setdefault(event["name"], []).append(event["file"])
            case "cell_ended":
                vars(cell).update(_known(Cell, event))
                if cell.status == "invalid":
                    cell.values, cell.dnf_values, cell.tables = {}, [], {}
                if cell.status != "interrupted":
                    self.finished.add(cell.key)
