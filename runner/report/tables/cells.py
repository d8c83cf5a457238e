"""The names by which a report knows cells."""

from collections.abc import Callable

from runner.judging.rows import matrix_label, rows_of
from runner.results.records import Cell, Results

Namer = Callable[[Cell], str]


def cell_namer(results: Results) -> Namer:
    """How a report names a cell: by what sets it apart from the others, so the only cell has no name."""
    repeated = any(row.repetitions > 1 for row in rows_of(results))

    def name(cell: Cell) -> str:
        if cell is results.setup or cell is results.teardown:
            return cell.key
        parts = [matrix_label(cell.matrix)] if cell.matrix else []
        if repeated:
            parts.append(f"repetition {cell.repetition}")
        return ", ".join(parts)

    return name
