"""A run as the test cases of junit.xml. One of them fails exactly when the run did not pass."""

import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from runner.expr.values import is_number
from runner.judging.rows import STATUS_WORDS
from runner.report.tables.cells import cell_namer
from runner.report.tables.verdict import RUN_WORDS, read_by, so_far, troubles, why
from runner.results.records import Cell, Check, Results

CaseOutcome = Literal["passed", "failure", "error", "skipped"]


@dataclass(frozen=True)
class TestCase:
    """`kind` is the check's verdict or the cell's status."""

    name: str
    outcome: CaseOutcome
    kind: str = ""
    message: str = ""
    detail: str = ""
    seconds: float = 0.0


def test_cases(results: Results) -> list[TestCase]:
    cases = list(_cases(results))
    failure_is_shown = results.status == "failed" and any(case.outcome in ("failure", "error") for case in cases)
    if results.status != "passed" and not failure_is_shown:
        cases.append(TestCase("the run", "error", results.status, results.reason or RUN_WORDS[results.status]))
    seen: Counter[str] = Counter()
    for n, case in enumerate(cases):  # CI systems drop or merge cases of one name
        seen[case.name] += 1
        if seen[case.name] > 1:
            cases[n] = replace(case, name=f"{case.name} #{seen[case.name]}")
    return cases


def _cases(results: Results) -> Iterator[TestCase]:
    name = cell_namer(results)
    for cell in results.phases():
        where = f" [{name(cell)}]" if name(cell) else ""
        if cell is results.setup or cell is results.teardown:  # their checks are among the run's
            if troubles(cell) or cell.dnf_allowed:
                yield _cell(cell, where)
            continue
        if troubles(cell) or cell.dnf_allowed or not cell.checks:
            yield _cell(cell, where)
        yield from (_check(check, where, cell.log_tail) for check in cell.checks)
    yield from (_check(check, "", "") for check in results.checks)


def _cell(cell: Cell, where: str) -> TestCase:
    reasons = [cell.reason or ""] if cell.dnf_allowed else troubles(cell)
    message = f"{STATUS_WORDS[cell.status]}: {reasons[0]}" if reasons else ""
    detail = _lines(*reasons, f"So far: {so_far(cell)}" if cell.dnf_values else "", cell.log_tail)
    return TestCase(f"the steps{where}", _cell_outcome(cell), cell.status, message, detail, cell.elapsed_s or 0.0)


def _cell_outcome(cell: Cell) -> CaseOutcome:
    if cell.dnf_allowed:
        return "skipped"
    if not troubles(cell):
        return "passed"
    return "failure" if cell.status in ("failed", "dnf", "invalid") else "error"


def _check(check: Check, where: str, log_tail: str) -> TestCase:
    detail = _lines(check.that, read_by(check), why(check), check.where or "", log_tail if check.failed else "")
    outcome, message = _check_outcome(check), _check_message(check)
    return TestCase(check.name + where, outcome, check.verdict, message, detail, _check_seconds(check))


def _check_seconds(check: Check) -> float:
    seconds = check.observed.get("elapsed_s")
    return float(seconds) if is_number(seconds) and 0 <= seconds <= sys.float_info.max else 0.0


def _check_outcome(check: Check) -> CaseOutcome:
    if check.failed:
        return "failure"
    return "passed" if check.verdict == "pass" else "skipped"


def _check_message(check: Check) -> str:
    if check.verdict == "known_gap":
        return f"known gap: {check.known_gap}"
    if reason := why(check):
        return reason
    read = read_by(check)
    return f"{check.that} is false: {read}" if read else f"{check.that} is false"


def _lines(*parts: str) -> str:
    return "\n".join(filter(None, parts))
