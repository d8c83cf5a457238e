"""Expressions, substitution, filters and units. Works on plain data."""

from runner.expr.errors import ExprError, NeverRan, NoData
from runner.expr.expression import Expression, Scope, bare, expression
from runner.expr.template import expressions_in, has_expression, render, render_shown, render_text, split
from runner.expr.units import seconds, size
from runner.expr.values import Missing, Spelled, number, to_text

__all__ = [
    "ExprError",
    "Expression",
    "Missing",
    "NeverRan",
    "NoData",
    "Scope",
    "Spelled",
    "bare",
    "expression",
    "expressions_in",
    "has_expression",
    "number",
    "render",
    "render_shown",
    "render_text",
    "seconds",
    "size",
    "split",
    "to_text",
]
