"""One YAML file as positioned nodes, with text kept as typed."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from runner.expr import number
from runner.expr.values import brief
from runner.spec.nodes import Map, Seq, Text, key_of, position
from runner.spec.problems import BadInput, Position, Problem

MAX_FILE_BYTES = 4 * 2**20
MAX_DEPTH = 60
MAX_VALUES = 200_000
_TOO_DEEP = f"nesting is beyond the limit of {MAX_DEPTH} levels"
_NO_BREAK_SPACE_AS_SYNTAX = re.compile(r"[ -]*(?:[\w-]+:)?\xa0")

_WORDS: dict[str, Any] = (
    dict.fromkeys(("true", "True", "TRUE"), True)
    | dict.fromkeys(("false", "False", "FALSE"), False)
    | dict.fromkeys(("", "~", "null", "Null", "NULL"))
)


def read(path: Path, problems: list[Problem]) -> Any:
    """The document in `path`. What stops the reading is raised; duplicate keys go to `problems`."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput([Problem(Position(path), f"cannot read the file: {error.strerror}")]) from None
    if len(data) > MAX_FILE_BYTES:
        raise _fatal(Position(path), f"the file is beyond the limit of {MAX_FILE_BYTES // 2**20} MiB for a scenario")
    try:
        document = _Builder(path, iter(yaml.parse(data, Loader=yaml.CBaseLoader)), problems).document()
        _refuse_swallowed_question_marks(path, data)
        return document
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, data, error) from None
    except yaml.reader.ReaderError as error:
        where = Position(path, data.count(b"\n", 0, error.position) + 1)
        raise _fatal(where, f"this is not UTF-8 text ({error.reason}): save the file as UTF-8") from None


def _fatal(where: Position, message: str) -> BadInput:
    return BadInput([Problem(where, message)])


def _refuse_swallowed_question_marks(path: Path, data: bytes) -> None:
    """In […] or {…} the parser takes the `?` of `?q=1` for the mark of a key, and gives the mapping {q=1: null}."""
    if b"?" not in data:
        return
    tokens: Iterator[Any] = yaml.scan(data, Loader=yaml.CBaseLoader)
    for mark, text in itertools.pairwise(tokens):
        if isinstance(mark, yaml.KeyToken) and isinstance(text, yaml.ScalarToken) and text.plain:
            start, end = mark.start_mark, mark.end_mark
            written = start.index < end.index  # A key without a `?` has a token too, of no width.
            if written and end.index == text.start_mark.index:
                where = Position(path, start.line + 1, start.column + 1)
                raise _fatal(where, f"inside {{…}} or […] text that starts with ? {_in_quotes(f'?{text.value}')}")


def _in_quotes(text: str) -> str:
    return f"needs quotes: write {brief(text)}"


def _quoting_hint(line: str, column: int, error: yaml.MarkedYAMLError) -> str:
    """The working form of text in which YAML took a character for its own syntax."""
    if error.context in ("while scanning an alias", "while scanning an anchor") and error.context_mark:
        column = error.context_mark.column
    before, after = line[:column], line[column:]
    if not after.strip():
        return ""
    head = re.split(r"[\[{,]|: |- ", before)[-1].lstrip()
    if not head and after[0] in ":?@%`*|>":
        # An item of a list is shown. The value of a key may be a password that nothing has marked as secret yet.
        item = re.split(r"[,\]}]", after)[0].rstrip() if before.rstrip().endswith(("[", ",")) else f"{after[0]}…"
        return f"; text that starts with {after[0]} {_in_quotes(item)}"
    if head and after[0] in ":[{":
        return f"; text with {after[0]} in it {_in_quotes(f'…{after[0]}…')}"
    if before.rstrip().endswith(("]", "}", '"', "'")):
        return "; text that starts with a bracket or a quote goes in quotes as a whole, as in '[ -f a ] && b'"
    return ""


def _syntax_error(path: Path, data: bytes, error: yaml.MarkedYAMLError) -> BadInput:
    mark = error.problem_mark or error.context_mark
    assert mark is not None
    lines = data.decode("utf-8-sig", errors="replace").split("\n")[: mark.line + 1]
    line = "".join(lines[mark.line :])
    unseen = [n for n, each in enumerate(lines, 1) if _NO_BREAK_SPACE_AS_SYNTAX.match(each)]
    message = f"not valid YAML: {error.problem}" + (f" ({error.context})" if error.context else "")
    if "nesting depth" in (error.problem or ""):  # the parser's own limit, which it can reach while looking ahead
        message = _TOO_DEEP
    elif unseen:
        message += f"; line {unseen[-1]} has a no-break space, as text copied from a web page does: type a plain one"
    elif line.startswith("```"):
        message += "; remove the ``` lines, which are Markdown"
    elif re.match(r" *\t", line):
        message += "; indent with spaces, not tabs"
    elif "\u00a0" in line:
        message += "; the line has a no-break space, so retype its spaces"
    elif "${{" in line and "flow" in (error.context or ""):
        message = 'inside {…} or […] YAML needs an expression in quotes: write "${{ … }}"'
    elif "mapping values" in (error.problem or ""):
        message += "; check the indentation, and put text that has ': ' in quotes"
    elif "escape" in (error.problem or ""):
        message += "; text with a backslash needs 'single quotes'"
    else:
        message += _quoting_hint(line, mark.column, error)
    return _fatal(Position(path, mark.line + 1, mark.column + 1), message)


class _Builder:
    """Builds from events, so that the limits apply before a deep or aliased document can do harm."""

    def __init__(self, path: Path, events: Iterator[Any], problems: list[Problem]) -> None:
        self.path, self.events, self.problems = path, events, problems
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        self.values = 0
        self.deepest = 0

    def document(self) -> Any:
        documents = []
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._node(next(self.events), 0)
                if value is not None:
                    documents.append(value)
                if len(documents) > 1:
                    raise _fatal(self._at(event), "a second YAML document starts here: keep one scenario in a file")
        return documents[0] if documents else None

    def _at(self, event: Any) -> Position:
        return Position(self.path, event.start_mark.line + 1, event.start_mark.column + 1)

    def _count(self, event: Any, values: int, depth: int) -> None:
        self.values += values
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise _fatal(self._at(event), _TOO_DEEP)
        if self.values > MAX_VALUES:
            raise _fatal(self._at(event), f"with its aliases the file is beyond the limit of {MAX_VALUES:,} values")

    def _node(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise _fatal(self._at(event), f"no finished anchor &{event.anchor} comes before this alias")
            value, values, height = self.anchors[str(event.anchor)]
            self._count(event, values, depth + height)
            return value
        if event.tag and event.tag != "tag:yaml.org,2002:str":
            raise _fatal(self._at(event), f"YAML tags ({event.tag}) are not used here: put the text in quotes")
        before, deepest, self.deepest = self.values, self.deepest, depth
        # Each list or mapping is a level, also an empty one. `depth` counts those around this node.
        self._count(event, 1, depth if isinstance(event, yaml.ScalarEvent) else depth + 1)
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(event, depth)
        else:
            value = self._mapping(event, depth)
        if event.anchor:
            self.anchors[event.anchor] = value, self.values - before, self.deepest - depth
        self.deepest = max(self.deepest, deepest)
        return value

    def _text(self, event: Any) -> Text:
        text = Text(event.value)
        text.position = self._at(event)
        return text

    def _scalar(self, event: Any) -> Any:
        if event.style or event.tag:
            return self._text(event)
        if event.value in _WORDS:
            return _WORDS[event.value]
        found = number(event.value)
        return self._text(event) if found is None else found

    def _sequence(self, start: Any, depth: int) -> Seq:
        items = Seq(self._at(start))
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.places[len(items)] = self._at(event)
            items.append(self._node(event, depth + 1))
        return items

    def _mapping(self, start: Any, depth: int) -> Map:
        mapping = Map(self._at(start))
        bases = []
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise _fatal(self._at(event), "a key must be plain text; an expression is written ${{ … }}")
            key, first = self._text(event), next(self.events)
            value = self._node(first, depth + 1)
            if key == "<<" and not event.style:
                bases += value if isinstance(value, list) else [value]
            elif key in mapping:
                earlier = position(key_of(mapping, key))
                assert earlier is not None
                message = f"the key '{key}' is on line {earlier.line} and again on line {key.position.line}: keep one"
                self.problems.append(Problem(key.position, message))
            else:
                mapping[key], mapping.places[key] = value, self._at(first)
        for base in bases:
            if not isinstance(base, Map):
                raise _fatal(mapping.position, "`<<` merges a mapping, or a list of mappings")
            for name in base:
                if name not in mapping:
                    mapping[name], mapping.places[name] = base[name], base.places[name]
        return mapping
