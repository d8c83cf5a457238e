"""Which cell runs next."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from runner.engine.planning.matrix import MatrixRow
from runner.expr import to_text
from runner.judging.across import is_settled
from runner.results.history import History


@dataclass(frozen=True)
class PlannedCell:
    """`key` names it in the journal and the run folder."""

    key: str
    row: MatrixRow
    repetition: int
    given: Mapping[str, object] = field(default_factory=dict)  # names that differ from setup's in this cell


class CellSchedule:
    """Every row once, then every row again, so that drift in the machine falls on all rows alike.

    With `repetitions: {min, max}` it ends early, and `settled_after` is then the last repetition.
    """

    def __init__(self, rows: Sequence[MatrixRow]) -> None:
        turns = [(repetition, row) for row in rows for repetition in range(1, row.repetitions + 1)]
        turns.sort(key=lambda turn: turn[0])
        self.cells = [
            PlannedCell(_key(number, row, repetition), row, repetition)
            for number, (repetition, row) in enumerate(turns, 1)
        ]
        self._not_offered = iter(self.cells)
        self._repetition = 0  # that of the last cell that was offered or passed over
        self.settled_after: int | None = None

    def next_cell(self, so_far: History) -> PlannedCell | None:
        """None when the run is complete. No cell is offered twice, nor one that was finished before a resume."""
        for cell in self._not_offered:
            before, self._repetition = self._repetition, cell.repetition
            if cell.key in so_far.finished:
                continue
            if cell.repetition > before and is_settled(so_far.results, before):
                self.settled_after, self._not_offered = before, iter(())
                return None
            return cell
        return None


def _key(number: int, row: MatrixRow, repetition: int) -> str:
    """Such as `007-zstd-r2`. It is a folder's name, so it is plain and short."""
    words = [re.sub(r"[^A-Za-z0-9_.]+", "_", to_text(label))[:24] for label in row.labels.values()]
    return "-".join([f"{number:03}", *words[:6], f"r{repetition}"])
