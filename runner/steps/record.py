"""`record`."""

import sys

from runner.expr import ExprError, Missing, NeverRan, NoData
from runner.expr.errors import BeyondLimit
from runner.expr.shapes import Shape
from runner.expr.values import brief
from runner.spec.names import Names
from runner.spec.step import Contents
from runner.steps.base import Context, NoKeys
from runner.steps.control import Checker, Control, ControlVerb, computed, keys_of


class Record(ControlVerb[NoKeys]):
    schema = """
        doc: The cell's reported `values`, each a name and an expression. The name's suffix gives the unit.
        literal: true
        minProperties: 1
        values: {is: bare, literal: true}
    """
    bare_keys = ("record",)

    @classmethod
    def contents(cls, arguments: object) -> Contents:
        return Contents(values=keys_of(arguments))

    def check_with(self, names: Names, checker: Checker) -> Shape:
        for name, source in self.arguments.items():
            kept = names.apart()
            kept.bare(source)
            names.reads.include_step_keys(kept.reads)
            checker.keep_value(name, kept.reads)
        return self.result_shape()

    def describe(self) -> str:
        return ", ".join(self.arguments)

    async def run_with(self, ctx: Context[NoKeys], control: Control) -> None:
        for key, source in self.arguments.items():
            name = str(key)
            value, marks = computed(source, ctx.scope, control)
            if isinstance(value, Missing):
                try:
                    value.fail()
                except NoData as error:
                    if isinstance(error, NeverRan) and ctx.late:
                        continue
                    ctx.warn(f"'{name}' has no value: {error}")
                value = None
            if isinstance(value, bytes):
                raise ExprError(f"'{name}' is {brief(value)}, which cannot be reported").at(source)
            if isinstance(value, int) and abs(value) > sys.float_info.max:
                raise BeyondLimit(f"'{name}' is beyond the limit of 1e308 for a number that is reported").at(source)
            if control.is_recorded(name) and not ctx.late:
                ctx.warn(f"'{name}' was recorded more than once, and only the last value is kept")
            control.record(name, value, marks)
