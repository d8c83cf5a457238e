"""`defer`."""

from collections.abc import Mapping

from runner.expr.shapes import Shape
from runner.spec.names import Names
from runner.spec.step import Contents
from runner.steps.base import Context, NoKeys
from runner.steps.control import Checker, Control, ControlVerb


class Defer(ControlVerb[NoKeys]):
    schema = """
        doc: >
          Steps that are journalled now with their values, and run at the cell's end, last first. `runner cleanup`
          runs those that a crash left undone.
        literal: true
        required: [steps]
        properties:
          steps: {doc: What to run., is: steps, literal: true}
          manual: {doc: Leave them for `runner cleanup`., type: boolean}
    """

    @classmethod
    def contents(cls, arguments: object) -> Contents:
        return Contents(steps=arguments.get("steps") if isinstance(arguments, Mapping) else None)

    def check_with(self, names: Names, checker: Checker) -> Shape:
        names.text(self.arguments.get("manual"))
        checker.block(self.step.children, names.plus())
        return self.result_shape()

    def describe(self) -> str:
        return "until `runner cleanup`" if self.arguments.get("manual") is True else "until the cell's end"

    async def run_with(self, ctx: Context[NoKeys], control: Control) -> None:
        control.defer(manual=self.flag("manual", ctx.scope))
