"""The runner's half of the `python` driver. It reads the user's file, and never runs it."""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.expr import ExprError, to_text
from runner.expr.errors import suggest
from runner.expr.values import brief
from runner.load.drivers.base import Planner, PlannerContext
from runner.load.drivers.python.spelled import spelled_names
from runner.load.names import MAX_NAMES, too_many_names
from runner.load.plan import Work
from runner.spec.names import UNKNOWN, Names
from runner.spec.nodes import folder_of, texts_in


@dataclass(frozen=True)
class PythonSettings:
    code: bytes
    origin: str  # the path that `code` was read from
    name: str
    args: Mapping[str, object]
    gives_value: bool = False  # an `expect` reads what the operation returns
    timed: tuple[str, ...] = ()  # the names that the code spells out
    measured: tuple[str, ...] = ()


def _call_of(value: object) -> object:
    return value["call"] if isinstance(value, Mapping) else value


class PythonPlanner(Planner[object]):
    driver = "runner.load.drivers.python.driver:PythonDriver"
    schema = """
        doc: >
          Your own operation, as `path.py:name` or in the long form: a function of `op`, or a class with `__call__` and
          optionally `open` and `close`, of which each worker gets an instance.
        forms: {string: {}, object: {is: load_python}}
    """
    definitions = """
        load_python:
          doc: Your own operation, with arguments.
          required: [call]
          properties:
            call: {doc: "`path.py:name`. The file travels with the load.", type: string}
            args: {doc: "Keyword arguments for the function, or for the class when it is made.", values: {}}
    """
    described_by = ("call",)
    reply_keys = ("value",)

    @property
    def makes_names(self) -> bool:
        return True

    def check(self, names: Names) -> None:
        written = _call_of(self.node)
        if names.certain and (call := names.known(written)) is not UNKNOWN:
            with names.reporting(written):
                settings = self._read(_call_of(call), {})
                self.names = settings.timed

    def input_files(self) -> Iterable[str]:
        return texts_in(_call_of(self.node))

    async def prepare(self, value: Any, ctx: PlannerContext) -> Work:
        settings = self._read(_call_of(value), value.get("args", {}) if isinstance(value, Mapping) else {})
        target = f"{Path(settings.origin).name}:{settings.name}"
        return Work(settings, (target,), timed=settings.timed, measured=settings.measured)

    def _read(self, call: object, args: Mapping[str, object]) -> PythonSettings:
        file, _, name = to_text(call).rpartition(":")
        if not (file and name.isidentifier()):
            raise ExprError(f"{brief(call)} does not name an operation: write it like client.py:fetch")
        path = folder_of(self.node, self.folder) / file
        try:
            code = path.read_bytes()
            tree = ast.parse(code)
        except OSError as error:
            raise ExprError(f"cannot read {path}: {error.strerror}; a path is relative to the scenario") from None
        except (SyntaxError, ValueError) as error:
            raise ExprError(f"{path} is not valid Python: {error}") from None
        defined = _defined(tree)
        if name not in defined and "*" not in defined:
            raise ExprError(f"{path.name} does not define '{name}'{suggest(name, defined)}")
        timed, measured = spelled_names(tree, name)
        if beyond := (*timed, *measured)[MAX_NAMES:]:
            raise ExprError(too_many_names(beyond[0]))
        return PythonSettings(code, str(path), name, args, "value" in self.use.reads, timed, measured)


def _defined(tree: ast.Module) -> list[str]:
    """Every name that the file could have at its top level."""
    names: list[str] = []
    pending: list[ast.AST] = [tree]
    while pending:
        match node := pending.pop():
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names.append(node.name)
            case ast.alias():
                names.append(node.asname or node.name)
            case ast.Name(ctx=ast.Store()):
                names.append(node.id)
            case _:
                pending.extend(ast.iter_child_nodes(node))
    return names
