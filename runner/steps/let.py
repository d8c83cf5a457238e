"""`let`."""

from collections.abc import Mapping

from runner.expr.shapes import Shape, either
from runner.spec.names import Names
from runner.spec.step import Contents
from runner.steps.base import Context, NoKeys
from runner.steps.control import Checker, Control, ControlVerb, computed, keys_of


class Let(ControlVerb[NoKeys]):
    schema = """
        doc: Variables, each a name and an expression.
        literal: true
        names: identifier
        minProperties: 1
        values: {}
    """
    bare_keys = ("let",)

    @classmethod
    def contents(cls, arguments: object) -> Contents:
        return Contents(variables=keys_of(arguments))

    def check_with(self, names: Names, checker: Checker) -> Shape:
        for name, source in self.arguments.items():
            kept = names.apart()
            shape = kept.text(source) if isinstance(source, Mapping | list) else kept.bare(source)
            names.reads.include_step_keys(kept.reads)
            if not checker.claim_variable(name, names):
                continue
            names.shapes[name] = either([shape, names.shapes.get(name, shape)])
            if self.step.modifiers.condition is not None and name in names.lets:  # it may keep its earlier value
                kept.reads.include(names.lets[name])
            checker.keep(name, kept.reads, names)
        return self.result_shape()

    def describe(self) -> str:
        return ", ".join(self.arguments)

    async def run_with(self, ctx: Context[NoKeys], control: Control) -> None:
        for name, source in self.arguments.items():
            control.set_variable(str(name), *computed(source, ctx.scope, control))
