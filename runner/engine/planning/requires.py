"""Whether the machine has what a scenario `requires`."""

import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.engine.planning.plan import Plan
from runner.expr import ExprError, bare, render, to_text
from runner.process.ports import is_free
from runner.spec.nodes import folder_of, listed
from runner.spec.problems import BadInput, Position, Problem
from runner.spec.schema.checking import conform

# What is wrong when the thing is lacking, and when it is there though it should be `absent`.
_WORDS = {
    "commands": ("the command {} is not on PATH", "the command {} is on PATH"),
    "files": ("there is no file {}", "the file {} exists"),
    "env": ("the variable {} is not set", "the variable {} is set"),
    "ports": ("port {} is in use", "port {} is free"),
}


@dataclass(frozen=True)
class Unmet:
    text: str
    warn: bool


def unmet(plan: Plan) -> list[Unmet]:
    found = []
    for kind, nodes in plan.root.get("requires", {}).items():
        for node in nodes:
            folder = folder_of(node, plan.scenario.folder)
            try:
                for entry in _entries(node, plan):
                    name, absent = to_text(entry["name"]), entry.get("absent", False)
                    if _present(kind, name, folder, plan.scenario.env) == absent:
                        hint = f": {to_text(entry['hint'])}" if "hint" in entry else ""
                        shown = os.path.abspath(folder / name) if kind == "files" else name
                        found.append(Unmet(_WORDS[kind][absent].format(shown) + hint, entry.get("warn", False)))
            except ExprError as error:
                where = error.at(node).where
                where = where if isinstance(where, Position) else Position(plan.scenario.document.path)
                raise BadInput([Problem(where, str(error))]) from None
    return found


def _entries(node: Any, plan: Plan) -> Iterator[dict[str, Any]]:
    long = dict(node) if isinstance(node, Mapping) else {"name": node}
    if bare(long.pop("if", True)).holds(plan.scope):
        entry = render(long, plan.scope)
        for name in listed(entry["name"]):
            conform(entry | {"name": name}, "requirement")
            yield entry | {"name": name}


def _present(kind: str, name: str, folder: Path, env: Mapping[str, str]) -> bool:
    if kind == "commands":
        return shutil.which(str(folder / name) if os.sep in name else name, path=env.get("PATH")) is not None
    if kind == "files":
        return os.path.exists(folder / os.path.expanduser(name))
    if kind == "env":
        return bool(env.get(name))
    if not (name.isdecimal() and 0 < int(name) < 2**16):
        raise ExprError(f"'{name}' is not a port: write a number from 1 to 65535")
    return is_free(int(name))
