"""Stdout and stderr, either of which may be closed or full. Neither may keep a run from its orderly end."""

import io
import os
import sys
from typing import TextIO

from runner.cli.exits import FAILED
from runner.report.escaping import printable


def prepare_streams() -> None:
    """Fill closed descriptors, or the journal could be opened as stdout."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def say(text: str, *, kept: str = "") -> None:
    """Print the command's result. `kept` says where it can still be found if that fails.

    A reader that went away, as `head` does, chose to; any other loss of the result is a failure.
    """
    error = _write(sys.stdout, text)
    if error:
        gone = isinstance(error, BrokenPipeError)
        message = f"runner: cannot write to stdout: {'it is closed' if gone else error.strerror}"
        tell(f"{message}; {kept}" if kept else message)
        if not gone:
            sys.exit(FAILED)


def tell(text: str) -> None:
    """Print progress or a complaint."""
    _write(sys.stderr, printable(text))


def _write(stream: TextIO | None, text: str) -> OSError | None:
    if stream is None:
        return BrokenPipeError()
    try:
        stream.write(f"{text}\n")
        stream.flush()
    except OSError as error:
        with open(os.devnull, "wb") as nowhere:  # or else Python's last flush fails too, and changes the exit code
            os.dup2(nowhere.fileno(), stream.fileno())
        return error
    return None
