"""`export`."""

from runner.expr.marks import Mark, Watcher
from runner.expr.shapes import Shape
from runner.masking.credentials import secret_variables
from runner.process import words
from runner.spec.names import Names
from runner.steps.base import Context, NoKeys
from runner.steps.control import Checker, Control, ControlVerb


class Export(ControlVerb[NoKeys]):
    schema = """
        doc: >
          Environment variables for the cell's later commands, services and S3 calls, or from `setup` for every cell's.
          `null` unsets one.
        is: variables
        literal: true
    """

    def check_with(self, names: Names, checker: Checker) -> Shape:
        names.text(self.arguments)
        return self.result_shape()

    def describe(self) -> str:
        return ", ".join(self.arguments)

    async def run_with(self, ctx: Context[NoKeys], control: Control) -> None:
        with Watcher() as read:
            changes = words.environment(self.arguments, ctx.scope)
        is_secret = read.secret or Mark.SECRET in control.marks or bool(secret_variables(changes))
        control.export(changes, is_secret=is_secret)
