"""`table`: rows for a CSV in the run folder."""

from typing import Annotated, Any, TypedDict

from runner.expr import ExprError, NeverRan, NoData, Scope, bare, render_shown, render_text
from runner.expr.marks import with_marks
from runner.expr.shapes import NUMBER, Shape, list_of, record
from runner.results.rows import Rows
from runner.results.secrets import Data
from runner.spec.names import Names
from runner.spec.schema.checking import conform
from runner.steps.base import Context
from runner.steps.control import Checker, Control, ControlVerb
from runner.steps.items import item_shape, items_of


class TableRows(TypedDict):
    rows: Annotated[Rows, "The rows that this step added."]


class WriteTable(ControlVerb[TableRows]):
    schema = """
        doc: Add rows to `<name>.csv` in the run folder.
        literal: true
        required: [name, columns]
        properties:
          name: {doc: The file's name without `.csv`., is: label}
          in:
            doc: A list, with a row for each `item` and its `index` (from 1). Without it there is one row.
            type: [array, object]
          columns:
            doc: Headings and their expressions.
            literal: true
            minProperties: 1
            values: {is: bare, literal: true}
    """
    bare_keys = ("columns",)
    is_announced = True

    def check_with(self, names: Names, checker: Checker) -> Shape:
        """To put a value in a table is not to act on it."""
        kept = names.apart()
        shape = self.check(kept)
        kept.conform(self.arguments, "step", self.step.verb)
        names.reads.include_step_keys(kept.reads)
        if self.step.id:
            checker.keep(self.step.id, kept.reads, names)
        return shape

    def check(self, names: Names) -> Shape:
        names.text(self.arguments["name"])
        inner = (
            names.plus(item=item_shape(self.arguments["in"], names), index=NUMBER) if "in" in self.arguments else names
        )
        columns = {str(heading): inner.bare(source) for heading, source in self.arguments["columns"].items()}
        return record(rows=list_of(record(**columns)))

    def describe(self) -> str:
        return f"{self.arguments['name']}.csv"

    async def run_with(self, ctx: Context[TableRows], control: Control) -> None:
        name = render_text(self.arguments["name"], ctx.scope)
        if name != render_shown(self.arguments["name"], ctx.scope):
            raise ExprError("a table's name becomes a file's, so it cannot hold a secret").at(self.arguments["name"])
        conform(name, "label")
        scope = dict(ctx.scope)
        gaps: dict[str, str] = {}
        rows = ctx.rows(".rows.jsonl")
        batch = []
        items, marks = items_of(self.arguments.get("in", [None]), scope)
        for index, item in enumerate(items, 1):
            if "in" in self.arguments:
                scope.update(item=with_marks(item, marks), index=index)
            batch.append({heading: Data(self._cell(heading, scope, gaps)) for heading in self.arguments["columns"]})
            if len(batch) == 1000:
                rows.extend(batch)
                batch.clear()
        rows.extend(batch)
        for heading, reason in gaps.items():
            ctx.warn(f"{name}.csv has empty cells under '{heading}': {reason}")
        ctx.result["rows"] = rows
        ctx.table(name, rows)

    def _cell(self, heading: str, scope: Scope, gaps: dict[str, str]) -> Any:
        source = self.arguments["columns"][heading]
        try:
            return bare(source).shown(scope)
        except ExprError as error:
            if isinstance(error, NeverRan) or not isinstance(error, NoData):
                raise error.at(source) from None
            gaps.setdefault(heading, str(error))
            return None
