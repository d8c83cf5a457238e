"""A run in a screenful, for the terminal."""

import os
import textwrap
from collections.abc import Iterator

from runner.report.escaping import one_line, printable
from runner.report.formats.templates import MARKDOWN
from runner.report.formats.view import replay_notes, view
from runner.report.regression import Review
from runner.report.tables.differences import Differences
from runner.report.tables.table import Table
from runner.report.tables.verdict import ListedFailure, title
from runner.results.folder import RunFolder
from runner.results.records import Results

MAX_LINES = 30
MAX_FAILURES = 10


def summary(results: Results, run: RunFolder) -> str:
    seen = view(results, run)
    worse = [f"Worse: {one_line(line)}" for line in seen.comparison.worse] if seen.comparison else []
    head = [f"{one_line(seen.title)}: {seen.verdict}", *worse, seen.tally, printable(seen.reason)]
    more = len(seen.failures[MAX_FAILURES:]) + seen.more_failures
    tables = list(seen.tables)
    if any(cell.dnf_allowed for cell in results.cells):  # any other cell without numbers is among the failures
        tables.append(seen.numberless)
    path = os.path.relpath(run.path / MARKDOWN)
    blocks = [
        "\n".join(filter(None, head)),
        *("\n".join(_failure(failure)) for failure in seen.failures[:MAX_FAILURES]),
        f"… and {more:,} more failures" if more else "",
        *map(text_table, tables),
        comparison_text(seen.comparison) if seen.comparison else "",
        *map(text_table, [seen.loads, seen.names, seen.stages, seen.errors, seen.measures]),
        *map(text_table, [seen.machines, seen.searches, seen.faults, seen.audits, seen.gaps]),
        *map(text_table, [seen.profiles, seen.attachments]),
        "\n".join(f"Warning: {one_line(warning)}" for warning in seen.warnings),
        "\n".join(f"Note: {one_line(note)}" for note in (seen.notes if results.cells else replay_notes(results))),
        f"Report: {one_line(run.path / MARKDOWN if path.startswith('..') else path)}",
    ]
    return "\n\n".join(filter(None, blocks))


def _failure(failure: ListedFailure) -> Iterator[str]:
    subject = printable(failure.subject).replace("\n", "\n  ")
    where = f" ({one_line(failure.where)})" if failure.where else ""
    yield f"{failure.word}: {subject}{where}"
    if failure.that and not failure.unnamed:
        yield f"  {one_line(failure.that)}"
    for case in failure.cases:
        if parts := [one_line(part) for part in (case.lead, case.read) if part]:
            yield f"  {': '.join(parts)}"
    if failure.more:
        yield f"  … and {failure.more:,} more"
    if failure.log_tail and not failure.that:  # a check's values say more than the log does
        yield textwrap.indent(printable(failure.log_tail), "  | ", lambda _: True)


def review_text(results: Results, review: Review, gate: str) -> str:
    """What `runner compare` prints. `gate` is the verdict of --fail-on-regression, if it was given."""
    blocks = [
        f"{one_line(title(results))}: {review.differences.sentence}",
        comparison_text(review.differences, None),
        "\n".join(f"Warning: {warning}" for warning in review.warnings),
        "\n".join(f"Note: {one_line(note)}" for note in results.report.get("notes", ())),
        "\n  ".join([f"Regression gate: {gate}", *map(one_line, review.objections)]) if gate else "",
    ]
    return "\n\n".join(filter(None, blocks))


def comparison_text(found: Differences, limit: int | None = MAX_LINES) -> str:
    blocks = [
        text_table(found.table, limit),
        f"Warning: {found.drift}" if found.drift else "",
        text_table(found.changed, limit),
    ]
    return "\n\n".join(filter(None, blocks))


def text_table(table: Table, limit: int | None = MAX_LINES) -> str:
    if not table:
        return ""
    kept = table.rows[:limit]
    lines = [list(map(one_line, table.headings)), *(list(map(one_line, row)) for row in kept)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    forms = [f"{'>' if numeric else '<'}{width}" for numeric, width in zip(table.numeric, widths, strict=True)]
    body = ["  ".join(map(format, line, forms)).rstrip() for line in lines]
    if len(kept) < len(table.rows) or table.cut:
        body.append("… more rows are not shown")
    return "\n  ".join([one_line(table.title), *body])
