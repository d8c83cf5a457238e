"""`${{ … }}` inside text, and inside whole documents."""

import functools
import operator
import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from runner.expr.errors import ExprError
from runner.expr.expression import Expression, Scope, expression
from runner.expr.marks import Mark, MarkedDict, Watcher
from runner.expr.syntax import STRING
from runner.expr.values import brief, present, to_text

T = TypeVar("T")

_TOKEN = re.compile(rf"{STRING}|[{{}}]", re.DOTALL)


def split(text: str) -> tuple[str | Expression, ...]:
    """`text` as its literal parts and its expressions, in order."""
    try:
        return _split(str(text)) if "${{" in text else (str(text),)
    except ExprError as error:
        raise error.at(text) from None


@functools.lru_cache(maxsize=4096)
def _split(text: str) -> tuple[str | Expression, ...]:
    parts: list[str | Expression] = []
    done = 0
    while (start := text.find("${{", done)) >= 0:
        end = _closing(text, start + 3)
        parts += [text[done:start], expression(text[start + 3 : end])]
        done = end + 2
    return tuple(part for part in (*parts, text[done:]) if part != "")


def _closing(text: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        if token[0] == "}" and depth == 0 and text.startswith("}}", token.start()):
            return token.start()
        depth += {"{": 1, "}": -1}.get(token[0], 0)
    opened = text[start - 3 :].split("\n")[0][:60]
    raise ExprError(f"`{opened}` is not closed: end it with }}}}, or write ${{{{ '${{{{' }}}} for the characters")


def expressions_in(value: object) -> Iterator[Expression]:
    """Every expression in the text of a document's keys and values."""
    if isinstance(value, str):
        yield from (part for part in split(value) if isinstance(part, Expression))
    elif isinstance(value, Mapping | list | tuple):
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from expressions_in(item)


def has_expression(value: object) -> bool:
    return next(expressions_in(value), None) is not None


def render(value: object, scope: Scope) -> Any:
    """A document as plain data with its expressions replaced, once. A lone expression keeps its type."""
    if isinstance(value, Mapping):
        return {key: render(item, scope) for key, item in with_keys_filled(value, scope).items()}
    if isinstance(value, list | tuple):
        return [render(item, scope) for item in value]
    if not isinstance(value, str):
        return value
    parts = split(value)
    try:
        if len(parts) == 1:
            return parts[0] if isinstance(parts[0], str) else parts[0].evaluate(scope)
        pieces = [part if isinstance(part, str) else present(part.evaluate(scope), part.source) for part in parts]
        if any(isinstance(piece, bytes) for piece in pieces):
            return b"".join(piece if isinstance(piece, bytes) else to_text(piece).encode() for piece in pieces)
        return "".join(map(to_text, pieces))
    except ExprError as error:
        raise error.at(value) from None


def with_keys_filled(mapping: Mapping[Any, T], scope: Scope) -> dict[str, T]:
    """The mapping with the expressions in its keys replaced, and its values as they are."""
    filled = {}
    for written, item in mapping.items():
        key = render_text(written, scope) if isinstance(written, str) else str(written)
        if key in filled:
            raise ExprError(f"two keys come out as {brief(key)}").at(written)
        filled[key] = item
    return filled


def render_marked(value: object, scope: Scope) -> tuple[Any, Mark]:
    """What `render` gives, and its marks. A mapping keeps those of each key itself, so one secret spoils no more."""
    if isinstance(value, Mapping):
        marked = MarkedDict()
        with Watcher() as keys:
            written = with_keys_filled(value, scope)
        for key, item in written.items():
            marked.put(key, *render_marked(item, scope))
        return marked, keys.marks
    if isinstance(value, list):
        items = [render_marked(item, scope) for item in value]
        return [item for item, _ in items], functools.reduce(operator.or_, (marks for _, marks in items), Mark.NONE)
    with Watcher() as read:
        rendered = render(value, scope)
    return rendered, read.marks


def render_shown(value: object, scope: Scope) -> str:
    """A text for a report or the terminal, with a mask in place of each part that was computed from a secret."""
    if not isinstance(value, str):
        return to_text(value)
    try:
        parts = [part if isinstance(part, str) else present(part.shown(scope), part.source) for part in split(value)]
        return "".join(map(to_text, parts))
    except ExprError as error:
        raise error.at(value) from None


def shown_document(value: object, scope: Scope) -> Any:
    """What `render` gives, but with each text that was computed from a secret as `render_shown` gives it."""
    if isinstance(value, Mapping):
        return {render_shown(str(key), scope): shown_document(item, scope) for key, item in value.items()}
    if isinstance(value, list):
        return [shown_document(item, scope) for item in value]
    rendered, marks = render_marked(value, scope)
    return render_shown(value, scope) if Mark.SECRET in marks else rendered


def render_text(value: object, scope: Scope) -> str:
    try:
        return to_text(render(value, scope))
    except ExprError as error:
        raise error.at(value) from None
