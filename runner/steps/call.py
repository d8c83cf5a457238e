"""`call`."""

from collections.abc import Mapping

from runner.expr import Scope, render
from runner.expr.marks import with_marks
from runner.expr.shapes import Shape, record
from runner.expr.template import render_marked
from runner.spec.names import Names
from runner.spec.step import Contents
from runner.steps.base import Context
from runner.steps.control import Checker, Control, ControlVerb


class CallRoutine(ControlVerb[dict[str, object]]):
    schema = """
        doc: Run a routine. The result has the routine's results by id.
        literal: true
        forms:
          string: {}
          object:
            required: [routine]
            properties:
              routine: {doc: Its name., type: string, literal: true}
              with: {doc: Values that it reads as `args`., values: {}}
    """
    is_announced = True
    can_run_in_background = True
    stops_itself = True

    @classmethod
    def contents(cls, arguments: object) -> Contents:
        routine = arguments.get("routine") if isinstance(arguments, Mapping) else arguments
        return Contents(routine=routine if isinstance(routine, str) else None, inner_names=["args"])

    @property
    def given(self) -> object:
        return self.arguments.get("with", {}) if isinstance(self.arguments, Mapping) else {}

    def check_with(self, names: Names, checker: Checker) -> Shape:
        if isinstance(self.given, Mapping):
            args = record(**{name: names.text(value) for name, value in self.given.items()})
        else:
            args = names.text(self.given)
        return checker.routine(self.describe(), args, names)

    def describe(self) -> str:
        assert self.step.contents.routine is not None
        return self.step.contents.routine

    def inner_scopes(self, scope: Scope) -> list[Scope]:
        return [{**scope, "args": render(self.given, scope)}]

    async def run_with(self, ctx: Context[dict[str, object]], control: Control) -> None:
        args = with_marks(*render_marked(self.given, ctx.scope))
        ctx.proceed()
        ctx.result.update(await control.run_within({"args": args}))
