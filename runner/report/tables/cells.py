"""Cells as a report lists them: their order, their names, and what is kept back."""

from collections.abc import Callable
from dataclasses import replace

from runner.judging.rows import matrix_label, rows_of
from runner.results.records import Cell, Results


def withheld(results: Results) -> Results:
    """The results as every report sees them: of an INVALID cell, only why it is so, and its checks' verdicts."""

    def stripped(cell: Cell) -> Cell:
        checks = [check if check.gate and check.failed else replace(check, observed={}) for check in cell.checks]
        history = [replace(ran, started_s=None, ended_s=None) for ran in cell.history]
        kept = Cell(
            cell.key, cell.matrix, cell.repetition, cell.status, cell.reason, reason_is_check=cell.reason_is_check
        )
        return replace(kept, checks=checks, history=history, log_tail=cell.log_tail, later_errors=cell.later_errors)

    return replace(results, cells=[stripped(cell) if cell.status == "invalid" else cell for cell in results.cells])


def cell_namer(results: Results) -> Callable[[Cell], str]:
    """How a report names a cell: by what sets it apart from the others, so the only cell has no name."""
    repeated = any(row.repetitions > 1 for row in rows_of(results))

    def name(cell: Cell) -> str:
        if cell is results.setup or cell is results.teardown:
            return cell.key
        return ", ".join(filter(None, [matrix_label(cell.matrix), f"repetition {cell.repetition}" * repeated]))

    return name
