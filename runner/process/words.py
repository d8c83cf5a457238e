"""Commands as written, turned into arguments. Expressions are set aside first, so no value is ever parsed."""

import functools
import os
import re
import shlex
from collections.abc import Mapping, Sequence

from runner.expr import ExprError, Expression, Scope, render, split, to_text
from runner.expr.shapes import BOOLEAN, NUMBER, infer
from runner.expr.values import brief, is_list, present
from runner.process.bash import hazards
from runner.process.bash.script import HOLE, BashScript, ValuePlace
from runner.spec.names import UNKNOWN, Names

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
_WORD = re.compile(rf"""(?:{_QUOTED}|[^\s'"\\])+""", re.DOTALL | re.ASCII)
_OPERATOR = re.compile(r"&&|\|\|?|>>?|<|^[&;]|[&;]$")
_VARIABLE = "RUNNER_VALUE_"

EnvChanges = Mapping[str, str | None]  # None unsets the variable


def argv(command: object, scope: Scope) -> list[str]:
    """The arguments of a `command`, which is text or a list of words."""
    if is_list(command):
        return [word for item in command for word in _several(render(item, scope))]
    try:
        text, expressions = _set_aside(command)
        values = iter([present(each.evaluate(scope), each.source) for each in expressions])
        words = []
        for word in _words(text):
            if word == HOLE:
                words += _several(next(values))
            else:
                words.append(re.sub(HOLE, lambda _: _text(next(values)), shlex.split(word)[0]))
        return words
    except ExprError as error:
        raise error.at(command) from None


def shell(script: object, scope: Scope, given: EnvChanges | None = None) -> tuple[list[str], dict[str, str]]:
    """The arguments that run `script`, and the variables that carry its values. `given` are those of its `env`."""
    texts: list[str] = []
    env: dict[str, str] = {}

    def variable(value: object) -> str:
        name = f"{_VARIABLE}{len(env) + 1}"
        env[name] = _text(value)
        return f"${{{name}}}"

    def fill(place: ValuePlace, expression: Expression) -> str:
        if place is ValuePlace.COMMENT:
            texts.append("")
            return ""
        value = present(expression.evaluate(scope), expression.source)
        if place is ValuePlace.WORD and is_list(value):
            texts.append(" ".join(_several(value)))
            return " ".join(f'"{variable(item)}"' for item in value)
        texts.append(_text(value))
        if place is ValuePlace.ARITHMETIC and not re.fullmatch(r"-?[0-9]+", _text(value)):
            raise ExprError(f"bash's arithmetic takes whole numbers, but `{expression.source}` is {brief(value)}")
        return place.around(variable(value))

    try:
        text, expressions = _set_aside(script)
        scanned = BashScript(text)
        fills = iter([fill(*pair) for pair in zip(scanned.places, expressions, strict=True)])
        if (at := hazards.dangerous(scanned, texts)) is not None:
            raise _would_run(f"`{expressions[at].source}`", texts[at])
        for name, value in (given or {}).items():
            if value and hazards.hides_command(value) and name in scanned.code and hazards.evaluates(scanned.code):
                raise _would_run(f"the variable {name}", value)
    except ExprError as error:
        raise error.at(script) from None
    return ["bash", "-e", "-o", "pipefail", "-c", re.sub(HOLE, lambda _: next(fills), scanned.text)], env


def _would_run(subject: str, value: str) -> ExprError:
    return ExprError(
        f"{subject} is {brief(value)}, and bash would run the command in it if this script took it for a number or "
        "a variable's name. If it is only text, pass it as `stdin` or in a file"
    )


def environment(node: object, scope: Scope) -> dict[str, str | None]:
    """The variables of an `env` key, with None for each that it unsets."""
    return {name: None if value is None else _text(value) for name, value in render(node or {}, scope).items()}


def changed(env: Mapping[str, str], changes: EnvChanges) -> dict[str, str]:
    """The environment that a child gets."""
    return {name: value for name, value in {**env, **changes}.items() if value is not None}


def cpus(value: object, *, here: bool = True) -> list[int]:
    """The cores in `2`, `0-3,6` or a list of these. With `here`, this process must be allowed them."""
    cores: set[int] = set()
    allowed = os.sched_getaffinity(0)
    for part in ",".join(_several(value)).split(","):
        match = re.fullmatch(r"\s*([0-9]{1,4})(?:-([0-9]{1,4}))?\s*", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ExprError(f"{brief(value)} is not a list of cores: write one like 2, 0-3 or [0, 2]")
        cores.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    if here and not cores <= allowed:
        raise ExprError(f"core {min(cores - allowed)} cannot be used here: choose from {sorted(allowed)}")
    return sorted(cores)


def check_command(node: object, names: Names) -> None:
    count = len(names.problems)
    names.text(node)
    if count == len(names.problems):
        with names.reporting(node):
            words = node if is_list(node) else _words(_set_aside(node)[0])
            if not words or _is_known_empty(node, names):
                raise ExprError("the command is empty")
            _warn_of_code(node, *_as_script(node), names)


def _is_known_empty(command: object, names: Names) -> bool:
    return names.certain and names.known(command) is not UNKNOWN and not argv(command, names.settled)


def check_shell(node: object, names: Names) -> None:
    count = len(names.problems)
    names.text(node)
    if count == len(names.problems):
        with names.reporting(node):
            _warn_of_code(node, *_set_aside(node), names)


def _as_script(command: object) -> tuple[str, Sequence[Expression]]:
    """A command's words, quoted as a script would have them."""
    if is_list(command):
        parts = [_set_aside(item) for item in command]
        return shlex.join(text for text, _ in parts), [each for _, expressions in parts for each in expressions]
    text, expressions = _set_aside(command)
    return shlex.join(shlex.split(word)[0] for word in _words(text)), expressions


def _warn_of_code(node: object, text: str, expressions: Sequence[Expression], names: Names) -> None:
    for expression, interpreter in zip(expressions, _interpreters(text), strict=True):
        if interpreter and _may_be_text(expression, names):
            names.warn(
                node,
                f"`{interpreter}` reads `{expression.source}` as code, so a command in that value would run. "
                "If it is data, pass it as an argument of its own, in `env`, or as `stdin`",
            )


@functools.lru_cache(maxsize=256)  # a routine's commands are checked at each call
def _interpreters(script: str) -> tuple[str | None, ...]:
    return tuple(hazards.interpreters(BashScript(script)))


def _may_be_text(expression: Expression, names: Names) -> bool:
    return infer(expression.tree, names.shapes, lambda _: None).kind not in (NUMBER.kind, BOOLEAN.kind)


def _set_aside(source: object) -> tuple[str, Sequence[Expression]]:
    """The text with a HOLE in place of each expression, and the expressions."""
    parts = split(source if isinstance(source, str) else to_text(source))
    if any(isinstance(part, str) and HOLE in part for part in parts):
        raise ExprError("a command cannot hold a NUL character")
    text = "".join(part if isinstance(part, str) else HOLE for part in parts)
    return text, [part for part in parts if isinstance(part, Expression)]


def _words(text: str) -> list[str]:
    """Each word with its quotes still on."""
    text = re.sub(_QUOTED, lambda match: "" if match[0] == "\\\n" else match[0], text, flags=re.DOTALL)
    if unmatched := _WORD.sub("", text).strip():
        raise ExprError(f"the command has a {unmatched[0]} that is not closed")
    words: list[str] = _WORD.findall(text)
    for word in words:
        if operator := _OPERATOR.search(re.sub(_QUOTED, "_", word, flags=re.DOTALL)):
            raise ExprError(
                f"`{operator[0]}` needs a shell, and a command runs without one: use `shell`, or quote it if it is text"
            )
    return words


def _several(value: object) -> list[str]:
    return [_text(item) for item in (value if is_list(value) else [value])]


def _text(value: object) -> str:
    return os.fsdecode(value) if isinstance(value, bytes) else to_text(value)
