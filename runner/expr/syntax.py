"""Jinja's expression syntax: source to tree, with helpful errors, and a tree back to source."""

import re

from jinja2 import TemplateSyntaxError, nodes
from jinja2.parser import Parser

from runner.expr.errors import ExprError
from runner.expr.library.filters import JINJA
from runner.expr.values import to_json

SIGNS = {"eq": "==", "ne": "!=", "lt": "<", "lteq": "<=", "gt": ">", "gteq": ">=", "in": "in", "notin": "not in"}
STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""


def parse(source: str) -> nodes.Expr:
    try:
        parser = Parser(JINJA, source, state="variable")
        tree = parser.parse_expression()
        if not parser.stream.eos:
            raise TemplateSyntaxError(f"unexpected '{parser.stream.current.value}'", 1)
    except TemplateSyntaxError as error:
        raise ExprError(f"cannot read `{source.strip()}`: {_advice(source) or error.message}") from None
    except RecursionError:
        raise ExprError("the expression is nested too deeply: split it with `let`") from None
    return tree


def _advice(source: str) -> str | None:
    code = re.sub(STRING, "''", source)
    if unit := re.search(r"(?<![\w.])([0-9][0-9.]*) ?(ns|us|ms|s|m|h|[kKMGT]i?[bB]|B)\b", code):
        convert = "bytes" if unit[2][-1] in "bB" else "seconds"
        return (
            f"a number carries its unit in its name, so write {unit[1]} in the unit of what it is compared with "
            f"(or '{unit[0]}' | {convert})"
        )
    if "${{" in code:
        return "this is an expression already, so leave out the ${{ }} inside it"
    for wrong, right in ((r"&&", "and"), (r"\|\|", "or"), (r"!(?!=)", "not"), (r"(?<![=!<>])=(?!=)", "==")):
        if found := re.search(wrong, re.sub(r"[(,]\s*\w+\s*=(?!=)", "", code)):
            return f"write `{right}` in place of `{found[0]}`"
    return None if code.strip() else "it is empty"


def unparse(node: nodes.Node | None) -> str:
    """Source text for `node`, to label a value that a check read."""
    match node:
        case None:
            return ""
        case nodes.Name():
            return node.name
        case nodes.Const():
            return repr(node.value) if isinstance(node.value, str) else to_json(node.value)
        case nodes.Getattr():
            return f"{_tight(node.node)}.{node.attr}"
        case nodes.Getitem():
            return f"{_tight(node.node)}[{unparse(node.arg)}]"
        case nodes.Slice():
            return f"{unparse(node.start)}:{unparse(node.stop)}" + (f":{unparse(node.step)}" if node.step else "")
        case nodes.List() | nodes.Tuple():
            return f"[{', '.join(map(unparse, node.items))}]"
        case nodes.Dict():
            return "{" + ", ".join(f"{unparse(pair.key)}: {unparse(pair.value)}" for pair in node.items) + "}"
        case nodes.Filter():
            subject = unparse(node.node) if isinstance(node.node, nodes.Filter) else _tight(node.node)
            return f"{subject} | {node.name}{_arguments(node)}"
        case nodes.Test():
            return f"{_tight(node.node)} is {node.name}{_arguments(node)}"
        case nodes.Call():
            return f"{unparse(node.node)}{_arguments(node) or '()'}"
        case nodes.BinExpr():
            return f"{_tight(node.left)} {node.operator} {_tight(node.right)}"
        case nodes.Not():
            return f"not {_tight(node.node)}"
        case nodes.UnaryExpr():
            return f"{node.operator}{_tight(node.node)}"
        case nodes.Concat():
            return " ~ ".join(map(_tight, node.nodes))
        case nodes.Compare():
            return unparse(node.expr) + "".join(f" {SIGNS[op.op]} {unparse(op.expr)}" for op in node.ops)
        case nodes.CondExpr():
            return f"{_tight(node.expr1)} if {unparse(node.test)} else {_tight(node.expr2)}"
    raise ExprError(f"{type(node).__name__} is not allowed in an expression")


def _tight(node: nodes.Node | None) -> str:
    loose = (nodes.BinExpr, nodes.Concat, nodes.Compare, nodes.CondExpr, nodes.Filter, nodes.Test, nodes.Not)
    return f"({unparse(node)})" if isinstance(node, loose) else unparse(node)


def _arguments(node: nodes.Filter | nodes.Test | nodes.Call) -> str:
    parts = [*map(unparse, node.args), *(f"{pair.key}={unparse(pair.value)}" for pair in node.kwargs)]
    return f"({', '.join(parts)})" if parts else ""
