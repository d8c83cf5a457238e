"""The ways in which an expression can fail."""

import difflib
from collections.abc import Iterable


class ExprError(Exception):
    """The expression is wrong. `where` is its place in a scenario file, when it came from one."""

    where: object = None

    def at(self, source: object) -> "ExprError":
        self.where = self.where or getattr(source, "position", None)
        return self


class BeyondLimit(ExprError):
    """A value is sound, but larger than the runner takes."""


class NoData(ExprError):
    """The expression is sound, but what it computes with is absent, null or NaN."""


class Mismatch(NoData):
    """The data seems to be there, but not as the expression spells it. No `default` stands in for it."""


class NeverRan(NoData):
    """The expression reads the result of a step that was skipped."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown `word`: the nearest known one, or else all of them."""
    word, names = str(word), [str(name) for name in known]
    hyphenated = [name for name in names if name.startswith(f"{word}-")]
    if hyphenated:
        return f"; a hyphen subtracts, so write ['{hyphenated[0]}']"
    dotted = [name for name in names if name.startswith(f"{word}.")]
    if dotted:
        return f"; a dot reads a key, so write ['{dotted[0]}']"
    nearest = difflib.get_close_matches(word, names, n=1) or [name for name in names if name.lower() == word.lower()]
    if nearest:
        return f"; did you mean '{nearest[0]}'?"
    if not names:
        return ""
    return f"; choose from {', '.join(names[:30])}{', …' if len(names) > 30 else ''}"
