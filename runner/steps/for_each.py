"""`for_each`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, TypedDict

from runner.expr import Scope, render, to_text
from runner.expr.marks import Mark, MarkedList, with_marks
from runner.expr.shapes import NUMBER, Shape, list_of, record
from runner.results.step_result import ReadableResult
from runner.spec.names import Names
from runner.spec.step import Contents
from runner.steps.base import Context
from runner.steps.control import Checker, Control, ControlVerb
from runner.steps.items import item_shape, items_of


class Passes(TypedDict):
    items: Annotated[Sequence[object], "For each pass, its results by id."]


class ForEach(ControlVerb[Passes]):
    schema = """
        doc: Run steps for each item of a list.
        literal: true
        required: [in, steps]
        properties:
          in: {doc: "The list. A mapping gives items with `key` and `value`.", type: [array, object]}
          as: {doc: The item's name. `index` counts from 1., is: identifier, literal: true, default: item}
          steps: {doc: The steps of one pass., is: steps, literal: true}
    """
    is_announced = True
    can_run_in_background = True
    stops_itself = True

    @classmethod
    def contents(cls, arguments: object) -> Contents:
        if not isinstance(arguments, Mapping):
            return Contents()
        return Contents(steps=arguments.get("steps"), inner_names=[to_text(arguments.get("as", "item")), "index"])

    @property
    def item_name(self) -> str:
        return str(self.arguments.get("as", "item"))

    def check_with(self, names: Names, checker: Checker) -> Shape:
        inner = names.plus(**{self.item_name: item_shape(self.arguments["in"], names), "index": NUMBER})
        return record(items=list_of(checker.block(self.step.children, replace(inner, certain=False))))

    def describe(self) -> str:
        return f"{self.item_name} in {to_text(self.arguments['in'])}"

    def inner_scopes(self, scope: Scope) -> Iterator[Scope]:
        items = render(self.arguments["in"], scope)
        for index, item in enumerate(items if isinstance(items, list) else (), 1):
            yield {**scope, "index": index, self.item_name: item}

    async def run_with(self, ctx: Context[Passes], control: Control) -> None:
        items, marks = items_of(self.arguments["in"], ctx.scope)
        ctx.result["items"] = passes = MarkedList([], control.marks)
        ctx.proceed()
        if not len(items):
            control.skip_checks(self.step.children, "its `for_each` had no item")
        for index, item in enumerate(items, 1):
            names = await control.run_within({"index": index, self.item_name: with_marks(item, marks)}, index=index)
            passes.append(defined := ReadableResult())
            defined.fill(names, control.marks & Mark.SECRET)
            # After a DNF the passes are not all there, so nothing that is computed over them is a measurement.
            passes.marks = control.marks | (Mark.DNF if control.after_dnf else Mark.NONE)
            if control.status != "ok" or control.stopped:
                return
