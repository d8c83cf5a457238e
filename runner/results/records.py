"""The records of results.json. Their field names are a public contract: add, but never rename.

The sentence beside a field's type is its description in the published schema.
"""

import math
from dataclasses import dataclass, field
from typing import Annotated, Literal, NotRequired, TypedDict

from runner.expr.bounds import Bound, Side
from runner.results.comparisons import ComparisonRecord, Labels, Sign
from runner.results.judged import Judgment
from runner.results.settings import PlannedRow, ReportSettings, Threshold

FORMAT = 1
SETUP, TEARDOWN = "setup", "teardown"

Verdict = Literal["pass", "fail", "no_data", "skipped", "known_gap", "gap_closed"]
StepStatus = Literal["ok", "error", "dnf", "skipped"]
CellStatus = Literal["interrupted", "invalid", "error", "dnf", "failed", "passed"]
RunStatus = Literal["passed", "failed", "setup_failed", "interrupted", "running"]
RunCause = Literal[
    "setup", "cell", "teardown", "check", "earlier", "incomplete", "signal", "builds", "journal", "reports", "runner"
]

# A cell takes the first of these that applies.
CELL_STATUSES: tuple[CellStatus, ...] = ("interrupted", "invalid", "error", "dnf", "failed", "passed")
FAILING_VERDICTS: tuple[Verdict, ...] = ("fail", "no_data", "gap_closed")


class StepRecord(TypedDict):
    """A step's result, with the keys of its verb. A long list or a large value is `{file, …}`, in the run folder."""

    status: Annotated[StepStatus, "How it ended."]
    started_s: Annotated[NotRequired[float | None], "On the cell's clock."]
    ended_s: Annotated[NotRequired[float | None], "On the cell's clock."]
    elapsed_s: Annotated[NotRequired[float | None], "How long it took."]
    profiled: Annotated[NotRequired[object], "True if a profiler was at work while it ran."]


class UsageRecord(TypedDict):
    """What one instance of a service used in a cell."""

    cpu_s: Annotated[float, "Its CPU time."]
    max_rss_bytes: Annotated[int, "Its peak memory."]


@dataclass
class Check:
    """One `assert` or `gate`."""

    name: Annotated[str, "Its name, or else its expression."]
    that: Annotated[str, "Its expression."]
    verdict: Annotated[Verdict, "`fail`, `no_data` and `gap_closed` fail the run."]
    observed: Annotated[dict[str, object], "The values that it read."] = field(default_factory=dict)
    reason: Annotated[str | None, "Why it had no data, or was skipped."] = None
    known_gap: Annotated[str | None, "Why it is expected to be false."] = None
    gate: Annotated[bool, "Whether it is a gate."] = False
    where: Annotated[str | None, "Its file and line."] = None
    profiled: Annotated[bool, "Whether it read a step that ran under a profiler."] = False

    @property
    def failed(self) -> bool:
        return self.verdict in FAILING_VERDICTS


@dataclass
class Fault:
    """A fault or its repair."""

    kind: Annotated[str, "Such as kill, pause, restart, shape or cut."]
    target: Annotated[str, "The instance."]
    at_s: Annotated[float, "On the cell's clock."]
    repair: Annotated[bool, "Whether it undoes an earlier one."] = False
    targets: Annotated[list[str], "Each instance that the step hit. `target` is their names in one text."] = field(
        default_factory=list
    )
    uncertainty_s: Annotated[float, "By how much `at_s` may be off either way, for a fault that an agent sent."] = 0.0

    def __post_init__(self) -> None:
        self.targets = self.targets or [self.target]


@dataclass
class Ran:
    """One step in a cell's history."""

    name: Annotated[str, "The key of its result in `steps`, if it has an id or is a measurement."]
    verb: Annotated[str, "Its verb."]
    description: Annotated[str, "What it did, in a line."]
    status: Annotated[str, "How it ended."]
    started_s: Annotated[float | None, "On the cell's clock."] = None
    ended_s: Annotated[float | None, "On the cell's clock."] = None


@dataclass
class Profile:
    """What a step's `profile` found."""

    step: Annotated[str, "The step's name."]
    targets: Annotated[list[str], "The instances that were sampled. With none, it was the step's own command."]
    profiler: Annotated[str, "`perf` or `py-spy`."]
    samples: Annotated[int, "How many stacks were seen."] = 0
    file: Annotated[str | None, "The stacks as folded lines, in the run folder."] = None
    flame_graph: Annotated[str | None, "Their SVG, in the run folder."] = None
    problem: Annotated[str | None, "Why there are none."] = None


@dataclass
class Attachment:
    """A file that a step's `attach` named."""

    step: Annotated[str, "The step's name."]
    path: Annotated[str, "The file as the step named it."]
    file: Annotated[str | None, "Its copy, in the run folder."] = None
    bytes: Annotated[int | None, "The copy's size."] = None
    problem: Annotated[str | None, "Why there is no copy."] = None


@dataclass
class Cell:
    """One matrix combination and repetition."""

    key: Annotated[str, "Its folder under cells/."]
    matrix: Annotated[Labels, "By axis: the value, or a mapping's `name`."] = field(default_factory=dict)
    repetition: Annotated[int, "From 1."] = 1
    status: Annotated[CellStatus, "The first of these that applies."] = "interrupted"
    reason: Annotated[str | None, "The first thing that went wrong."] = "the runner stopped before the cell ended"
    values: Annotated[
        dict[str, object], "What `record` gave. Use them only if the status is passed, failed or dnf."
    ] = field(default_factory=dict)
    steps: Annotated[
        dict[str, StepRecord], "Results by id. Within a routine or a loop the name has its prefix, as in `loop.2.put`."
    ] = field(default_factory=dict)
    checks: Annotated[list[Check], "Its checks."] = field(default_factory=list)
    dnf_values: Annotated[list[str], "The values that were read from a DNF step, and enter no median."] = field(
        default_factory=list
    )
    bounds: Annotated[
        dict[str, Side], "The values that are only a bound, each with the side on which the true value lies."
    ] = field(default_factory=dict)
    infinite: Annotated[
        dict[str, Sign], "The values that were infinite, each with its sign. `values` has null for them."
    ] = field(default_factory=dict)
    dnf_allowed: Annotated[bool, "Whether `allow_dnf` excuses it."] = False
    setup_failed: Annotated[bool, "Whether it stopped at a first start or a first connection."] = False
    faults: Annotated[list[Fault], "What was done to the system."] = field(default_factory=list)
    history: Annotated[list[Ran], "Every step."] = field(default_factory=list)
    warnings: Annotated[list[str], "Its warnings."] = field(default_factory=list)
    later_errors: Annotated[list[str], "What else went wrong, beside `reason`."] = field(default_factory=list)
    first_failure: Annotated[str | None, "The first failed check, or load with errors, from before any signal."] = None
    log_tail: Annotated[str, "The end of the logs that bear on a failure."] = ""
    usage: Annotated[dict[str, UsageRecord], "By instance."] = field(default_factory=dict)
    tables: Annotated[dict[str, list[str]], "By name: the files of `table` steps' rows."] = field(default_factory=dict)
    elapsed_s: Annotated[float | None, "How long it took."] = None
    reason_is_check: Annotated[bool, "Whether `reason` only names one of `checks`."] = False
    aborted: Annotated[bool, "Whether a load's `abort` stopped it early. The row is then not compared."] = False
    profiles: Annotated[list[Profile], "One for each step with a `profile`."] = field(default_factory=list)
    profiled_values: Annotated[list[str], "The values that come from a step that ran under a profiler."] = field(
        default_factory=list
    )
    attachments: Annotated[list[Attachment], "The files that its steps attached."] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether the cell lets the run pass."""
        return self.status == "passed" or self.dnf_allowed

    @property
    def completed(self) -> bool:
        """Whether its steps ran to their end, whatever its checks found."""
        return self.status in ("passed", "failed")

    @property
    def gives_numbers(self) -> bool:
        """Whether its values and its steps' results may be used."""
        return self.status in ("passed", "failed", "dnf")

    @property
    def own_failure(self) -> str | None:
        """Why it did not pass, leaving aside that it was broken off."""
        if self.status == "interrupted":
            return self.first_failure
        return None if self.ok else self.reason

    def recorded(self, name: str) -> object:
        """A value as it was when it was recorded: infinite, or only a bound, if it was. None if there is none."""
        if name in self.infinite:
            return self.infinite[name] * math.inf
        value = self.values.get(name)
        if name in self.bounds and isinstance(value, int | float):
            return Bound(value, Side(self.bounds[name]))
        return value


def _no_settings() -> ReportSettings:
    return {}


@dataclass
class Results:
    """A run. Later versions add keys, and rename or remove none."""

    format: Annotated[int, "The run folder's format."] = FORMAT
    scenario: Annotated[str, "The scenario's name."] = ""
    layer: Annotated[str | None, "Its layer."] = None
    status: Annotated[RunStatus, "The verdict."] = "running"
    reason: Annotated[str | None, "Why it did not pass."] = None
    description: Annotated[str, "The scenario's description."] = ""
    tags: Annotated[list[str], "Its tags."] = field(default_factory=list)
    id: Annotated[str, "The run's id."] = ""
    started_at: Annotated[str, "When it began, in ISO 8601."] = ""
    elapsed_s: Annotated[float | None, "How long it took."] = None
    params: Annotated[dict[str, object], "The params' values, with secrets masked."] = field(default_factory=dict)
    thresholds: Annotated[dict[str, Threshold], "By name."] = field(default_factory=dict)
    conditions: Annotated[dict[str, object], "The machine, versions, builds and `report.conditions`."] = field(
        default_factory=dict
    )
    warnings: Annotated[list[str], "Warnings that belong to no cell."] = field(default_factory=list)
    checks: Annotated[list[Check], "The checks of setup, teardown and `report.assert`."] = field(default_factory=list)
    comparisons: Annotated[list[ComparisonRecord], "The results of `report.compare`."] = field(default_factory=list)
    planned: Annotated[list[PlannedRow], "Each row that was to run."] = field(default_factory=list)
    report: Annotated[ReportSettings, "The scenario's `report`, evaluated."] = field(default_factory=_no_settings)
    setup: Annotated[Cell | None, "The steps of `setup`."] = None
    cells: Annotated[list[Cell], "The cells, in the order in which they ran."] = field(default_factory=list)
    teardown: Annotated[Cell | None, "The steps of `teardown`."] = None
    earlier: Annotated[
        list[Cell], "The attempts that a resumed run did again: setup, a cell that was broken off, and teardown."
    ] = field(default_factory=list)
    cause: Annotated[RunCause | None, "What `reason` is about, if the run recorded that."] = None
    seed: Annotated[int | None, "`run.seed`, if the run recorded one."] = None
    seed_used: Annotated[bool, "Whether the scenario has `chaos`, `| random` or `run.seed`."] = False
    judged: Annotated[list[Judgment], "Each `runner judge` that led to this folder, from the first."] = field(
        default_factory=list
    )
    settled_after: Annotated[
        int | None, "The repetition after which the run stopped early, its comparisons settled. `planned` ends there."
    ] = None

    def phases(self) -> list[Cell]:
        """Setup, the cells and teardown, in the order in which they ran."""
        return [cell for cell in (self.setup, *self.cells, self.teardown) if cell]

    def all_checks(self) -> list[Check]:
        """The cells' checks, and then the run's, which include those of setup and teardown."""
        return [check for cell in self.cells for check in cell.checks] + self.checks


def place_condition(service: str) -> str:
    """The name of the condition that has a service's hosts, images and limits."""
    return f"Where {service} ran"


def service_placed(condition: str) -> str | None:
    """The service of which this is the `place_condition`."""
    service = condition.removeprefix("Where ").removesuffix(" ran")
    return service if condition == place_condition(service) else None
