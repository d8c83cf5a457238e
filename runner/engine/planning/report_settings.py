"""A scenario's `report` key: checked by `validate`, and evaluated into what the run folder keeps."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from runner.engine.planning import notes
from runner.expr import ExprError, Scope, bare, has_expression, render, to_text
from runner.expr.errors import suggest
from runner.expr.shapes import ANY, record
from runner.expr.template import shown_document
from runner.judging.checks import assertions
from runner.judging.directions import undirected
from runner.judging.pairs import require_one_layer
from runner.judging.rows import label
from runner.report.formats.templates import render_users
from runner.results.folder import RunFolder, to_json
from runner.results.settings import RowAssertion
from runner.results.stored import BASELINE, read_stored
from runner.spec.names import Names
from runner.spec.nodes import folder_of, key_of, listed, position
from runner.spec.problems import BadInput, Problem
from runner.spec.schema.checking import conform

Node = Mapping[str, Any]

_BEFORE_SETUP = ("tables", "compare", "template")


def check(node: Node | None, names: Names, axes: Collection[str] = (), recorded: Sequence[str] = ()) -> None:
    """`axes` is the scenario's `matrix`, and `recorded` the names that `record` steps give."""
    if not node:
        return
    names = names.at(node)
    early = _only(names, "params", "thresholds", "env", "run")
    for key in _BEFORE_SETUP:
        early.text(node.get(key))
    notes.check(node.get("notes"), early.apart())
    early.conform({key: node[key] for key in _BEFORE_SETUP if key in node}, "report")
    for source in node.get("conditions", {}).values():
        names.apart().bare(source)

    def require_recorded(name: Any) -> None:
        if not has_expression(name) and name not in recorded:
            names.problem(name, f"no `record` step gives '{name}'{suggest(str(name), recorded)}")

    for table in node.get("tables", ()):
        for name in () if "from" in table else table.get("columns", {}).values():
            require_recorded(name)
    if compare := node.get("compare"):
        _check_compare(compare, early.at(compare), axes)
        for name in (*listed(compare.get("values")), *compare.get("better", ())):
            require_recorded(name)
        written = [name for name in listed(compare.get("values")) if name in recorded]
        if not any(map(has_expression, compare.get("better", ()))):
            for name in undirected(written, compare.get("better", {})):
                names.problem(name, _no_direction(name))
    row = record(**dict.fromkeys(recorded, ANY))
    judging = _only(names, "params", "thresholds").plus(row=row, matrix=record(**dict.fromkeys(axes, ANY)))
    judging = judging.in_check()
    judging = judging.plus(baseline=row if compare else replace(record(), hint=": it needs `report.compare`"))
    for assertion in assertions(node.get("assert")):
        judging.condition(assertion["that"])
        judging.apart().text(assertion.get("name"))
        judging.text(assertion.get("known_gap"))
        if "show" in assertion:
            names.problem(assertion["show"], "`show` is for the checks of steps, not for `report.assert`")
    if isinstance(template := early.known(node.get("template")), str) and template:
        try:
            render_users(names.folder / template, None)
        except BadInput as error:
            names.problems += [Problem(p.where or position(node["template"]), p.message) for p in error.problems]


def _no_direction(name: str) -> str:
    return f"'{name}' does not say which way is better: add `better: {{{name}: lower}}`, or higher, to `compare`"


def _only(names: Names, *kept: str) -> Names:
    return replace(names, shapes={name: shape for name, shape in names.shapes.items() if name in kept})


def _check_compare(compare: Node, names: Names, axes: Collection[str]) -> None:
    if "run" in compare and "baseline" in compare:
        message = "`baseline` goes with `axis`; with `run`, that run is the baseline"
        names.problem(key_of(dict(compare), "baseline"), message)
    if not isinstance(axis := names.known(compare.get("axis")), str):
        return
    if axis not in axes:
        names.problem(compare["axis"], f"the matrix has no axis '{axis}'{suggest(axis, axes)}")
        return
    # A baseline that a param leaves out of an axis is a shorter run, and no mistake.
    values = axes[axis] if isinstance(axes, Mapping) else None
    if "baseline" in compare and isinstance(values, list):
        written = [value.get("name") if isinstance(value, Mapping) else value for value in values]
        baseline = names.known(compare["baseline"])
        if isinstance(baseline, str | int | float) and not any(map(has_expression, written)):
            labels, wanted = list(map(label, written)), label(baseline)
            if wanted not in labels:
                message = f"the axis '{axis}' has no value '{wanted}'{suggest(wanted, labels)}"
                names.problem(key_of(dict(compare), "baseline"), message)


def prepare(node: Node | None, scope: Scope, folder: Path, run: RunFolder) -> dict[str, Any]:
    """The settings as `Results.report`. The files that they name are copied, so that the run folder is enough."""
    if not node:
        return {}
    folder = folder_of(node, folder)
    try:
        written = {key: node[key] for key in _BEFORE_SETUP if key in node}
        real: dict[str, Any] = render(written, scope)  # it names the files, and `found` is written down
        conform(real, "report")
        found: dict[str, Any] = shown_document(written, scope)
        conform(found, "report")
        found["notes"] = notes.texts(node.get("notes"), scope)
    except ExprError as error:
        raise BadInput([Problem(position(error.where) or getattr(error, "where", None), str(error))]) from None
    for table in found.get("tables", ()):
        table |= {key: to_text(table[key]) for key in ("title", "from") if key in table}
    if compare := found.get("compare"):
        compare |= {key: to_text(compare[key]) for key in ("axis", "baseline") if key in compare}
        compare["values"] = listed(compare.get("values"))
        if names := undirected(compare["values"], compare.get("better", {})):
            raise BadInput([Problem(position(node["compare"]), _no_direction(name)) for name in names])
        if compare.get("run"):  # a param that was left empty means that there is no baseline yet
            _copy_baseline(folder / real["compare"]["run"], scope, run)
    found["assert"] = stored_checks(node)
    if template := real.get("template"):
        render_users(folder / template, None)
        name = Path(template).name if template == found["template"] else "template" + Path(template).suffix
        found["template"] = run.link(run.write(f"template/{name}", (folder / template).read_bytes()))
    return found


def _copy_baseline(path: Path, scope: Scope, run: RunFolder) -> None:
    if (run.path / BASELINE).is_file() and run.journal.is_file():
        return  # a resumed run keeps the baseline that it began with
    earlier = read_stored(path)
    if run.journal.is_file():
        require_one_layer(earlier, run.read().results.layer)
    run.write(BASELINE, to_json(earlier))


def stored_checks(node: Node) -> list[RowAssertion]:
    return [_stored_check(each) for each in assertions(node.get("assert"))]


def _stored_check(assertion: Node) -> RowAssertion:
    where = position(assertion["that"])
    return cast(RowAssertion, {**assertion, "where": f"{where.file.name}:{where.line}" if where else None})


def conditions(node: Node | None, scope: Scope) -> dict[str, str]:
    """One that cannot be evaluated says so in its place: a label is no reason to lose a run."""
    found = {}
    for name, source in (node or {}).get("conditions", {}).items():
        try:
            found[str(name)] = to_text(bare(source).shown(scope))
        except ExprError as error:
            found[str(name)] = f"unknown ({error})"
    return found
