"""The table of audits: of streams, and of histories."""

from collections.abc import Iterator, Sequence
from typing import cast

from runner.judging.rows import Measure, Row, absence
from runner.report.tables.figures import is_repeated, named, total
from runner.report.tables.steps import Result, steps_by_row, stored_json
from runner.report.tables.table import Entry, Line, Table, axis_columns, heading, table
from runner.results.audit import ShownAnomaly
from runner.results.folder import RunFolder

_COUNTS = (
    "ops",
    "unknown",
    "invalid_keys",
    "acked",
    "lost",
    "duplicated",
    "reordered",
    "corrupt",
    "unexpected",
    "unacked_present",
)
_DAMAGE = ("invalid_keys", "lost", "duplicated", "reordered", "corrupt", "unexpected")
_HEADINGS = {"ops": "Operations", "invalid_keys": "Invalid keys", "unacked_present": "Unacked, present"}
# Every line has every column, so that their order does not depend on which kind of audit comes first.
_IN_ORDER = dict.fromkeys(["Model", "Valid", *(_HEADINGS.get(key, heading(key)) for key in _COUNTS), "Why not"], "")


def audit_table(rows: Sequence[Row], run: RunFolder) -> Table:
    def lines() -> Iterator[Line]:
        for row, name, whole in steps_by_row(rows, "audit"):
            line = axis_columns(row.matrix) | {"Audit": named(name, whole)} | _IN_ORDER
            if not whole.by_repetition:
                yield line | {"Acked": Entry(absence(whole.absent), tone="bad")}
                continue
            results = list(whole.by_repetition.values())
            if "model" in results[0]:
                line |= {"Model": results[0]["model"], "Valid": _validity(results)}
            yield line | _counts(whole) | {"Why not": next(filter(None, (_why_not(each, run) for each in results)), "")}

    return table("Audits", lines(), caption="In total over the repetitions." if is_repeated(rows) else "")


def anomalies_of(result: Result, run: RunFolder) -> list[ShownAnomaly]:
    stored = result.get("anomalies") or []
    return cast(list[ShownAnomaly], stored if isinstance(stored, list) else stored_json(stored, run) or [])


def _counts(whole: Measure[Result]) -> dict[str, Entry]:
    entries = {}
    for key in _COUNTS:
        if any(result.get(key) is not None for result in whole.by_repetition.values()):
            count = total(whole, key)
            tone = "bad" if count and key in _DAMAGE else ""
            entries[_HEADINGS.get(key, heading(key))] = Entry(f"{count:,}", tone=tone, number=True)
    return entries


def _validity(results: Sequence[Result]) -> Entry:
    verdicts = [result["valid"] for result in results]
    for verdict, word in ((False, "no"), (None, "no data")):
        if count := verdicts.count(verdict):
            return Entry(word, f"({count} of {len(verdicts)})" if len(verdicts) > 1 else "", tone="bad")
    return Entry("yes", tone="good")


def _why_not(result: Result, run: RunFolder) -> str:
    return next((anomaly["why"] for anomaly in anomalies_of(result, run)), result.get("reason") or "")
