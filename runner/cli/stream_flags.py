"""Flags as Go programs take them: `-name value`, `--name=value`, and `-switch=false`."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import click

from runner.expr import ExprError, seconds, size
from runner.expr.errors import suggest
from runner.importing.hiding import literal

_BOOLEANS = dict.fromkeys(("1", "t", "true"), True) | dict.fromkeys(("0", "f", "false"), False)


class GoCommand(click.Command):
    """Its options are declared with one dash. Alone, click would read an unknown `-name` as `-n -a -m -e`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        options = {name: each for each in self.params if isinstance(each, click.Option) for name in each.opts}
        flags: dict[str, list[str]] = {}  # the last of a name wins
        arguments, rest = [], list(args)
        while rest and (word := rest.pop(0)) != "--":
            if not word.startswith("-"):
                arguments.append(word)
                continue
            typed, equals, value = word.partition("=")
            name = typed[1:] if typed.startswith("--") else typed
            if name in ("-h", "-help"):
                return super().parse_args(ctx, ["--help"])
            if name not in options:
                raise click.UsageError(f"{self.name} has no flag {typed}{suggest(name, options)}", ctx)
            if options[name].is_flag:
                if equals and value.lower() not in _BOOLEANS:
                    raise click.UsageError(f"{name} is true or false, not '{value}'", ctx)
                flags[name] = [name] if not equals or _BOOLEANS[value.lower()] else []
            elif equals or (rest and rest[0] not in options):
                flags[name] = [name, value if equals else rest.pop(0)]
            else:
                raise click.UsageError(f"{name} needs a value", ctx)
        return super().parse_args(ctx, [*(word for flag in flags.values() for word in flag), "--", *arguments, *rest])


class Quantity(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """A number with a unit, read as a scenario's is."""

    def __init__(self, name: str, read: Callable[[str | float], float], *, positive: bool = False) -> None:
        self.name, self._read, self._positive = name, read, positive

    def convert(self, value: str | float, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            amount = self._read(value)
        except ExprError as error:
            self.fail(str(error), param, ctx)
        if self._positive and not amount:
            self.fail("it must be above zero", param, ctx)
        return amount


def _rate(value: str | float) -> float:
    try:
        if 0 <= (rate := float(value)) < math.inf:
            return rate
    except ValueError:
        pass
    raise ExprError(f"'{value}' is not a number of operations per second")


DURATION, POSITIVE_DURATION = Quantity("duration", seconds), Quantity("duration", seconds, positive=True)
SIZE, RATE = Quantity("size", size), Quantity("n", _rate)


def as_typed(value: object) -> object:
    """What the user typed is text, even if it looks like an expression."""
    if isinstance(value, Mapping):
        return {key: as_typed(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return list(map(as_typed, value))
    return literal(value) if isinstance(value, str) else value


def duration_text(seconds: float) -> str:
    return f"{seconds:.9f}".rstrip("0").removesuffix(".") + "s"


def flag(name: str, text: str, kind: Any = None, default: Any = None, **more: Any) -> Any:
    """An option. Without `kind` it is a switch."""
    variable = more.pop("variable", name[1:].replace("-", "_"))
    if kind is None:
        return click.option(name, variable, is_flag=True, help=text)
    if default is not None:
        more |= {"default": default, "show_default": True}
    return click.option(name, variable, type=kind, help=text, **more)
