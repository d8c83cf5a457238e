"""`table`: rows for a CSV in the run folder."""

from collections.abc import Mapping
from typing import Any

from runner.expr import ExprError, NeverRan, NoData, Scope, bare, render, render_text
from runner.expr.shapes import ANY, NUMBER, Shape, list_of, record
from runner.expr.values import is_list, kind
from runner.spec.names import Names
from runner.spec.schema import conform
from runner.steps.base import Context, Step


def items_of(source: Any, scope: Scope) -> Any:
    """What `in` gives to go through. A mapping's items have `key` and `value`."""
    items = render(source, scope)
    if isinstance(items, Mapping):
        return [{"key": key, "value": value} for key, value in items.items()]
    if not is_list(items):
        raise ExprError(f"`in` needs a list, not {kind(items)}").at(source)
    return items


def item_shape(source: Any, names: Names) -> Shape:
    shape = names.text(source)
    if shape.kind == "a mapping":
        return record(key=ANY, value=shape.item or ANY)
    if shape.kind not in (None, "a list"):
        names.problem(source, f"`in` needs a list, not {shape.kind}")
    return shape.item or ANY


class Table(Step):
    def check(self, names: Names) -> Shape:
        names.text(self.value["name"])
        inner = names.plus(item=item_shape(self.value["in"], names), index=NUMBER) if "in" in self.value else names
        columns = {str(heading): inner.bare(source) for heading, source in self.value["columns"].items()}
        return record(rows=list_of(record(**columns)))

    def describe(self) -> str:
        return f"{self.value['name']}.csv"

    async def run(self, ctx: Context) -> None:
        name = render_text(self.value["name"], ctx.scope)
        conform(name, "label")
        scope = dict(ctx.scope)
        gaps: dict[str, str] = {}
        rows = ctx.rows(".rows.jsonl")
        batch = []
        for index, item in enumerate(items_of(self.value.get("in", [None]), scope), 1):
            if "in" in self.value:
                scope.update(item=item, index=index)
            batch.append({heading: self._cell(heading, scope, gaps) for heading in self.value["columns"]})
            if len(batch) == 1000:
                rows.extend(batch)
                batch.clear()
        rows.extend(batch)
        for heading, reason in gaps.items():
            ctx.warn(f"{name}.csv has empty cells under '{heading}': {reason}")
        ctx.result["rows"] = rows
        ctx.table(name, rows)

    def _cell(self, heading: str, scope: Scope, gaps: dict[str, str]) -> Any:
        source = self.value["columns"][heading]
        try:
            return bare(source).evaluate(scope)
        except ExprError as error:
            if isinstance(error, NeverRan) or not isinstance(error, NoData):
                raise error.at(source) from None
            gaps.setdefault(heading, str(error))
            return None
