"""The names of `op.timed` and `op.measure` that an operation's code spells out, found without running it.

They are in the result even if they never ran, so that a check on one finds `ops` 0 and not an unknown name.
"""

import ast
from collections.abc import Iterator

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def spelled_names(tree: ast.Module, operation: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Those that are timed and those that are measured, in the file's order."""
    calls = [call for definition in _reached(tree, operation) for call in _calls_on_op(definition)]
    calls.sort()

    def given_to(wanted: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for _, method, name in calls if method == wanted))

    return given_to("timed"), given_to("measure")


def _reached(tree: ast.Module, operation: str) -> Iterator[_Definition]:
    """The operation, and what it refers to. The file may hold the operations of other loads too."""
    unseen = {node.name: node for node in tree.body if isinstance(node, _Definition)}
    pending = [operation]
    while pending:
        if definition := unseen.pop(pending.pop(), None):
            yield definition
            pending += [node.id for node in ast.walk(definition) if isinstance(node, ast.Name)]


def _calls_on_op(definition: _Definition) -> Iterator[tuple[int, str, str]]:
    """The line, the method and the name. Another object's `timed` is not ours, so this goes by the word `op`."""
    for node in ast.walk(definition):
        match node:
            case ast.Call(ast.Attribute(ast.Name("op"), method), [ast.Constant(str() as name), *_]):
                yield node.lineno, method, name
