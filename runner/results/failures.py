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


def tail(path: Path, start: int = 0) -> str:
    """The last lines of a log of any size, from the offset `start` on."""
    try:
        with path.open("rb") as file:
            file.seek(max(start, path.stat().st_size - TAIL_BYTES))
            return "\n".join(file.read(TAIL_BYTES).decode(errors="replace").splitlines()[-TAIL_LINES:])
    except FileNotFoundError:
        return ""
