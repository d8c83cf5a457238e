"""`table`: rows for a CSV in the run folder."""

from collections.abc import Mapping, Sequence
from typing import Any

from runner.expr import ExprError, NeverRan, NoData, Scope, bare, render_shown, render_text
from runner.expr.marks import Mark, MarkedList, Watcher, with_marks
from runner.expr.shapes import ANY, NUMBER, Shape, list_of, record
from runner.expr.template import render_marked
from runner.expr.values import is_list, kind
from runner.results.secrets import Data
from runner.spec.names import Names
from runner.spec.schema.checking import conform
from runner.steps.base import Context, Step


def items_of(source: Any, scope: Scope) -> tuple[Sequence[Any], Mark]:
    """What `in` gives to go through, and the marks of each item. A mapping's items have `key` and `value`."""
    items, marks = render_marked(source, scope)
    with Watcher() as read:
        if isinstance(items, Mapping):
            items = [{"key": key, "value": value} for key, value in items.items()]
        if not is_list(items):
            raise ExprError(f"`in` needs a list, not {kind(items)}").at(source)
    return items, marks | read.marks | (items.marks & Mark.SECRET if isinstance(items, MarkedList) else Mark.NONE)


def item_shape(source: Any, names: Names) -> Shape:
    shape = names.text(source)
    if shape.kind == "a mapping":
        return record(key=ANY, value=shape.item or ANY)
    if shape.kind not in (None, "a list"):
        names.problem(source, f"`in` needs a list, not {shape.kind}")
    return shape.item or ANY


class Table(Step[object]):
    def check(self, names: Names) -> Shape:
        names.text(self.value["name"])
        inner = names.plus(item=item_shape(self.value["in"], names), index=NUMBER) if "in" in self.value else names
        columns = {str(heading): inner.bare(source) for heading, source in self.value["columns"].items()}
        return record(rows=list_of(record(**columns)))

    def describe(self) -> str:
        return f"{self.value['name']}.csv"

    async def run(self, ctx: Context) -> None:
        name = render_text(self.value["name"], ctx.scope)
        if name != render_shown(self.value["name"], ctx.scope):
            raise ExprError("a table's name becomes a file's, so it cannot hold a secret").at(self.value["name"])
        conform(name, "label")
        scope = dict(ctx.scope)
        gaps: dict[str, str] = {}
        rows = ctx.rows(".rows.jsonl")
        batch = []
        items, marks = items_of(self.value.get("in", [None]), scope)
        for index, item in enumerate(items, 1):
            if "in" in self.value:
                scope.update(item=with_marks(item, marks), index=index)
            batch.append({heading: Data(self._cell(heading, scope, gaps)) for heading in self.value["columns"]})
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
            return bare(source).shown(scope)
        except ExprError as error:
            if isinstance(error, NeverRan) or not isinstance(error, NoData):
                raise error.at(source) from None
            gaps.setdefault(heading, str(error))
            return None
