"""A scenario's params: their declarations, and their values from the command line, environment and defaults."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runner.expr import ExprError, expressions_in, number, render, to_text
from runner.expr.errors import suggest
from runner.expr.marks import Mark, MarkedDict, Watcher
from runner.expr.values import brief, is_number
from runner.spec.comments import comment_after
from runner.spec.environment import Variables
from runner.spec.nodes import position
from runner.spec.problems import Position, Problem

_URL = re.compile(r"[a-z][a-z0-9+.-]*://|[\w.-]+@[\w.-]+:")  # the second form is git over ssh
BOOLEANS = dict.fromkeys(("true", "1", "yes", "on", "t"), True) | dict.fromkeys(("false", "0", "no", "off", "f"), False)


@dataclass(frozen=True)
class Param:
    name: str
    where: Position
    required: bool
    default: Any = None
    type: str | None = None
    help: str = ""
    env: str | None = None
    choices: list[Any] = field(default_factory=list)
    secret: bool = False
    marker: str | None = None
    instead: str | None = None
    is_credential: bool = False  # the scenario uses it as a password or a token, which makes it secret too

    @property
    def kind(self) -> str:
        return self.type or _kind(self.default)

    @property
    def about(self) -> str:
        return self.help or comment_after(self.where)


def _kind(default: Any) -> str:
    if isinstance(default, bool):
        return "boolean"
    return "number" if is_number(default) else "list" if isinstance(default, list) else "text"


def declared(params: Mapping[str, Any], env_prefixes: Mapping[Path, str]) -> dict[str, Param]:
    """`env_prefixes` has the `env_prefix` of each file that has one."""
    found = {}
    for name, node in params.items():
        long = node if isinstance(node, dict) else {"default": node}
        where = position(name)
        assert where is not None
        if where.file in env_prefixes:
            long = {"env": env_prefixes[where.file] + re.sub(r"\W", "_", name).upper(), **long}
        found[str(name)] = Param(str(name), where, "default" not in long, **long)
    return found


def flag_spelling(name: str) -> str:
    """Flags match params ignoring case, `-` and `_`."""
    return name.lower().replace("-", "").replace("_", "")


def resolve(
    params: Mapping[str, Param], given: Mapping[str, Any], env: Variables, problems: list[Problem]
) -> MarkedDict:
    """The value of each param that has one. A default may read `env` and the params above it."""
    values = MarkedDict()
    for name, param in params.items():
        where: Position | str = param.where
        is_secret = param.secret or param.is_credential
        try:
            if name in given:
                where = f"param {name} on the command line"
                value = _convert(param, given[name], Path.cwd())
            elif param.env and (text := dict.get(env, param.env)):
                where = f"param {name} from ${param.env}"
                is_secret = is_secret or Mark.SECRET in env.marks_at(param.env)
                value = _convert(param, text, Path.cwd())
            elif param.required or _waits_on(param, params.keys() - values.keys()):
                continue
            else:
                with Watcher() as read:
                    value = render(param.default, {"params": values, "env": env})
                is_secret = is_secret or read.secret
                if value is not None and param.type:
                    value = _convert(param, value, param.where.file.parent)
            _check_choice(param, value)
            values.put(name, value, Mark.SECRET if is_secret else Mark.NONE)
        except ExprError as error:
            problems.append(Problem(where, "the value is not of the right form" if is_secret else str(error)))
    return values


def _waits_on(param: Param, unresolved: set[str]) -> bool:
    paths = [path for expression in expressions_in(param.default) for path in expression.paths]
    return any(path[0] == "params" and path[1:2] and path[1] in unresolved for path in paths)


def _convert(param: Param, value: Any, folder: Path) -> Any:
    if param.kind == "list":
        if isinstance(value, list | tuple):
            return list(value)
        items = [item.strip() for item in to_text(value).split(",") if item.strip()]
        return [_item(item, param.default if isinstance(param.default, list) else []) for item in items]
    text = os.fspath(value) if isinstance(value, os.PathLike) else to_text(value)
    if param.kind == "number":
        found = number(text.strip())
        if found is None:
            raise ExprError(f"expected a number, not {brief(text)}; a param that takes text needs `type: text`")
        return found
    if param.kind == "boolean":
        if text.strip().lower() not in BOOLEANS:
            raise ExprError(f"expected true or false, not {brief(text)}")
        return BOOLEANS[text.strip().lower()]
    if param.marker and _URL.match(text):
        raise ExprError(f"expected a folder with {param.marker} in or above it, not a URL")
    if param.kind == "path" and text and not _URL.match(text):
        path = Path(os.path.abspath(folder / os.path.expanduser(text)))
        return str(_marked_root(path, param.marker) if param.marker else path)
    return text


def _marked_root(path: Path, marker: str) -> Path:
    if not os.path.exists(path):  # a misspelled folder must not stand for the project around it
        return path
    return next((folder for folder in (path, *path.parents) if os.path.exists(folder / marker)), path)


def _item(text: str, defaults: list[Any]) -> Any:
    """An item of a list takes the type of the default's items, or else the one that it spells."""
    kinds = {_kind(default) for default in defaults}
    found = number(text)
    if kinds == {"text"}:
        return text
    if kinds == {"number"} and found is None:
        raise ExprError(f"expected numbers separated by commas, not {brief(text)}")
    return {"true": True, "false": False}.get(text, text) if found is None else found


def _check_choice(param: Param, value: Any) -> None:
    choices = [to_text(choice) for choice in param.choices]
    for item in value if isinstance(value, list) else [value]:
        if choices and item is not None and to_text(item) not in choices:
            raise ExprError(f"{brief(item)} is not among the choices{suggest(to_text(item), choices)}")
