"""The matrix as cells, in interleaved order."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from runner.expr import ExprError, Scope, render, to_text
from runner.expr.errors import BeyondLimit, suggest
from runner.expr.values import as_typed
from runner.spec.problems import BadInput
from runner.spec.schema import conform

MAX_CELLS = 100_000


@dataclass(frozen=True)
class Row:
    """One combination of the matrix."""

    values: dict[str, Any]
    repetitions: int

    @property
    def labels(self) -> dict[str, Any]:
        return {axis: as_typed(label(value)) for axis, value in self.values.items()}


@dataclass(frozen=True)
class Slot:
    """One cell to run. `key` names it in the journal and the run folder."""

    key: str
    row: Row
    repetition: int


def label(value: Any) -> Any:
    return value["name"] if isinstance(value, Mapping) else value


def axis_values(axis: str, node: Any, scope: Scope) -> list[Any]:
    values = render(node, scope)
    try:
        conform(values, "axis")
        seen = set()
        for value in values:
            if to_text(label(value)) in seen:
                raise ExprError(f"'{to_text(label(value))}' stands twice; for more samples use `repetitions`")
            seen.add(to_text(label(value)))
            if isinstance(value, Mapping) and value.get("repetitions") is not None:
                conform(value["repetitions"], "repetitions")
    except ExprError as error:
        raise ExprError(f"matrix axis `{axis}`: {error}").at(node) from None
    return list(values)


def expand(root: Mapping[str, Any], scope: Scope, only: Mapping[str, Sequence[str]], reps: int | None) -> list[Row]:
    """The rows that `--only` leaves. Where several values have their own repetitions, the fewest count."""
    axes = {str(axis): axis_values(axis, node, scope) for axis, node in root.get("matrix", {}).items()}
    for axis, wanted in only.items():
        if axis not in axes:
            raise BadInput(f"--only: the matrix has no axis '{axis}'{suggest(axis, axes)}")
        labels = [to_text(label(value)) for value in axes[axis]]
        for name in wanted:
            if name not in labels:
                raise BadInput(f"--only: the axis '{axis}' has no value '{name}'{suggest(name, labels)}")
        axes[axis] = [value for name, value in zip(labels, axes[axis], strict=True) if name in wanted]
    default = render(root.get("repetitions", 1), scope)
    try:
        conform(default, "repetitions")
    except ExprError as error:
        raise error.at(root["repetitions"]) from None
    _within_limit(math.prod(map(len, axes.values())), root)
    rows = []
    for values in itertools.product(*axes.values()):
        own = [value["repetitions"] for value in values if isinstance(value, Mapping) and value.get("repetitions")]
        rows.append(Row(dict(zip(axes, values, strict=True)), int(reps or min(own, default=default))))
    _within_limit(sum(row.repetitions for row in rows), root)
    return rows


def _within_limit(cells: int, root: Mapping[str, Any]) -> None:
    if cells > MAX_CELLS:
        raise BeyondLimit(f"{cells:,} cells are beyond the limit of {MAX_CELLS:,}").at(root.get("matrix", root))


def schedule(rows: list[Row]) -> list[Slot]:
    """Repetition outermost, so that drift in the machine falls on every row alike."""
    order = sorted((repetition, n) for n, row in enumerate(rows) for repetition in range(1, row.repetitions + 1))
    slots = []
    for count, (repetition, n) in enumerate(order, 1):
        words = [re.sub(r"[^A-Za-z0-9_.]+", "_", to_text(text))[:24] for text in rows[n].labels.values()][:6]
        slots.append(Slot("-".join([f"{count:03}", *words, f"r{repetition}"]), rows[n], repetition))
    return slots
