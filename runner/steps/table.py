"""`table`: rows for a CSV in the run folder."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, TypedDict

from runner.expr import ExprError, NeverRan, NoData, Scope, bare, render_shown, render_text, to_text
from runner.expr.deadline import check_time
from runner.expr.errors import suggest
from runner.expr.marks import Mark, with_marks
from runner.expr.shapes import ANY, NUMBER, Shape, list_of, record
from runner.expr.values import brief, kind
from runner.results.rows import Rows
from runner.results.secrets import Data
from runner.spec.names import Names
from runner.spec.schema.checking import conform
from runner.steps.base import Context
from runner.steps.control import Checker, Control, ControlVerb
from runner.steps.items import item_shape, items_of

MAX_COLUMNS = 1000
_BY_HEADING = "give `columns` headings and expressions, as in {value: item}"

Gaps = dict[str, str]  # why the first empty cell under each heading is empty


class TableRows(TypedDict):
    rows: Annotated[Rows, "The rows that this step added."]


class WriteTable(ControlVerb[TableRows]):
    schema = """
        doc: Add rows to `<name>.csv` in the run folder.
        literal: true
        required: [name]
        properties:
          name: {doc: The file's name without `.csv`., is: label}
          in:
            doc: A list, with a row for each `item` and its `index` (from 1). Without it there is one row.
            type: [array, object]
          columns:
            doc: >
              Headings and their expressions, or a list of the items' keys. The default is every key that any item
              has. A cell with no data is empty, and the report warns of it.
            literal: true
            forms:
              object: {minProperties: 1, values: {is: bare, literal: true}}
              array: {minItems: 1, items: {type: [string, number], literal: true}}
    """
    is_announced = True

    @property
    def has_expressions(self) -> bool:
        """Whether the columns are expressions, and not the items' keys."""
        return isinstance(self.arguments.get("columns"), Mapping)

    @property
    def bare_keys(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("columns",) if self.has_expressions else ()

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
        if not self.has_expressions:
            return record(rows=list_of(self._check_keys(names)))
        inner = (
            names.plus(item=item_shape(self.arguments["in"], names), index=NUMBER) if "in" in self.arguments else names
        )
        columns = {str(heading): inner.bare(source) for heading, source in self.arguments["columns"].items()}
        return record(rows=list_of(record(**columns)))

    def _check_keys(self, names: Names) -> Shape:
        """Gives the shape of a row."""
        if "in" not in self.arguments:
            names.problem(self.arguments, "a table needs `in`, or `columns` with headings and their expressions")
            return ANY
        item = item_shape(self.arguments["in"], names)
        if item.kind not in (None, "a mapping"):
            names.problem(self.arguments["in"], f"an item is {item.kind}, so it has no keys: {_BY_HEADING}")
            return ANY
        if "columns" not in self.arguments:
            return item
        columns: dict[str, Shape] = {}
        for written in self.arguments["columns"]:
            key = to_text(written)
            if "${{" in key or key.startswith(("item.", "item[")):
                names.problem(written, f"a list of `columns` has plain keys; for an expression, {_BY_HEADING}")
            elif key in columns:
                names.problem(written, f"`columns` has '{key}' twice")
            elif item.keys is not None and key not in item.keys:
                names.problem(written, f"no item has the key '{key}'{suggest(key, item.keys)}")
            columns[key] = (item.keys or {}).get(key, ANY)
        return record(**columns)

    def describe(self) -> str:
        return f"{self.arguments['name']}.csv"

    async def run_with(self, ctx: Context[TableRows], control: Control) -> None:
        name = render_text(self.arguments["name"], ctx.scope)
        if name != render_shown(self.arguments["name"], ctx.scope):
            raise ExprError("a table's name becomes a file's, so it cannot hold a secret").at(self.arguments["name"])
        conform(name, "label")
        gaps: Gaps = {}
        rows = ctx.rows(".rows.jsonl")
        batch = []
        for row in (self._computed_rows if self.has_expressions else self._copied_rows)(ctx.scope, gaps):
            batch.append(row)
            if len(batch) == 1000:
                rows.extend(batch)
                batch.clear()
        rows.extend(batch)
        for heading, reason in gaps.items():
            ctx.warn(f"{name}.csv has empty cells under '{heading}': {reason}")
        ctx.result["rows"] = rows
        ctx.table(name, rows)

    def _computed_rows(self, outer: Scope, gaps: Gaps) -> Iterator[object]:
        scope, columns = dict(outer), self.arguments["columns"]
        items, marks = items_of(self.arguments.get("in", [None]), scope)
        for index, item in enumerate(items, 1):
            if "in" in self.arguments:
                scope.update(item=with_marks(item, marks), index=index)
            yield {heading: Data(_cell(heading, source, scope, gaps)) for heading, source in columns.items()}

    def _copied_rows(self, scope: Scope, gaps: Gaps) -> Iterator[object]:
        items, marks = items_of(self.arguments["in"], scope)
        try:
            _require_mappings(items)
            if "columns" in self.arguments:
                keys: dict[str, object] = {to_text(key): to_text(key) for key in self.arguments["columns"]}
            else:
                keys = _every_key(items, marks)
        except ExprError as error:
            raise error.at(self.arguments["in"]) from None
        for item in items:
            of_item = {"item": with_marks(item, marks)}
            # The headings too are data: a program may have printed a secret as a key.
            yield Data({head: _cell(head, "item[key]", of_item | {"key": key}, gaps) for head, key in keys.items()})


def _require_mappings(items: Sequence[object]) -> None:
    """A null item is no data, as it is to an expression."""
    for index, item in enumerate(items, 1):
        if item is not None and not isinstance(item, Mapping):
            raise ExprError(f"item {index} is {kind(item)}, so it has no keys: {_BY_HEADING}")


def _every_key(items: Sequence[Mapping[object, object] | None], marks: Mark) -> dict[str, object]:
    """The keys by their headings, in the order in which they first appear."""
    if Mark.SECRET in marks:
        raise ExprError("the items are secret, so their keys cannot be headings: list the `columns`")
    keys: dict[str, object] = {}
    for item in items:
        check_time()
        for key in item or ():
            if keys.setdefault(to_text(key), key) != key:
                raise ExprError(f"two keys come out as the heading {brief(to_text(key))}")
        if len(keys) > MAX_COLUMNS:
            raise ExprError(f"the items are beyond the limit of {MAX_COLUMNS:,} different keys: list the `columns`")
    if items and not keys:
        raise ExprError("no item has a key, so the table would have no column")
    return keys


def _cell(heading: str, source: object, scope: Scope, gaps: Gaps) -> Any:
    try:
        return bare(source).shown(scope)
    except ExprError as error:
        if isinstance(error, NeverRan) or not isinstance(error, NoData):
            raise error.at(source) from None
        gaps.setdefault(heading, str(error))
        return None
