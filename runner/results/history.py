"""The journal's events, folded into Results. A live run and `runner report` go through this same fold."""

import json
from dataclasses import dataclass, field, fields, replace
from typing import Any, get_args

from runner.expr.bounds import Side
from runner.results.commits import BisectTask
from runner.results.evidence import Evidence
from runner.results.migration import guessed_bound, guessed_reason_is_check
from runner.results.records import (
    CELL_STATUSES,
    SETUP,
    TEARDOWN,
    Attachment,
    Cell,
    Check,
    Fault,
    Profile,
    Ran,
    Results,
    RunStatus,
    Verdict,
)
from runner.results.settings import cut_short

Event = dict[str, Any]

_ALLOWED_WORDS: dict[type, dict[str, tuple[str, ...]]] = {
    Results: {"status": get_args(RunStatus)},
    Cell: {"status": CELL_STATUSES},
    Check: {"verdict": get_args(Verdict)},
}


def _known(record: type, event: Event) -> dict[str, Any]:
    """The event's fields that the record has. A word that no report could show is damage."""
    for name, words in _ALLOWED_WORDS.get(record, {}).items():
        if name in event and event[name] not in words:
            raise ValueError(f"unknown {name}")
    return {each.name: event[each.name] for each in fields(record) if each.name in event}


def _record(cell: Cell, event: Event) -> None:
    """A later value of the same name replaces the earlier one, and all that was said of it."""
    name = event["name"]
    cell.values[name] = event["value"]
    cell.dnf_values = [other for other in cell.dnf_values if other != name]
    cell.profiled_values = [other for other in cell.profiled_values if other != name]
    if event.get("profiled"):
        cell.profiled_values.append(name)
    cell.bounds.pop(name, None)
    cell.infinite.pop(name, None)
    if event["dnf"]:
        cell.dnf_values.append(name)
    side = event["bound"] if "bound" in event else guessed_bound(event["value"], cell.steps)
    if side:
        cell.bounds[name] = Side(side)
    if event.get("infinite"):
        cell.infinite[name] = event["infinite"]


def _opened(event: Event) -> Event:
    """With all that `runner cleanup` reads of it, so that anything else is damage."""
    return {
        "root": str(event["root"]),
        "destination": {name: str(event["destination"][name]) for name in ("to", "config", "dir")},
        "engines": {name: dict(settings) for name, settings in event.get("engines", {}).items()},
        "machine": event.get("machine"),
    }


def where(opened: Event) -> str:
    return f"{opened['root']} on {opened['destination']['to'] or 'this machine'}"


def _moved(attempt: Cell, kept: str | None) -> Cell:
    """The attempt, with the links to its files as they are once those have been moved to `cells/<kept>`."""
    if not kept:
        return attempt
    linked = json.dumps([attempt.steps, attempt.tables, attempt.profiles, attempt.attachments], default=vars)
    linked = linked.replace(f'"cells/{attempt.key}/', f'"cells/{kept}/{attempt.key}/')
    steps, tables, profiles, attachments = json.loads(linked)
    profiles, attachments = [Profile(**each) for each in profiles], [Attachment(**each) for each in attachments]
    return replace(attempt, steps=steps, tables=tables, profiles=profiles, attachments=attachments)


@dataclass
class History:
    """Beside the results: `identity`, which a resumed run must match, and the deferred steps not yet done.

    The checks' evidence is kept only when it is asked for, since it can be far larger than all the rest.
    """

    results: Results = field(default_factory=Results)
    identity: dict[str, Any] = field(default_factory=dict)
    deferred: dict[str, Event] = field(default_factory=dict)
    finished: set[str] = field(default_factory=set)
    cells: dict[str, Cell] = field(default_factory=dict)
    with_evidence: bool = False
    bisect: BisectTask | None = None
    unbuilt: dict[str, str] = field(default_factory=dict)  # by sha: why a bisect could not build the commit
    unclean: dict[str, Event] = field(default_factory=dict)  # by its folder: each agent that may have left something
    _warned: dict[str, set[str]] = field(default_factory=dict)  # by the same: what was said of that
    _evidence: dict[int, tuple[Check, Evidence]] = field(default_factory=dict)  # holding a check keeps its id its own

    def evidence_for(self, check: Check) -> Evidence | None:
        """What one of these results' checks needs to be judged again, if the journal has it."""
        assert self.with_evidence
        found = self._evidence.get(id(check))
        return found[1] if found else None

    def _check(self, event: Event) -> Check:
        check = Check(**_known(Check, event))
        if self.with_evidence and event.get("evidence"):
            self._evidence[id(check)] = check, event["evidence"]
        return check

    def apply(self, event: Event) -> None:
        match event["event"]:
            case "run_started" | "planned" | "run_ended":
                vars(self.results).update(_known(Results, event))
                self.identity |= event.get("identity", {})
            case "settled":
                self.results.settled_after = event["repetitions"]
                self.results.planned = cut_short(self.results.planned, event["repetitions"])
            case "resumed":
                self._resume(event)
            case "inputs":
                self.identity["env"] = self.identity.get("env", {}) | event["identity"]
            case "conditions":
                self.results.conditions |= event["conditions"]
            case "judged":
                self.results.checks += map(self._check, event["checks"])
                self.results.comparisons = event["comparisons"]
            case "bisect":
                self.bisect = BisectTask(
                    commits=event["commits"], value=event["value"], better=event["better"], tolerance=event["tolerance"]
                )
            case "unbuilt":
                self.unbuilt[event["sha"]] = event["reason"]
            case "deferred":
                self.deferred[event["id"]] = event
            case "defer_done":
                self.deferred.pop(event["id"], None)
            case "host_opened":
                self.unclean[event["root"]] = _opened(event)
            case "host_cleaned":
                self.unclean.pop(event["root"], None)
                outdated = self._warned.pop(event["root"], set())
                self.results.warnings[:] = [text for text in self.results.warnings if text not in outdated]
            case "warning" if "cell" not in event:
                if "root" in event:
                    self._warned.setdefault(event["root"], set()).add(event["text"])
                if event["text"] not in self.results.warnings:
                    self.results.warnings.append(event["text"])
            case "cell_started":
                self._start(Cell(event["cell"], event["matrix"], event["repetition"]))
            case _ if "cell" in event:
                self._apply_to(self.cells[event["cell"]], event)

    def _resume(self, event: Event) -> None:
        """Set aside what will be done again. `kept` names the folder to which its files were moved."""
        results = self.results
        results.warnings.append(event["note"])
        if "seed" in event:
            results.seed, results.seed_used = event["seed"], event["seed_used"]
        for attempt in self.to_repeat():
            results.earlier.append(_moved(attempt, event.get("kept")))
            if attempt.own_failure:
                results.warnings.append(f"Before the run was resumed, {attempt.key} failed: {attempt.own_failure}")
        results.cells[:] = [cell for cell in results.cells if cell.key in self.finished]
        results.status, results.reason, results.cause = "running", None, None
        results.setup = results.teardown = None
        results.checks, results.comparisons = [], []

    def to_repeat(self) -> list[Cell]:
        """What a resumed run does again: setup, a cell that did not finish, and teardown."""
        unfinished = [cell for cell in self.results.cells if cell.key not in self.finished]
        return [cell for cell in (self.results.setup, *unfinished, self.results.teardown) if cell]

    def _start(self, cell: Cell) -> None:
        self.cells[cell.key] = cell
        if cell.key in (SETUP, TEARDOWN):
            setattr(self.results, cell.key, cell)
            return
        self.results.cells.append(cell)

    def _apply_to(self, cell: Cell, event: Event) -> None:
        match event["event"]:
            case "step":
                cell.history.append(Ran(**_known(Ran, event)))
                if "result" in event:
                    cell.steps[event["name"]] = event["result"]
            case "check":
                check = self._check(event)
                cell.checks.append(check)
                if cell.key in (SETUP, TEARDOWN):
                    self.results.checks.append(check)
            case "value":
                _record(cell, event)
            case "profile":
                cell.profiles.append(Profile(**_known(Profile, event)))
            case "attachment":
                cell.attachments.append(Attachment(**_known(Attachment, event)))
            case "fault":
                cell.faults.append(Fault(**_known(Fault, event)))
            case "warning":
                cell.warnings.append(event["text"])
            case "failure":
                cell.first_failure = cell.first_failure or event["reason"]
            case "table":
                cell.tables.setdefault(event["name"], []).append(event["file"])
            case "cell_ended":
                vars(cell).update(_known(Cell, event))
                if "reason_is_check" not in event:
                    cell.reason_is_check = guessed_reason_is_check(cell)
                if cell.status == "invalid":
                    cell.values, cell.dnf_values, cell.tables = {}, [], {}
                    cell.bounds, cell.infinite, cell.profiled_values = {}, {}, []
                if cell.status != "interrupted":
                    self.finished.add(cell.key)
