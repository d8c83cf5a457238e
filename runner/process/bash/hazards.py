"""Where a script hands a value to something that reads it as code, although the value arrived as literal text.

Bash runs the command in `a[$(command)]` wherever it takes a number or a variable's name. No one means that, so such a
value is refused. Giving a value to `eval`, or putting it into the script of `bash -c`, may well be meant, so that
only earns a warning.

The patterns here go by a command's look, and err towards seeing a hazard.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence

from runner.process.bash.script import HOLE, BashScript

_WORD = r"""(?:'[^']*+'|"(?:\\.|[^"\\])*+"|\\.|[^\s'"\\])++"""
_START = r"(?<![\w./-])"
_VARIES = rf"[$`{HOLE}]"
_EVALUATES = re.compile(
    "|".join(
        [
            rf"\(\((?![^A-Za-z_$`]*\)\))|\$\[|{_START}let\s",  # arithmetic on anything but numbers
            r"\[\[(?s:(?!\]\]\s).)*?\s-(?:eq|ne|lt|le|gt|ge)\s",
            rf"\$\{{[#!]?\w+\[[^]]*[A-Za-z_${HOLE}]|\[[^]\s]*[A-Za-z_${HOLE}][^]\s]*\]\+?=",  # a subscript
            rf"\$\{{[\w@*\[\]]+:(?![-=?+])[^}}]*[A-Za-z_${HOLE}]|\$\{{!",  # an offset, or an indirect name
            rf"{_START}(?:declare|typeset|local|readonly|export)\s+(?:-\w+\s+)*(?:-\w*[inaA]|[^\s=]*{_VARIES})",
            rf"{_START}(?:read|unset)\s[^<;|\n]*{_VARIES}",
            rf"(?:\[|!|&&|\|\||{_START}(?:test|printf|wait))\s+(?:-n\s+)?-[vp]\s*\S*{_VARIES}",
            r"\b(?:OPTIND|S?RANDOM|SECONDS|HISTCMD)=",  # bash declares these as integers itself
        ]
    )
)
_STORES = re.compile(
    rf"(?:^|[\s(])[^\s=-][^\s=]*=|{_START}(?:for|select|set|read|mapfile|readarray|getopts|printf\s+-v)\s|=~|:="
)
_FUNCTION = re.compile(rf"\w\s*\(\s*\)|{_START}function\s")
_SUBSCRIPT = re.compile(r"[\w}]\[|=\(")
_OPEN_SUBSCRIPT = re.compile(r"\w\[[^]\n]*\Z")
_SUBSTITUTION = re.compile(r"\$[({]|`|[<>]\(")

_SHELL = r"(?:ba|da|z|k|a)?sh"
_BEFORE_COMMAND = (
    r"(?:^|[|({!`])\s*(?:(?:if|then|else|elif|do|while|until|time|exec|command|builtin|sudo|env|nohup|timeout|"
    r"-\S+|[0-9]\S*|\w+=\S*)\s+)*(?:[\w./-]*/)?"
)
# In each, `name` reads `code` as a program.
_INTERPRETS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        rf"{_BEFORE_COMMAND}(?P<name>eval|trap|watch|ssh)\s(?P<code>(?:{_WORD}|[ \t])*?)(?:\s\|\s|\Z|\n)",
        rf"(?<![\w.-])(?P<name>{_SHELL}|su|runuser|python[0-9.]*)\s+(?:[\w-]+\s+)*?-\w*c\s+(?P<code>{_WORD})",
        rf"(?<![\w.-])(?P<name>perl|ruby|node)\s+(?:-\w+\s+)*?-\w*e\s+(?P<code>{_WORD})",
        rf"{_BEFORE_COMMAND}(?P<name>{_SHELL}|source|\.|ssh\s[^<\n]*?)\s*(?:-\S+\s+)*(?P<code><[<(].*)",
        rf"^(?P<code>.*)\|\s*(?:sudo\s+)?(?P<name>{_SHELL})(?:\s+-[a-bd-z]+)*[\s;&|)]*$",
        r"(?P<code>\$\{\w+(?P<name>@P)\})",
    )
]
_NO_PROGRAM_ARGUMENT = frozenset({"eval", "trap", "watch", "ssh"})


def evaluates(text: str) -> bool:
    """Whether bash may take something in `text` for arithmetic or for a variable's name."""
    return bool(_EVALUATES.search(text))


def hides_command(text: str) -> bool:
    """Whether bash could run a command on taking `text` for arithmetic or for a variable's name."""
    subscript = _SUBSCRIPT.search(text)
    return bool(subscript and _SUBSTITUTION.search(text, subscript.end()))


def dangerous(script: BashScript, values: Sequence[str]) -> int | None:
    """The place of the first value that hides a command and may be evaluated: where it stands, or from a variable."""
    source = script.code
    if not any(re.search(r"[$`(]", value) for value in values) or not evaluates(source):
        return None
    for place, at in enumerate(script.holes):
        in_subscript = _OPEN_SUBSCRIPT.search(source, 0, at) and _SUBSTITUTION.search(values[place])
        in_comment = source[at] != HOLE
        if in_comment or not (in_subscript or hides_command(_word_at(script, at, values))):
            continue
        if _stored(script, at) or any(map(evaluates, script.commands_around(at))) or _compared(source, at):
            return place
    return None


def interpreters(script: BashScript) -> list[str | None]:
    """For each value, the name of what will read it as code, if anything will."""
    direct: dict[int, str] = {}
    of_variables = None
    for start, end in script.commands:
        for pattern in _INTERPRETS:
            for match in pattern.finditer(script.code[start:end]):
                name, code = match["name"].split()[0], range(*match.span("code"))
                if name not in _NO_PROGRAM_ARGUMENT and match["code"].strip("'\"") in (HOLE, f"exec {HOLE}"):
                    continue  # in `bash -c VALUE` the value is the whole program, so it cannot be meant as data
                direct |= {at: name for at in script.holes if at - start in code}
                if re.search(r"\$\{?[A-Za-z_]", re.sub(r"'[^']*'", "", match["code"])):
                    of_variables = name
    through_variables = {at: of_variables for at in script.holes if _stored(script, at)}
    return [direct.get(at) or through_variables.get(at) for at in script.holes]


def _stored(script: BashScript, at: int) -> bool:
    """Whether the value may end up in a variable, or as a function's argument."""
    return any(map(_STORES.search, script.commands_around(at))) or bool(_FUNCTION.search(script.code))


def _compared(source: str, at: int) -> bool:
    """Whether the value stands in a `[[ … ]]`, which `&&` and `||` divide into what look like several commands."""
    opening = source.rfind("[[", 0, at)
    closing = re.compile(r"\s\]\]|\Z").search(source, max(opening, 0))
    return opening >= 0 and closing is not None and at < closing.end() and evaluates(source[opening : closing.end()])


def _word_at(script: BashScript, at: int, values: Sequence[str]) -> str:
    """The word that bash will make around a value, with the values in it and without the script's own expansions."""
    source = script.code
    start = max(source.rfind(char, 0, at) for char in " \t\n;(") + 1
    word = re.split(r"[\s;)]", source[start:], maxsplit=1)[0]
    word = re.sub(rf"\[[^]{HOLE}]*\]|[$`'\"\\]", "", word)
    following = iter(values[bisect_left(script.holes, start) :])
    return re.sub(HOLE, lambda _: next(following), word)
