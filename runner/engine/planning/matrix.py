"""The matrix as rows: one for each combination of its axes' values."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

from runner.expr import ExprError, Scope, render, to_text
from runner.expr.errors import BeyondLimit, suggest
from runner.expr.marks import Mark, MarkedDict, Watcher
from runner.expr.paths import Path
from runner.expr.template import render_marked
from runner.expr.values import as_typed
from runner.judging.intervals import MIN_REPETITIONS
from runner.masking.secrets import current_secrets
from runner.results.settings import RepetitionRange
from runner.spec.problems import BadInput
from runner.spec.schema.checking import conform

MAX_CELLS = 100_000


@dataclass(frozen=True)
class Choice:
    """One value of an axis. `label` names it in reports and folder names, so it never holds a secret."""

    value: Any
    marks: Mark
    label: Any


@dataclass(frozen=True)
class MatrixRow:
    """One combination of the matrix, by axis."""

    choices: dict[str, Choice]
    repetitions: int

    @property
    def labels(self) -> dict[str, Any]:
        return {axis: choice.label for axis, choice in self.choices.items()}

    @property
    def values(self) -> MarkedDict:
        """`matrix` in expressions."""
        values = MarkedDict()
        for axis, choice in self.choices.items():
            values.put(axis, choice.value, choice.marks)
        return values


def choices(axis: str, node: Any, scope: Scope, *, is_secret: bool = False) -> list[Choice]:
    values, marks = render_marked(node, scope)
    try:
        if isinstance(values, Sized) and len(values) > MAX_CELLS:
            raise BeyondLimit(f"{len(values):,} values are beyond the limit of {MAX_CELLS:,} cells")
        _require_sound(values)
    except ExprError as error:
        is_hidden = Mark.SECRET in marks and not isinstance(error, BeyondLimit)
        reason = "its secret values must be a list of texts or numbers that all differ" if is_hidden else error
        raise type(error)(f"matrix axis `{axis}`: {reason}").at(node) from None
    # In a list that is written out, one secret value does not hide the others.
    marked = [render_marked(item, scope) for item in node] if marks and isinstance(node, list) else None
    found: dict[str, Choice] = {}
    for n, (value, own_marks) in enumerate(marked or [(value, marks) for value in values], 1):
        own_marks |= Mark.SECRET if is_secret else Mark.NONE
        label = _label(value, own_marks, n)
        if to_text(label) in found:  # they differ only in what is masked
            label = f"{label} ({n})"
        found[to_text(label)] = Choice(value, own_marks, label)
    return list(found.values())


def _require_sound(values: Any) -> None:
    conform(values, "axis")
    seen = set()
    for value in values:
        name = to_text(_name(value))
        if name in seen:
            raise ExprError(f"'{name}' stands twice; for more samples use `repetitions`")
        seen.add(name)
        if isinstance(value, Mapping) and value.get("repetitions") is not None:
            conform(value["repetitions"], "repetitions")


def _name(value: Any) -> Any:
    return value["name"] if isinstance(value, Mapping) else value


def _label(value: Any, marks: Mark, n: int) -> Any:
    with Watcher() as read:
        name = as_typed(_name(value))
    if read.secret or Mark.SECRET in marks:
        return f"secret-{n}"
    return current_secrets().mask(name) if isinstance(name, str) else name


def _is_named(choice: Choice, name: str) -> bool:
    return name in (to_text(choice.label), to_text(_name(choice.value)))


def repetitions(root: Mapping[str, Any], scope: Scope) -> RepetitionRange:
    """The scenario's. A fixed number is both ends."""
    given = render(root.get("repetitions", 1), scope)
    try:
        conform(given, "run_repetitions")
        if not isinstance(given, Mapping):
            return {"min": int(given), "max": int(given)}
        most = int(given["max"])
        fewest = int(given.get("min", min(MIN_REPETITIONS, most)))
        if fewest > most:
            raise ExprError(f"`repetitions` has a `min` of {fewest:,}, which is above its `max` of {most:,}")
        if "axis" not in root.get("report", {}).get("compare", {}):
            raise ExprError("`repetitions` with `min` and `max` needs `report.compare.axis`, to know when to stop")
        return {"min": fewest, "max": most}
    except ExprError as error:
        raise error.at(root["repetitions"]) from None


def expand(
    root: Mapping[str, Any], scope: Scope, only: Mapping[str, Sequence[str]], reps: int | None, secret: Collection[Path]
) -> list[MatrixRow]:
    """The rows that `--only` leaves. Where several values have their own repetitions, the fewest count.

    `secret` has what the scenario uses as a credential.
    """
    axes = _axes(root, scope, secret)
    for axis, wanted in only.items():
        if axis not in axes:
            raise BadInput(f"--only: the matrix has no axis '{axis}'{suggest(axis, axes)}")
        for name in wanted:
            if not any(_is_named(each, name) for each in axes[axis]):
                labels = [to_text(each.label) for each in axes[axis]]
                raise BadInput(f"--only: the axis '{axis}' has no value '{name}'{suggest(name, labels)}")
        axes[axis] = [each for each in axes[axis] if any(_is_named(each, name) for name in wanted)]
    default = repetitions(root, scope)["max"]
    _within_limit(math.prod(map(len, axes.values())), root)
    rows = []
    for chosen in itertools.product(*axes.values()):
        values = [choice.value for choice in chosen]
        own = [value["repetitions"] for value in values if isinstance(value, Mapping) and value.get("repetitions")]
        rows.append(MatrixRow(dict(zip(axes, chosen, strict=True)), int(reps or min(own, default=default))))
    _within_limit(sum(row.repetitions for row in rows), root)
    return rows


def firsts_left_out(
    root: Mapping[str, Any], scope: Scope, only: Mapping[str, Sequence[str]], secret: Collection[Path]
) -> dict[str, str]:
    """The label of each axis's first value, where `--only` leaves that out."""
    return {
        axis: to_text(values[0].label)
        for axis, values in _axes(root, scope, secret).items()
        if axis in only and not any(_is_named(values[0], name) for name in only[axis])
    }


def _axes(root: Mapping[str, Any], scope: Scope, secret: Collection[Path]) -> dict[str, list[Choice]]:
    return {
        str(axis): choices(axis, node, scope, is_secret=("matrix", axis) in secret)
        for axis, node in root.get("matrix", {}).items()
    }


def _within_limit(cells: int, root: Mapping[str, Any]) -> None:
    if cells > MAX_CELLS:
        raise BeyondLimit(f"{cells:,} cells are beyond the limit of {MAX_CELLS:,}").at(root.get("matrix", root))
