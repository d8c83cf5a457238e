"""The top of a report: how the run ended, what failed and what it read, and every check."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from runner.judging.rows import NOT_RUN, STATUS_WORDS, Row
from runner.judging.verdict import was_checked
from runner.report.tables.cells import Namer
from runner.report.tables.table import CELLS_CSV, MAX_ROWS, Entry, Line, Table, brief, table
from runner.report.units import counted, exact, nearly_exact, shown
from runner.results.records import Cell, Check, Results

MAX_FAILURES = 30
MAX_CASES = 3

RUN_WORDS = {
    "passed": "PASSED",
    "failed": "FAILED",
    "setup_failed": "SETUP FAILED",
    "interrupted": "INTERRUPTED",
    "running": "RUNNING",
}
# Worst first.
VERDICT_WORDS = {
    "fail": "FAIL",
    "no_data": "NO DATA",
    "gap_closed": "GAP CLOSED",
    "known_gap": "known gap",
    "skipped": "skipped",
    "pass": "pass",
}
_COUNTED_AS = {"fail": "failed", "no_data": "had no data", "gap_closed": "closed a known gap", "pass": "passed"}
_TONES = {"pass": "good", "known_gap": "warn", "skipped": "warn"}


class Judged(NamedTuple):
    """A check, with the name of its cell."""

    cell: str
    check: Check


@dataclass(frozen=True)
class Case:
    """One cell's part in a failure."""

    cell: str
    read: str = ""
    reason: str = ""

    @property
    def lead(self) -> str:
        """What stands before the values read."""
        return ": ".join(filter(None, [self.cell, self.reason]))


@dataclass
class ListedFailure:
    """A check or a reason, once, however many cells it struck. `more` counts those beyond `cases`."""

    word: str
    subject: str
    that: str = ""
    where: str = ""
    cases: list[Case] = field(default_factory=list)
    more: int = 0
    log_tail: str = ""

    @property
    def unnamed(self) -> bool:
        """Whether it is a check that goes by its expression."""
        return bool(self.that) and self.subject.startswith(self.that)

    def add(self, case: Case) -> None:
        if len(self.cases) < MAX_CASES:
            self.cases.append(case)
        else:
            self.more += 1


def title(results: Results) -> str:
    return f"[{results.layer}] {results.scenario}" if results.layer else results.scenario


def checks_of(results: Results, name: Namer) -> list[Judged]:
    """Those of setup and teardown stand in `results.checks` too, so they are taken from there alone."""
    of_cells = [Judged(name(cell), check) for cell in results.cells for check in cell.checks]
    return of_cells + [Judged("", check) for check in results.checks]


def read_by(check: Check) -> str:
    """A check that did not hold shows every digit, since the last may be the one by which it missed."""
    form = nearly_exact if check.verdict == "pass" else exact
    read = ", ".join(f"{name} = {form(value)}" for name, value in check.observed.items())
    return f"{read} (profiled)" if read and check.profiled else read


def why(check: Check) -> str:
    if check.verdict == "gap_closed":
        return f"it holds now, so remove its known_gap ({check.known_gap})"
    return check.reason or ""


def tally(results: Results, rows: Sequence[Row], checks: Sequence[Judged]) -> str:
    """A sentence or two that count the checks and the cells."""
    return " ".join(filter(None, [_check_tally(results, checks), _cell_tally(results, rows)]))


def _check_tally(results: Results, checks: Sequence[Judged]) -> str:
    verdicts = Counter[str](check.verdict for _, check in checks)
    counts = ", ".join(_counted_as(verdict, verdicts[verdict]) for verdict in VERDICT_WORDS if verdicts[verdict])
    if any(cell.gives_numbers for cell in results.cells) and not was_checked(results):
        return f"This run was measured, not checked: {counts}." if counts else "This run was measured, not checked."
    return f"Checks: {counts}." if counts else ""


def _counted_as(verdict: str, count: int) -> str:
    if verdict == "known_gap":
        return counted(count, "known gap")
    return f"{count:,} {_COUNTED_AS.get(verdict, verdict)}"


def _cell_tally(results: Results, rows: Sequence[Row]) -> str:
    if not results.cells:
        return "No cell has run, so there are no numbers."
    statuses: Counter[str] = Counter()
    for cell in results.cells:
        word = STATUS_WORDS[cell.status]
        statuses[f"{word} (allowed)" if cell.dnf_allowed else word] += 1
    if not_run := sum(row.repetitions - len(row.cells) for row in rows):
        statuses[NOT_RUN] = not_run
    if statuses.total() == 1 and results.cells[0].completed:
        return ""  # the run's verdict says it all
    passed_last = sorted(statuses, key=lambda word: word == "passed")
    return f"Cells: {', '.join(f'{statuses[word]:,} {word}' for word in passed_last)}."


def own_reason(cell: Cell) -> str | None:
    """Why the cell did not pass, unless that is one of its checks, which speak for themselves."""
    if cell.ok or cell.reason_is_check:
        return None
    return cell.reason or STATUS_WORDS[cell.status]


def reason_is_a_failure(results: Results) -> bool:
    """Whether the run's reason only repeats one of `failures`."""
    if results.cause == "setup":
        return results.setup is not None  # a requirement that is not met ends the run before its setup
    return results.cause in ("cell", "teardown", "check")


def troubles(cell: Cell) -> list[str]:
    """What went wrong in a cell beside its checks."""
    reason = own_reason(cell)
    return [reason, *cell.later_errors] if reason else cell.later_errors


def so_far(cell: Cell) -> str:
    """What was read from the step that did not finish."""
    return ", ".join(f"{name} = {shown(cell.recorded(name), name)}" for name in cell.dnf_values)


def failures(results: Results, name: Namer) -> list[ListedFailure]:
    """What ended cells, and then the checks. A log is shown once: with the first failure that its cell led."""
    found: dict[tuple[str, ...], ListedFailure] = {}
    logged: set[str] = set()

    def add(cell: Cell | None, case: Case, word: str, subject: str, that: str = "", where: str = "") -> None:
        failure = found.setdefault((word, subject, that), ListedFailure(word, subject, that, where))
        if cell and not failure.cases and cell.key not in logged:
            failure.log_tail = cell.log_tail
            logged.add(cell.key)
        failure.add(case)

    for cell in results.phases():
        if results.status == "running" and cell.status == "interrupted":
            continue  # still at work
        if reason := own_reason(cell):
            case = Case(name(cell), so_far(cell), "so far" if cell.dnf_values else "")
            add(cell, case, STATUS_WORDS[cell.status].upper(), reason)
        for error in cell.later_errors:
            add(cell, Case(name(cell)), "ERROR", error)
    owned = [(cell, check) for cell in results.cells for check in cell.checks]
    for owner, check in [*owned, *((None, check) for check in results.checks)]:
        if check.failed:
            word = "INVALID" if check.gate else VERDICT_WORDS[check.verdict]
            case = Case(name(owner) if owner else "", read_by(check), why(check))
            add(owner, case, word, check.name, check.that, check.where or "")
    return list(found.values())


def _grouped(checks: Sequence[Judged]) -> list[list[Judged]]:
    """Each check's outcomes, worst first. When a table cannot hold all, the checks that failed come first."""
    groups: dict[tuple[str, str, str | None], list[Judged]] = {}
    for cell, check in checks:
        groups.setdefault((check.name, check.that, check.where), []).append(Judged(cell, check))
    rank = {verdict: n for n, verdict in enumerate(VERDICT_WORDS)}
    found = [sorted(group, key=lambda each: rank[each.check.verdict]) for group in groups.values()]
    return sorted(found, key=lambda group: rank[group[0].check.verdict]) if len(found) > MAX_ROWS else found


def _check_line(group: Sequence[Judged], by: Judged) -> dict[str, Entry | str]:
    cell, check = by
    verdicts = Counter(each.verdict for _, each in group)
    read = brief(read_by(check))
    share = f"{verdicts[check.verdict]:,} of {len(group):,}" if len(group) > 1 else ""
    others_differ = any(other.observed != check.observed for _, other in group)
    example = f"({cell})" if cell and others_differ else ""
    return {
        "Verdict": Entry(VERDICT_WORDS[check.verdict], share, _TONES.get(check.verdict, "bad")),
        "Check": Entry(check.name, "(gate)" if check.gate else "", code=check.name.startswith(check.that)),
        "Values read": Entry(read, example, code=True) if read else brief(check.reason or ""),
    }


def check_table(checks: Sequence[Judged]) -> Table:
    """A line for a check's worst outcome where it ran, and one for where it was skipped."""

    def lines() -> Iterator[Line]:
        for group in _grouped(checks):
            ran = [each for each in group if each.check.verdict != "skipped"]
            skipped = [each for each in group if each.check.verdict == "skipped"]
            yield from (_check_line(group, by) for by in ran[:1] + skipped[:1])

    return table("Checks", lines(), rest="junit.xml")


def gap_table(checks: Sequence[Judged]) -> Table:
    gaps = _grouped([each for each in checks if each.check.verdict in ("known_gap", "gap_closed")])
    lines = (_check_line(group, group[0]) | {"Why": group[0].check.known_gap or ""} for group in gaps)
    return table("Known gaps", lines, caption="These checks are expected to be false, and fail the run once they hold.")


def numberless_table(results: Results, rows: Sequence[Row], name: Namer) -> Table:
    """Every cell that gave no number or not all of them, with the reason."""

    def lines() -> Iterator[Line]:
        for cell in results.cells:
            if not cell.completed:
                word = Entry(STATUS_WORDS[cell.status], "(allowed)" if cell.dnf_allowed else "", "bad")
                yield {"Cell": name(cell), "Status": word, "Reason": brief(cell.reason or ""), "So far": so_far(cell)}
        for row in rows:
            if results.cells and (left := row.repetitions - len(row.cells)):
                reason = f"{counted(left, 'repetition')} of {row.repetitions:,} did not start"
                yield {"Cell": row.label, "Status": Entry(NOT_RUN, tone="warn"), "Reason": reason}

    return table("Cells that gave no number", lines(), rest=CELLS_CSV)
