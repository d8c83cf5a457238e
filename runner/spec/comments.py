"""The comment at the end of a line of YAML, which the parser drops."""

import re
from contextlib import suppress

import yaml

from runner.spec.problems import Position


def comment_after(key: Position) -> str:
    """Empty if there is none, or if the key does not begin its line, so that the comment may be about another."""
    try:
        line = key.file.read_text(encoding="utf-8-sig").split("\n")[key.line - 1]
    except (OSError, UnicodeError, IndexError):
        return ""
    if line[: key.column - 1].strip():
        return ""
    for mark in re.finditer(r"\s#", line):
        with suppress(yaml.YAMLError):  # the mark is inside quotes, which are then left open
            list(yaml.scan(line[: mark.start()], Loader=yaml.CBaseLoader))
            return line[mark.end() :].strip()
    return ""
