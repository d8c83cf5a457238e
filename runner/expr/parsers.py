"""Text to data: what `parse` means, in a probe, a command and the filter alike."""

import csv
import io
import json
import re
from collections.abc import Mapping
from typing import Any

from runner.expr.errors import ExprError, suggest
from runner.expr.values import brief, number, to_text


class ParseError(ExprError):
    """The text is not in the form that `parse` named."""


def _cell(text: str | None) -> Any:
    if text is None:
        return None
    found = number(text.strip())
    return text if found is None else found


def _json(text: str, line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ParseError(f"not JSON at line {line + error.lineno - 1} ({error.msg}): {brief(text)}") from None


def _jsonl(text: str) -> list[Any]:
    return [_json(line, n) for n, line in enumerate(text.split("\n"), 1) if line.strip()]


def _csv(text: str) -> list[dict[str, Any]]:
    first = next((line for line in text.splitlines() if line.strip()), "")
    unquoted = re.sub(r'"[^"]*"', "", first)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=max(",;\t", key=unquoted.count), skipinitialspace=True, strict=True
    )
    header: list[str] = []
    rows = []
    try:
        for cells in reader:
            if not any(cell.strip() for cell in cells):
                continue
            if not header:
                header = _header(cells, reader.line_num)
            elif [cell.strip() for cell in cells] == header:
                raise ParseError(f"CSV line {reader.line_num} repeats the header: remove it")
            elif len(cells) < len(header) or any(cell.strip() for cell in cells[len(header) :]):
                raise ParseError(
                    f"CSV line {reader.line_num} has {len(cells)} columns, but the header ({brief(first)}) has "
                    f"{len(header)}: the header must come first, and a value with a separator in it needs quotes"
                )
            elif any(cell.strip() for name, cell in zip(header, cells, strict=False) if not name):
                raise ParseError(f"CSV line {reader.line_num} has a value in a column that the header does not name")
            else:
                rows.append({name: _cell(cell.strip()) for name, cell in zip(header, cells, strict=False) if name})
    except csv.Error as error:
        raise ParseError(f"not CSV at line {reader.line_num}: {error}") from None
    return rows


def _header(cells: list[str], line: int) -> list[str]:
    names = [cell.strip() for cell in cells]
    while not names[-1]:
        names.pop()
    for name in names:
        if name and names.count(name) > 1:
            raise ParseError(f"the CSV header on line {line} has the column {brief(name)} twice: rename one")
    return names


def _prometheus(text: str) -> list[dict[str, Any]]:
    from prometheus_client.parser import text_string_to_metric_families

    # Given the TYPE lines, the library renames a counter `foo` to `foo_total`. Names must stay as exposed.
    types = dict(re.findall(r"^#\s+TYPE\s+(\S+)\s+(\w+)", text, re.MULTILINE))
    lines = "\n".join(line for line in text.split("\n") if not line.lstrip().startswith("#"))
    try:
        return [
            {"name": each.name, "labels": each.labels, "value": each.value, "type": _sample_type(each.name, types)}
            for family in text_string_to_metric_families(lines)
            for each in family.samples
        ]
    except (ValueError, IndexError) as error:
        raise ParseError(f"not Prometheus text ({error}): {brief(text)}") from None


def _sample_type(name: str, types: Mapping[str, str]) -> str:
    """`counter` for whatever only rises, which includes the parts of a histogram or summary."""
    if name in types:
        return types[name]
    family, _, suffix = name.rpartition("_")
    if suffix in ("total", "count", "sum", "bucket") and types.get(family) in ("counter", "histogram", "summary"):
        return "counter"
    return "untyped"


def regex(pattern: str) -> re.Pattern[str]:
    """The pattern of `parse: {regex: …}`, in which ^ and $ match at each line."""
    try:
        compiled = re.compile(re.sub(r"(?<!\\)\(\?<(?=\w)", "(?P<", pattern), re.MULTILINE)
    except re.error as error:
        raise ExprError(f"bad regular expression {brief(pattern)}: {error}") from None
    if not compiled.groupindex:
        raise ExprError(f"the regular expression {brief(pattern)} names no group: write (?P<name>…)")
    return compiled


_FORMS = {"text": str, "json": _json, "jsonl": _jsonl, "csv": _csv, "prometheus": _prometheus}


def parse(text: str, form: str | Mapping[str, Any] = "text", file: str | None = None) -> Any:
    """`text` as data. A regex gives a row per match: its groups, `file`, and `n`, the match's number from 1."""
    if isinstance(form, Mapping):
        matches = regex(to_text(form["regex"])).finditer(text.replace("\r\n", "\n"))
        return [
            {"file": file, "n": n} | {name: _cell(group) for name, group in match.groupdict().items()}
            for n, match in enumerate(matches, 1)
        ]
    if form not in _FORMS:
        raise ExprError(f"unknown parse {brief(form)}{suggest(str(form), _FORMS)}")
    return _FORMS[form](text)  # type: ignore[operator]
