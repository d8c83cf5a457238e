"""What `validate` checks of any driver's arguments."""

from collections.abc import Collection, Mapping
from typing import Any

from runner.expr.shapes import Shape
from runner.load.drivers.base import Planner
from runner.load.template import drawn_once, reads_any
from runner.spec.names import Names


def check_request(driver: str, planner: Planner[Any], names: Names, late: Collection[str] = ()) -> Shape:
    """Gives the keys that the driver adds to the result. `names` has `op`, and `late` are a flow's names."""
    before = len(names.problems)
    if not planner.holds_drivers:
        _check_expressions(driver, planner, names, {"op", *late})
    if len(names.problems) > before:
        names = names.plus()
        names.certain = False
    return planner.check(names) or planner.result_shape()


def _check_expressions(driver: str, planner: Planner[Any], names: Names, varying_names: set[str]) -> None:
    node, varying_keys = planner.node, planner.per_operation()
    for key, value in node.items() if isinstance(node, Mapping) else [("", node)]:
        before = len(names.problems)
        names.text(value)
        if len(names.problems) > before:
            continue
        if key in varying_keys:
            for warning in drawn_once(value, varying_names):
                names.warn(value, warning)
        elif read := reads_any(value, varying_names):
            others = ", ".join(f"`{each}`" for each in varying_keys if each)
            hint = f"; {others} can" if others else ""
            names.problem(key or value, f"`{key or driver}` is read once, so it cannot read `{read}`{hint}")
