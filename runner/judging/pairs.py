"""Which row is held against which, and what keeps a row from being compared."""

from collections.abc import Sequence
from dataclasses import dataclass

from runner.judging.rows import Row, absence, key_of, label, rows_of
from runner.results.records import Results
from runner.spec.problems import BadInput


@dataclass(frozen=True)
class Pair:
    """`paired` says that the two ran interleaved, so that their repetitions of one number belong together."""

    row: Row
    baseline: Row
    paired: bool = False


def pairs_along(rows: Sequence[Row], axis: str, baseline: str | None) -> list[Pair]:
    """Each row with the one that differs from it only in having `baseline`, or else the first value, on `axis`."""
    by_key = {key_of(row.matrix): row for row in rows}
    wanted = label(rows[0].matrix.get(axis)) if baseline is None else baseline
    pairs = []
    for row in rows:
        if label(row.matrix.get(axis)) != wanted:
            matrix = row.matrix | {axis: wanted}
            pairs.append(Pair(row, by_key.get(key_of(matrix)) or Row(matrix), paired=True))
    return pairs


def pairs_across(rows: Sequence[Row], earlier: Results) -> list[Pair]:
    """Each row with the same one of an earlier run, and then the rows that only the earlier run has."""
    before = {key_of(row.matrix): row for row in rows_of(earlier)}
    pairs = [Pair(row, before.pop(key_of(row.matrix), Row(row.matrix))) for row in rows]
    return pairs + [Pair(Row(row.matrix), row) for row in before.values()]


def require_one_layer(earlier: Results, layer: str | None) -> None:
    """A layer says what a run's numbers stand for, so those of two layers say nothing about each other."""
    if (earlier.layer or None) != (layer or None):
        first, second = (f"the layer '{each}'" if each else "no layer" for each in (earlier.layer, layer))
        raise BadInput(f"the baseline has {first} and the other run has {second}: two layers are never compared")


def obstacle(row: Row, name: str | None = None) -> str | None:
    """Why the row cannot be compared, in the value `name` or at all."""
    if not row.cells:
        return "was not run"
    if row.has_dnf:
        return "has a DNF"  # the repetitions that finished are the fast ones
    if any(cell.aborted for cell in row.cells):
        return "has an aborted load"  # likewise, the others are the good ones
    if name:
        measure = row.value(name)
        given = len(measure.numbers)
    else:
        measure = row.measure(lambda cell: cell.values or None)
        given = len(measure.by_repetition)
    if not given:
        return f"gave no number ({absence(measure.absent)})" if measure.absent else "gave no number"
    if 2 * given < row.repetitions:
        return f"gave a number in only {given:,} of {row.repetitions:,} repetitions"
    return None
