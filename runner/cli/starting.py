"""Ctrl-C while the command has nothing to put in order."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager


def exit_at_ctrl_c() -> bool:
    """From here on Ctrl-C ends the process at once. False if it is ignored, or has a handler that is not Python's."""
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return False
    signal.signal(signal.SIGINT, lambda number, frame: os._exit(128 + number))
    return True


@contextmanager
def nothing_to_undo() -> Iterator[None]:
    """For imports: a KeyboardInterrupt in one can be printed and dropped, or come out as another exception."""
    replaced = exit_at_ctrl_c()
    try:
        yield
    finally:
        if replaced:
            signal.signal(signal.SIGINT, signal.default_int_handler)
