"""A run as the test cases of junit.xml. One of them fails exactly when the run did not pass."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from runner.judging.rows import STATUS_WORDS
from runner.report.tables.cells import cell_namer
from runner.report.tables.verdict import RUN_WORDS, read_by, so_far, troubles, why
from runner.results.records import Cell, Check, Results

Outcome = Literal["passed", "failure", "error", "skipped"]


@dataclass(frozen=True)
class TestCase:
    """`kind` is the check's verdict or the cell's status."""

    name: str
    outcome: Outcome
    kind: str = ""
    message: str = ""
    detail: str = ""
    seconds: float = 0.0


def test_cases(results: Results) -> list[TestCase]:
    cases = list(_cases(results))
    if results.status != "passed" and (
        results.status != "failed" or not any(case.outcome in ("failure", "error") for case in cases)
    ):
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
        measures = cell is not results.setup and cell is not results.teardown
        if troubles(cell) or cell.dnf_allowed or (measures and not cell.checks):
            yield _cell(cell, where)
        for check in cell.checks if measures else ():
            yield _check(check, where, cell.log_tail)
    yield from (_check(check, "", "") for check in results.checks)


def _cell(cell: Cell, where: str) -> TestCase:
    reasons = [cell.reason or ""] if cell.dnf_allowed else troubles(cell)
    outcome: Outcome = "failure" if cell.status in ("failed", "dnf", "invalid") else "error"
    outcome = "skipped" if cell.dnf_allowed else outcome if reasons else "passed"
    message = f"{STATUS_WORDS[cell.status]}: {reasons[0]}" if reasons else ""
    detail = _lines(*reasons, so_far(cell) and f"So far: {so_far(cell)}", cell.log_tail)
    return TestCase(f"the steps{where}", outcome, cell.status, message, detail, cell.elapsed_s or 0.0)


def _check(check: Check, where: str, log_tail: str) -> TestCase:
    read = read_by(check)
    outcome: Outcome = "failure" if check.failed else "passed" if check.verdict == "pass" else "skipped"
    message = f"known gap: {check.known_gap}" if check.verdict == "known_gap" else why(check)
    message = message or f"{check.that} is false" + f": {read}" * bool(read)
    detail = _lines(check.that, read, why(check), check.where or "", log_tail * check.failed)
    return TestCase(check.name + where, outcome, check.verdict, message, detail)


def _lines(*parts: str) -> str:
    return "\n".join(filter(None, parts))
