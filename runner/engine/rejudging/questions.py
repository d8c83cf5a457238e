"""`--record` and `--assert`: new expressions, evaluated as if they were each stored cell's last steps."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from runner.engine.rejudging.attempts import Attempt, StoredJournal
from runner.engine.rejudging.cells import conclude, note_failure
from runner.engine.rejudging.names import FinalNames
from runner.expr import ExprError, Expression, Missing, NoData, Scope, bare
from runner.expr.bounds import side_of
from runner.expr.errors import suggest
from runner.expr.marks import Mark, Watcher
from runner.judging.cell import Trouble
from runner.judging.checks import as_event, decide, judge, unjudged
from runner.judging.rows import value_names
from runner.masking.secrets import current_secrets
from runner.results.records import Cell, Check, Results
from runner.results.secrets import Own, plain
from runner.spec.problems import BadInput

_NOT_STORED = "it reads what the run did not store: something secret or too large, or that an older version left out"


@dataclass(frozen=True)
class Questions:
    records: Mapping[str, str] = field(default_factory=dict)
    asserts: Sequence[str] = ()

    def parsed(self) -> dict[str, Expression]:
        """Each under the words by which a message names it."""
        sources = {f"--record {name}": source for name, source in self.records.items()}
        sources |= {f"--assert '{that}'": that for that in self.asserts}
        found = {}
        for label, source in sources.items():
            try:
                found[label] = bare(source)
            except ExprError as error:
                raise BadInput(f"{label}: {error}") from None
            if found[label].is_random:
                raise BadInput(f"{label}: it would give another answer each time")
        return found


def ask(questions: Questions, journal: StoredJournal, folder: Path) -> None:
    if not (parsed := questions.parsed()):
        return
    results = journal.results()
    if taken := [name for name in questions.records if name in value_names(results.cells)]:
        raise BadInput(f"--record {taken[0]}: the run has recorded that value already, so choose another name")
    cells = {cell.key: cell for cell in results.cells}
    asked = [_Asked(results, cells[each.key], each, setup, folder) for each, setup in journal.with_setups() if each.end]
    _require_known_names(parsed, [each.names for each in asked if each.cell.completed])
    for each in asked:
        for name, source in questions.records.items():
            each.record(name, source)
        for that in questions.asserts:
            each.check(that)


def _require_known_names(parsed: Mapping[str, Expression], cells: Sequence[FinalNames]) -> None:
    if not cells or not all(each.is_complete for each in cells):
        return
    known = sorted({name for each in cells for name in each.known})
    for label, expression in parsed.items():
        if unknown := sorted(expression.names.difference(known)):
            raise BadInput(f"{label}: unknown name '{unknown[0]}'{suggest(unknown[0], known)}")


class _Asked:
    def __init__(self, results: Results, cell: Cell, attempt: Attempt, setup: Attempt | None, folder: Path) -> None:
        assert attempt.end
        self.cell, self._attempt, self._end = cell, attempt, attempt.end
        self.names = FinalNames(results, cell, [setup, attempt] if setup else [attempt], folder)

    def record(self, name: str, source: str) -> None:
        if not self.cell.completed:
            return
        with Watcher() as read:
            value, lack = self._value(name, bare(source))
        if lack:
            self._write("warning", text=f"'{name}' has no value: {lack}")
        side = side_of(value)
        infinite = int(math.copysign(1, value)) if isinstance(value, float) and math.isinf(value) else 0
        marks = {"dnf": False, "profiled": Mark.PROFILED in read.marks}
        self._write("value", name=Own(name), value=value, bound=side and side.value, infinite=infinite, **marks)
        if marks["profiled"]:
            self.cell.profiled_values.append(name)
        self.cell.values[name] = value  # for the expressions that follow

    def _value(self, name: str, expression: Expression) -> tuple[object, str | None]:
        """The value, or why there is none."""
        with Watcher() as read:
            try:
                value = expression.kept(self._scope(expression))
                if isinstance(value, Missing):
                    value.fail()
            except ExprError as error:
                if not isinstance(error, NoData) and not read.secret:
                    raise BadInput(f"--record {name}: in the cell {self.cell.key}, {error}") from None
                return None, _NOT_STORED if read.secret else str(error)
        if isinstance(value, bytes):
            raise BadInput(f"--record {name}: it gives bytes, which cannot be reported")
        return (None, _NOT_STORED) if read.secret or _holds_gap(value) else (value, None)

    def check(self, that: str) -> None:
        check = self._judged(that)
        check.where = "--assert"
        self._write("check", **as_event(check))
        if check.failed:
            note_failure(self._attempt, self._end, trouble := Trouble.of_check(self._shown(check)))
            conclude(self._attempt, [*self._attempt.troubles(), trouble])

    def _judged(self, that: str) -> Check:
        assertion = {"that": that}
        if not self.cell.completed:
            return replace(unjudged(assertion, {}), reason="the cell had ended")
        scope = self._scope(bare(that))
        with Watcher() as read:
            decide(unjudged(assertion, scope), assertion, scope)
        if read.secret:
            return replace(unjudged(assertion, {}), verdict="no_data", reason=_NOT_STORED)
        check, obstacle = judge(assertion, scope)
        if obstacle and not isinstance(obstacle, NoData):
            raise BadInput(f"--assert '{that}': in the cell {self.cell.key}, {obstacle}")
        check.profiled = Mark.PROFILED in read.marks
        return check

    def _shown(self, check: Check) -> Check:
        return replace(check, name=current_secrets().mask_message(check.name))

    def _scope(self, expression: Expression) -> Scope:
        return self.names.scope(expression.names)

    def _write(self, event: str, /, **fields: object) -> None:
        head = {"event": event, "time": self._end.event.get("time"), "cell": self.cell.key}
        self._end.before.append(head | plain(fields, current_secrets()))


def _holds_gap(value: object) -> bool:
    """Going through a mapping notices the marks of its values."""
    with Watcher() as read:
        if isinstance(value, Mapping | list):
            items = value.values() if isinstance(value, Mapping) else value
            if any(map(_holds_gap, items)):
                return True
    return read.secret
