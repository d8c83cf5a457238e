"""Choosing how a run's progress is shown."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from runner.cli.progress import Lines


@contextmanager
def display() -> Iterator[Lines]:
    """The live display on a terminal, and plain lines elsewhere."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield Lines()
        return
    from runner.cli.live import LiveDisplay  # only a terminal pays for importing Rich

    live = LiveDisplay()
    try:
        yield live if live.console.is_interactive else Lines()
    finally:
        live.stop()
