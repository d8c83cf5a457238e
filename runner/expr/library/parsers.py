"""Text to data: what `parse` means, in a probe, a command and the filter alike."""

import csv
import io
import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypedDict
from xml.etree import ElementTree

from runner.expr.errors import ExprError, suggest
from runner.expr.library.patterns import Pattern
from runner.expr.values import brief, number, to_text

MAX_JSON_DEPTH = 200
MAX_XML_DEPTH = MAX_JSON_DEPTH // 2  # an element is a mapping in a list
_decode_start = json.JSONDecoder().raw_decode
_PLAIN_DECIMAL = re.compile(r"-?[0-9]*(?:\.(?P<fraction>[0-9]+))?")
_OPENS_A_DOCUMENT = re.compile(r"\s*[\[{][ \t\r]*\n")
_CSV_QUOTING = (
    'a value with a separator or a quote in it goes in quotes, with its own quotes doubled: "{""a"": 1, ""b"": 2}"'
    "; for rows of JSON use a .jsonl file, or `parse: jsonl`"
)
_TYPE_LINE = re.compile(r'^[ \t]*#[ \t]*TYPE[ \t]+("(?:\\.|[^"\\\n])*"|\S+)[ \t]+(\w+)', re.MULTILINE)
# By a family's type, the suffixes of its samples and what each of them is.
_PARTS = {
    "counter": {"total": "counter", "created": "gauge"},
    "histogram": {"count": "counter", "sum": "counter", "bucket": "counter", "created": "gauge"},
    "summary": {"count": "counter", "sum": "counter", "created": "gauge"},
    "gaugehistogram": {"gcount": "gauge", "gsum": "gauge", "bucket": "gauge"},
    "info": {"info": "gauge"},
}


class Sample(TypedDict):
    """One line of a page of Prometheus metrics."""

    name: str
    labels: dict[str, str]
    value: float
    type: str


class ParseError(ExprError):
    """The text is not in the form that `parse` named."""


def _cell(text: str | None) -> object:
    """A value that is read to be judged: any spelling of a number, since programs print 1.5e-05 and +3."""
    if text is None:
        return None
    found = number(text.strip())
    digits = text.strip().lstrip("+-")
    if found is None or (isinstance(found, float) and digits.isdigit() and f"{abs(found):.0f}" != digits):
        return text
    return found


def _cell_to_send(text: str) -> int | float | str:
    """A number only if it is a plain decimal that keeps its digits: +15550100 is a telephone, and 1234e56 an id."""
    plain = _PLAIN_DECIMAL.fullmatch(text)
    found = number(text) if plain else None
    if plain is None or found is None:
        return text
    if isinstance(found, float):
        kept = f"{abs(found):.{len(plain['fraction'] or '')}f}"
        if kept.lstrip("0") != text.lstrip("-0"):
            return text
    return found


def _json(text: str, line: int = 1) -> object:
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        raise ParseError(f"not JSON at line {line + error.lineno - 1} ({error.msg}): {brief(text)}") from None
    except ValueError:
        limit = sys.get_int_max_str_digits()
        raise ParseError(f"the JSON from line {line} has a number beyond the limit of {limit:,} digits") from None
    except RecursionError:
        raise _too_deep(line) from None
    # Whatever masks, stores or sends the value recurses too, and from further down the stack than the parser.
    if text.count("[") + text.count("{") > MAX_JSON_DEPTH and _levels(value) > MAX_JSON_DEPTH:
        raise _too_deep(line)
    return value


def _too_deep(line: int) -> ParseError:
    return ParseError(f"the JSON from line {line} is nested beyond the limit of {MAX_JSON_DEPTH} levels")


def _levels(value: object) -> int:
    count, level = 0, [value]
    while containers := [each for each in level if isinstance(each, (list, dict))]:
        count += 1
        level = []
        for each in containers:
            level.extend(each.values() if isinstance(each, dict) else each)
    return count


def _jsonl(text: str) -> list[object]:
    if _OPENS_A_DOCUMENT.match(text):
        raise ParseError("this is JSON over several lines, but JSON Lines has a whole value on each: `jq -c` writes it")
    return [_json(line, n) for n, line in enumerate(text.split("\n"), 1) if line.strip()]


def _csv(text: str, value_of: Callable[[str], object] = _cell) -> list[dict[str, object]]:
    first = next((line for line in text.splitlines() if line.strip()), "")
    separator = max(",;\t", key=re.sub(r'"[^"]*"', "", first).count)
    csv.field_size_limit(sys.maxsize)  # Whoever read the text has limited its size.
    reader = csv.reader(io.StringIO(_unpadded(text, separator), newline=""), delimiter=separator, strict=True)
    header: list[str] = []
    rows = []
    try:
        for cells in reader:
            if not any(cells):
                continue
            if not header:
                header = _header(cells, reader.line_num)
            elif len(header) > 1 and [cell.strip() for cell in cells] == header:
                raise ParseError(f"CSV line {reader.line_num} repeats the header: remove it")
            elif len(cells) < len(header) or any(cell.strip() for cell in cells[len(header) :]):
                raise ParseError(
                    f"CSV line {reader.line_num} has {len(cells)} columns, but the header ({brief(first)}) has "
                    f"{len(header)}: the header must come first, and {_CSV_QUOTING}"
                )
            elif any(cell.strip() for name, cell in zip(header, cells, strict=False) if not name):
                raise ParseError(f"CSV line {reader.line_num} has a value in a column that the header does not name")
            else:
                rows.append({name: value_of(cell) for name, cell in zip(header, cells, strict=False) if name})
    except csv.Error as error:
        raise ParseError(f"not CSV at line {reader.line_num} ({error}): {_CSV_QUOTING}") from None
    return rows


def _unpadded(text: str, separator: str) -> str:
    """CSV without the spaces around its values. After `csv` has read it, they look like those inside quotes."""
    inside = rf"[^{separator}\r\n]"
    space = rf"[^\S{separator}\r\n]"
    quoted = r'"[^"]*+(?:""[^"]*+)*+"'
    value = re.compile(rf"(?={inside}){space}*+({quoted})?({inside}*+)")
    return value.sub(lambda match: (match[1] or "") + match[2].rstrip(), text)


def _header(cells: list[str], line: int) -> list[str]:
    names = [cell.strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    for name, count in Counter(names).items():
        if name and count > 1:
            raise ParseError(f"the CSV header on line {line} has the column {brief(name)} twice: rename one")
    return names


def _xml(text: str) -> dict[str, object]:
    try:
        root = ElementTree.fromstring(text.lstrip())
    except (ElementTree.ParseError, UnicodeError) as error:
        raise ParseError(f"not XML ({error}): {brief(text)}") from None
    return _element(root, 1)


def _element(element: ElementTree.Element, depth: int) -> dict[str, object]:
    """Children are always in a list, so that an expression which reads two also reads one."""
    if depth > MAX_XML_DEPTH:
        raise ParseError(f"the XML is nested beyond the limit of {MAX_XML_DEPTH} levels")
    children: dict[str, list[object]] = {}
    for child in element:
        children.setdefault(_local_name(child.tag), []).append(_element(child, depth + 1))
    text = "".join([element.text or "", *(child.tail or "" for child in element)]).strip()
    found: dict[str, object] = {"#text" if "text" in children else "text": _cell(text), **children}
    # Those without a namespace come first, and so keep their plain names.
    for name in sorted(element.attrib, key=lambda name: name.startswith("{")):
        key = _local_name(name)
        found[f"@{name}" if key in found else key] = _cell(element.attrib[name])
    return found


def _local_name(name: str) -> str:
    """ElementTree writes a name in a namespace as {uri}name."""
    return name.rpartition("}")[2]


def _prometheus(text: str) -> list[Sample]:
    from prometheus_client.parser import text_string_to_metric_families

    # Given the TYPE lines, the library renames a counter `foo` to `foo_total`. Names must stay as exposed.
    types = {_metric_name(name): word.lower() for name, word in _TYPE_LINE.findall(text)}
    lines = "\n".join(line for line in text.split("\n") if not line.lstrip().startswith("#"))
    try:
        return [
            {"name": each.name, "labels": each.labels, "value": each.value, "type": _sample_type(each.name, types)}
            for family in text_string_to_metric_families(lines)
            for each in family.samples
        ]
    except (ValueError, IndexError, OverflowError) as error:
        raise ParseError(f"not Prometheus text ({error}): {brief(text)}") from None


def _metric_name(written: str) -> str:
    """A name such as "q.len" stands in quotes, with the escapes of a label's value."""
    if not written.startswith('"'):
        return written
    return re.sub(r'\\([\\"n])', lambda match: "\n" if match[1] == "n" else match[1], written[1:-1])


def _sample_type(name: str, types: Mapping[str, str]) -> str:
    """`counter` for whatever only rises, which includes the parts of a histogram or summary."""
    if name in types:
        return types[name]
    family, _, suffix = name.rpartition("_")
    return _PARTS.get(types.get(family, ""), {}).get(suffix, "untyped")


def regex(source: str) -> Pattern:
    """The pattern of `parse: {regex: …}`, in which ^ and $ match at each line."""
    pattern = Pattern(source, lines=True)
    if not pattern.group_names:
        raise ExprError(f"the regular expression {brief(source)} names no group: write (?P<name>…)")
    return pattern


_FORMS: dict[str, Callable[[str], object]] = {
    "text": str,
    "json": _json,
    "jsonl": _jsonl,
    "csv": _csv,
    "xml": _xml,
    "prometheus": _prometheus,
}


def parse(text: str, form: str | Mapping[str, object] = "text", file: str | None = None) -> Any:
    """`text` as data. A regex gives a row per match: its groups, `file`, and `n`, the match's number from 1."""
    if isinstance(form, Mapping):
        matches = regex(to_text(form["regex"])).groups_in(text.replace("\r\n", "\n"))
        return [
            {"file": file, "n": n} | {name: _cell(group) for name, group in match.items()}
            for n, match in enumerate(matches, 1)
        ]
    if form not in _FORMS:
        raise ExprError(f"unknown parse {brief(form)}{suggest(str(form), _FORMS)}")
    return _FORMS[form](text)


def parser_for(form: str | Mapping[str, object]) -> Callable[[str], Any]:
    """`parse` for many texts of one form."""
    if form == "json":
        return _small_json
    return _FORMS[form] if isinstance(form, str) and form in _FORMS else partial(parse, form=form)


def _small_json(text: str) -> object:
    """A text this short cannot nest too deep, and one that is all one value needs none of the care of `_json`."""
    if len(text) <= 2 * MAX_JSON_DEPTH:
        try:
            value, end = _decode_start(text)
        except (ValueError, RecursionError):
            return _json(text)
        if end == len(text) or not text[end:].strip(" \t\r\n"):
            return value
    return _json(text)


def rows_to_send(text: str, form: str) -> list[Any]:
    """The rows of a load's `data`, as `csv` or `jsonl`. They go to another system, so text must stay text."""
    return _csv(text, _cell_to_send) if form == "csv" else _jsonl(text)
