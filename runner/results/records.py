"""The records of results.json. Their field names are a public contract: add, but never rename."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from runner.expr.bounds import Bound, Side

FORMAT = 1
SETUP, TEARDOWN = "setup", "teardown"

Verdict = Literal["pass", "fail", "no_data", "skipped", "known_gap", "gap_closed"]
CellStatus = Literal["interrupted", "invalid", "error", "dnf", "failed", "passed"]
RunStatus = Literal["passed", "failed", "setup_failed", "interrupted", "running"]

# A cell takes the first of these that applies.
CELL_STATUSES: tuple[CellStatus, ...] = ("interrupted", "invalid", "error", "dnf", "failed", "passed")


@dataclass
class Check:
    name: str
    that: str
    verdict: Verdict
    observed: dict[str, Any] = field(default_factory=dict)
    reason: str | None = None  # why there was no data, or why it was skipped
    known_gap: str | None = None
    gate: bool = False
    where: str | None = None

    @property
    def failed(self) -> bool:
        return self.verdict in ("fail", "no_data", "gap_closed")


@dataclass
class Fault:
    """What one step did to the system under test, at a time on the cell's clock. `repair` undoes an earlier one.

    `targets` has each instance that it hit, and `target` is their names in one text.
    """

    kind: str
    target: str
    at_s: float
    repair: bool = False
    targets: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.targets = self.targets or [self.target]


@dataclass
class Ran:
    """One step in a cell's history. Its result is `Cell.steps[name]`, if it has an id or is a measurement."""

    name: str
    verb: str
    description: str
    status: str
    started_s: float | None = None
    ended_s: float | None = None


@dataclass
class Cell:
    """One matrix combination and repetition; `setup` and `teardown` are recorded in the same form.

    `values` may go into a median only when the status is passed, failed or dnf. `dnf_values` names those that
    were read from the DNF step, which never may. `matrix` has each value's label.
    """

    key: str
    matrix: dict[str, Any] = field(default_factory=dict)
    repetition: int = 1
    status: CellStatus = "interrupted"
    reason: str | None = "the runner stopped before the cell ended"
    values: dict[str, Any] = field(default_factory=dict)
    steps: dict[str, dict[str, Any]] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    dnf_values: list[str] = field(default_factory=list)
    bounds: dict[str, Side] = field(default_factory=dict)  # the values that are only a bound
    infinite: dict[str, int] = field(default_factory=dict)  # the sign of each value that JSON can only write as null
    dnf_allowed: bool = False
    setup_failed: bool = False  # it stopped at a service's first start or a load's first connection
    faults: list[Fault] = field(default_factory=list)
    history: list[Ran] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    later_errors: list[str] = field(default_factory=list)  # beside `reason`, which is the first
    first_failure: str | None = None  # a failed check, or a load's errors, from before any signal
    log_tail: str = ""
    usage: dict[str, dict[str, Any]] = field(default_factory=dict)  # by instance: cpu_s, max_rss_bytes
    tables: dict[str, list[str]] = field(default_factory=dict)  # by name: files of rows
    elapsed_s: float | None = None

    @property
    def ok(self) -> bool:
        """Whether the cell lets the run pass."""
        return self.status == "passed" or self.dnf_allowed

    @property
    def own_failure(self) -> str | None:
        """Why it did not pass, leaving aside that it was broken off."""
        if self.status == "interrupted":
            return self.first_failure
        return None if self.ok else self.reason

    def recorded(self, name: str) -> Any:
        """A value as it was when it was recorded: infinite, or only a bound, if it was. None if there is none."""
        if name in self.infinite:
            return self.infinite[name] * math.inf
        if name in self.bounds:
            return Bound(self.values[name], Side(self.bounds[name]))
        return self.values.get(name)


@dataclass
class Results:
    """A whole run. `checks` are those outside any cell: of setup, teardown and `report.assert`."""

    format: int = FORMAT
    scenario: str = ""
    layer: str | None = None
    status: RunStatus = "running"
    reason: str | None = None
    description: str = ""
    tags: list[str] = field(default_factory=list)
    id: str = ""
    started_at: str = ""
    elapsed_s: float | None = None
    params: dict[str, Any] = field(default_factory=dict)
    thresholds: dict[str, dict[str, Any]] = field(default_factory=dict)  # by name: value, basis, read
    conditions: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    comparisons: list[dict[str, Any]] = field(default_factory=list)
    planned: list[dict[str, Any]] = field(default_factory=list)  # a row each: matrix, repetitions
    report: dict[str, Any] = field(default_factory=dict)  # the scenario's `report`, evaluated
    setup: Cell | None = None
    cells: list[Cell] = field(default_factory=list)
    teardown: Cell | None = None
    earlier: list[Cell] = field(default_factory=list)  # the attempts that a resumed run did again
