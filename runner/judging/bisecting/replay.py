"""Where a bisect stands, from its journal alone."""

from collections import defaultdict, deque
from typing import Any

from runner.expr.bounds import side_of
from runner.expr.values import is_number
from runner.judging.bisecting.failures import NewFailure, Symptoms
from runner.judging.bisecting.search import Answer, Blank, Search
from runner.judging.bisecting.values import WorseValue
from runner.results.history import History
from runner.results.records import Cell

_LARGEST = 1e150  # a number beyond this has no square, and so no variance


def cell_key(number: int, sha: str, repetition: int) -> str:
    return f"{number:03}-{sha[:12]}-r{repetition}"


class Replay:
    """The search, fed with the journal's cells. It has either an `answer`, or a commit that is `wanted` next."""

    def __init__(self, history: History) -> None:
        assert history.bisect
        self.history, self.task = history, history.bisect
        self.commits = self.task["commits"]
        better = self.task["better"]
        self.search: Search[Any] = Search(
            len(self.commits), WorseValue(better, self.task["tolerance"]) if better else NewFailure()
        )
        self.cells: dict[int, list[Cell]] = defaultdict(list)  # by commit
        self.answer: Answer | None = None
        self._places = {commit["sha"][:12]: n for n, commit in enumerate(self.commits)}
        self._unused: dict[int, deque[Cell]] = defaultdict(deque)
        self._taken = 0
        self._asking = self.search.run()
        self.wanted = next(self._asking)
        self.catch_up()

    def catch_up(self) -> None:
        for cell in self.history.results.cells[self._taken :]:
            if cell.key in self.history.finished:
                place = self._places[cell.key.split("-")[1]]
                self.cells[place].append(cell)
                self._unused[place].append(cell)
                self._taken += 1
        while not self.answer and (reading := self._next_reading()) is not None:
            try:
                self.wanted = self._asking.send(reading)
            except StopIteration as end:
                self.answer = end.value

    def _next_reading(self) -> float | Symptoms | Blank | None:
        if waiting := self._unused[self.wanted]:
            name = self.task["value"]
            return value_of(waiting.popleft(), name) if name else symptoms_of(waiting.popleft())
        reason = self.history.unbuilt.get(self.commits[self.wanted]["sha"])
        return Blank(reason, for_good=True) if reason else None


def value_of(cell: Cell, name: str) -> float | Blank:
    if not cell.gives_numbers or cell.aborted or name in cell.dnf_values:
        return Blank(cell.reason or cell.status)
    value: Any = cell.recorded(name)
    if not is_number(value):
        return Blank(cell.reason or f"its cells recorded no number as '{name}'")
    if side_of(value) or abs(value) > _LARGEST:
        return Blank(f"its '{name}' is infinite, or only a bound")
    return float(value)


def symptoms_of(cell: Cell) -> Symptoms | Blank:
    """An INVALID cell measured nothing, so it neither passes nor fails."""
    if cell.status == "invalid":
        return Blank(cell.reason or cell.status)
    seen, unknown = set(), set()
    for check in cell.checks:
        fails = f"the check `{check.name}` fails"
        if check.verdict == "fail":
            seen.add(fails)
        elif check.failed:
            seen.add(f"the check `{check.name}` {'has no data' if check.verdict == 'no_data' else 'closes its gap'}")
        if check.verdict in ("no_data", "skipped"):
            unknown.add(fails)
    if not cell.ok and not cell.completed:
        ending = "does not finish" if cell.status == "dnf" else "ends in an error"
        steps = [ran.name for ran in cell.history if ran.status == cell.status]
        seen.add(f"the step `{steps[0]}` {ending}" if steps else f"the cell {ending}")
    elif not cell.ok and not cell.reason_is_check:
        seen.add("the cell fails, and not by a check")
    return Symptoms(frozenset(seen), cell.completed, frozenset(unknown))
