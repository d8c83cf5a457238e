"""`report.notes`: each a text, or `{text, if}`."""

from collections.abc import Mapping
from dataclasses import replace

from runner.expr import ExprError, Scope, bare, render, to_text
from runner.expr.template import shown_document
from runner.spec.names import UNKNOWN, Names
from runner.spec.nodes import listed
from runner.spec.schema.checking import conform


def check(node: object, names: Names) -> None:
    for note in listed(node):
        text, where = note, names
        if isinstance(note, Mapping):
            text = note["text"]
            if "if" in note:
                names.condition(note["if"])
                where = replace(names, certain=names.surely(note["if"]))
        where.text(text)
        if where.certain and (value := where.known(text)) is not UNKNOWN:
            with where.reporting(text):
                _require_text(value, may_be_list=text is node)


def texts(node: object, scope: Scope) -> list[str]:
    """Those to print, with their secrets masked. The text of a note whose `if` does not hold is not evaluated."""
    found = []
    for note in listed(node):
        if isinstance(note, Mapping) and not _holds(note.get("if", True), scope):
            continue
        text = note["text"] if isinstance(note, Mapping) else note
        try:
            _require_text(render(text, scope), may_be_list=text is node)
        except ExprError as error:
            raise error.at(text) from None
        found += listed(shown_document(text, scope))
    return [to_text(note) for note in found if note != ""]


def _holds(condition: object, scope: Scope) -> bool:
    try:
        return bare(condition).holds(scope)
    except ExprError as error:
        raise error.at(condition) from None


def _require_text(value: object, *, may_be_list: bool) -> None:
    """One expression may give all the notes, but not an `if`: its result is never evaluated again."""
    for each in listed(value) if may_be_list and value is not None else [value]:
        conform(each, "report_note", "text")
