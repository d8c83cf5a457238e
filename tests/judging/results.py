"""Results built by hand, with nothing imported but what judges them."""

import math

from runner.expr.bounds import side_of
from runner.judging.compare import Rules, compare
from runner.judging.pairs import pairs_across, pairs_along
from runner.judging.rows import rows_of
from runner.results.records import CELL_STATUSES, Cell, Results

INF = math.inf


def cells_of(samples, name="t_s", **matrix):
    """A cell for each sample, as the journal gives it back. A status stands for a cell that ended so."""
    found = []
    for repetition, sample in enumerate(samples, 1):
        cell = Cell("-".join(map(str, [*matrix.values(), repetition])), matrix, repetition, "passed", None)
        if sample in CELL_STATUSES:
            cell.status = sample
        elif sample in (INF, -INF):
            cell.values[name], cell.infinite[name] = None, 1 if sample > 0 else -1
        elif side := side_of(sample):
            cell.values[name], cell.bounds[name] = float(sample), side
        else:
            cell.values[name] = sample
        found.append(cell)
    return found


def row_of(samples, name="t_s", planned=0, **matrix):
    plan = [{"matrix": matrix, "repetitions": planned}]
    (row,) = rows_of(Results(cells=cells_of(samples, name, **matrix), planned=plan))
    return row


def along(before, after, name="t_s", **rules):
    """Two builds of one run."""
    rows = [row_of(before, name, build="a"), row_of(after, name, build="b")]
    (comparison,) = compare(pairs_along(rows, "build", "a"), Rules(**rules))
    return comparison


def across(before, after, name="t_s", **rules):
    """Two runs."""
    (comparison,) = compare(pairs_across([row_of(after, name)], Results(cells=cells_of(before, name))), Rules(**rules))
    return comparison
