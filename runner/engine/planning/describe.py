"""A step in words, for the plan, the progress lines and messages."""

from collections.abc import Callable

from runner.expr import Scope
from runner.spec.step import Step
from runner.steps.verbs import verb_for

WIDTH = 160


def describe(step: Step, scope: Scope, mask: Callable[[str], str], width: int | None = WIDTH) -> str:
    """What follows the verb, with its values filled in."""
    return _line(verb_for(step).describe_in(scope), mask, width)


def describe_parts(step: Step, scope: Scope, mask: Callable[[str], str], width: int | None = WIDTH) -> list[str]:
    """The lines that go below it."""
    return [_line(text, mask, width) for text in verb_for(step).describe_parts(scope)]


def _line(text: str, mask: Callable[[str], str], width: int | None) -> str:
    """It is masked before it is cut, so no half secret is left."""
    text = " ".join(mask(text).split())
    return text if width is None or len(text) <= width else f"{text[: width - 1]}…"
