"""What a step's verb declares, together with what its driver or its probe does."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from runner.expr import ExprError, Expression, bare, expressions_in
from runner.spec.extension import Extension
from runner.steps.base import Verb


def _with_parts(verb: Verb[Any]) -> list[Extension[Any]]:
    return [verb, *verb.parts()]


def input_files(verb: Verb[Any]) -> list[str]:
    return [name for each in _with_parts(verb) for name in each.input_files()]


def early_keys(verb: Verb[Any]) -> list[str]:
    return [*(key for each in _with_parts(verb) for key in each.early_keys), "started_s"]


def secret_keys(verb: Verb[Any]) -> list[str]:
    return [key for each in _with_parts(verb) for key in each.secret_keys]


def expressions(verb: Verb[Any]) -> Iterator[Expression]:
    """All that the step may evaluate, in its arguments and its modifiers."""
    bare_keys = {"if", *(key for each in _with_parts(verb) for key in each.bare_keys)}
    if meter := verb.step.modifiers.meter:
        from runner.probes.probe import Probe

        bare_keys.update(Probe(meter, verb.folder).bare_keys)
    return _expressions(verb.step.written, bare_keys, is_bare=False)


def _expressions(node: object, bare_keys: Collection[str], *, is_bare: bool) -> Iterator[Expression]:
    if isinstance(node, Mapping):
        for key, value in node.items():
            yield from expressions_in(key)
            yield from _expressions(value, bare_keys, is_bare=is_bare or key in bare_keys)
    elif isinstance(node, list):
        for item in node:
            yield from _expressions(item, bare_keys, is_bare=is_bare)
    elif isinstance(node, str):
        yield from expressions_in(node)
        if is_bare:
            with suppress(ExprError):  # such as a check's `name`, which is plain text
                yield bare(node)
