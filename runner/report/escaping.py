"""Users' text, kept as text in each format."""

import re

from markupsafe import Markup

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
# Control characters, those that XML forbids, and those that reorder or break a line unseen.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# Only what Markdown would act on is escaped, so that results.md also reads well unrendered.
_MARKDOWN = re.compile(
    r"[\\`*\[\]|~$]|<(?![\s=])|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])"
    r"|^[#>]|^[-+=](?=[-=\s]|$)|(?<=\s)#(?=#*$)"
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?=\s|$)")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def printable(text: object) -> str:
    """Text that a terminal, a browser and an XML parser all show as it is. Line breaks and tabs stay."""
    plain = _COLOURS.sub("", str(text)).replace("\r\n", "\n")
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), plain)


def one_line(text: object) -> str:
    return re.sub(r"\s*[\n\t]\s*", " ", printable(text)).strip()


def markdown(text: object) -> Markup:
    if isinstance(text, Markup):
        return text
    return Markup(_LIST_NUMBER.sub(r"\1\\\2", _MARKDOWN.sub(r"\\\g<0>", one_line(text))))


def _backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code_span(text: object, in_table: bool = False) -> Markup:
    line = one_line(text)
    if not line:
        return Markup("")
    ticks = _backticks(line, 1)
    if "`" in line:
        line = f" {line} "
    if in_table:
        line = line.replace("|", "\\|")
    return Markup(ticks + line + ticks)


def code_block(text: object, indent: int = 0) -> Markup:
    lines = printable(text)
    fence = _backticks(lines, 3)
    return Markup("\n".join(" " * indent + line for line in (f"{fence}text", *lines.split("\n"), fence)))


def spreadsheet(value: object) -> object:
    """A CSV field. Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    if isinstance(value, str):
        text = printable(value)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text) else text
    return value
