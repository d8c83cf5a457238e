"""`join`."""

from collections.abc import Mapping

from runner.expr.errors import suggest
from runner.expr.shapes import Shape
from runner.results.failures import Failure
from runner.spec.names import Names
from runner.spec.nodes import listed
from runner.steps.base import Context, NoKeys
from runner.steps.control import BackgroundStep, Checker, Control, ControlVerb


class Join(ControlVerb[NoKeys]):
    schema = """
        doc: Wait for a background step, or a list of them.
        literal: true
        forms:
          string: {}
          array: {minItems: 1, items: {type: string, literal: true}}
          object:
            required: [id]
            properties:
              id: {doc: The step or steps., is: texts, literal: true}
              stop: {doc: "End it now, which shortens a load's window.", type: boolean}
    """
    is_announced = True
    needs_the_run = True

    @property
    def ids(self) -> list[str]:
        return listed(self.arguments["id"] if isinstance(self.arguments, Mapping) else self.arguments)

    def check_with(self, names: Names, checker: Checker) -> Shape:
        names.text(self.arguments)
        for name in self.ids:
            if name in checker.background:
                names.shapes[name] = checker.background[name]
            elif name in names.steps:
                names.problem(name, f"'{name}' does not run in the background: give it `background: true`")
            else:
                names.problem(
                    name, f"no earlier background step has the id '{name}'{suggest(name, checker.background)}"
                )
        return self.result_shape()

    def describe(self) -> str:
        return ", ".join(self.ids)

    async def run_with(self, ctx: Context[NoKeys], control: Control) -> None:
        joined = [control.background_step(name) for name in self.ids]
        if self.flag("stop", ctx.scope):
            for each in joined:
                each.stopping.set()
        else:
            self._refuse_to_wait_forever(joined)
        await control.join(joined)
        for each in joined:
            if each.status in ("error", "dnf"):
                control.set_status(each.status)
                break

    def _refuse_to_wait_forever(self, joined: list[BackgroundStep]) -> None:
        if self.step.modifiers.timeout or any(each.step.modifiers.timeout for each in joined):
            return
        for each in joined:
            if each.endless and not each.finished.done():
                raise Failure(f"'{each.name}' runs until it is stopped: write `join: {{id: {each.name}, stop: true}}`")
