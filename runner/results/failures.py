"""The ways in which a step can end its cell. Any layer may raise them; the interpreter records them."""

from pathlib import Path

TAIL_LINES = 20
TAIL_BYTES = 8192


class Failure(Exception):
    """The cell ends as `error`. The message says what went wrong and what to try; `log_tail` is shown under it."""

    def __init__(self, message: str, log_tail: str = "") -> None:
        super().__init__(message)
        self.log_tail = log_tail


class SetupFailure(Failure):
    """Nothing could be measured: a service's first start, a load's first connection or a build failed."""


class Invalid(Failure):
    """The cell's numbers cannot be trusted, and are withheld."""


def tail(path: Path, start: int = 0, lines: int = TAIL_LINES) -> str:
    """The last lines of a log of any size, from the offset `start` on.

    It begins with "…" if more came before, because the masker looks beside that mark for the rest of a secret.
    """
    try:
        with path.open("rb") as file:
            offset = file.seek(max(start, path.stat().st_size - TAIL_BYTES))
            text = file.read(TAIL_BYTES).decode(errors="replace")
    except FileNotFoundError:
        return ""
    found, starts_midway = text.splitlines(), offset > start
    # Half a line can hold half a URL, whose password would no longer be known for one.
    whole = found[1:] if starts_midway else found
    if starts_midway and not "".join(whole).strip():
        return "…" + "\n".join(found).lstrip("\N{REPLACEMENT CHARACTER}")
    if starts_midway or len(whole) > lines:
        return "\n".join(["…", *whole[-lines:]])
    return "\n".join(whole)
