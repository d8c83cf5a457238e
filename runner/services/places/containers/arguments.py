"""What an engine is told, to run a command in a container."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from runner.process.command import Command
from runner.process.limits import Limits

_LINE_BYTES = 60_000  # an engine reads no line of over 64 KiB
_BASH_OR_SH = 'exec "$(command -v bash || echo sh)" "$@"'


def program(command: Command) -> list[str]:
    """Small images have no bash, and their sh takes the same options."""
    return ["sh", "-c", _BASH_OR_SH, "sh", *command.argv[1:]] if command.is_script else list(command.argv)


def replacing_entrypoint(image: str, argv: Sequence[str]) -> list[str]:
    return [f"--entrypoint={argv[0]}", image, *argv[1:]]


def limiting(limits: Limits, cores: Sequence[int] | None) -> list[str]:
    words = [f"--cpuset-cpus={','.join(map(str, cores))}"] if cores else []
    if limits.cpu is not None:
        words.append(f"--cpus={limits.cpu:.3f}")
    if limits.memory is not None:
        words += [f"--memory={limits.memory}", f"--memory-swap={limits.memory}"]
    return words


def variables(command: Command) -> dict[str, str]:
    """Only the scenario's own go into a container."""
    return {name: value for name, value in command.changes.items() if value is not None and name != "PWD"}


@contextmanager
def passing(given: dict[str, str], folder: Path) -> Iterator[tuple[list[str], dict[str, str]]]:
    """The engine's options, and the variables that it needs itself. No value is on a command line, for all to see.

    A file is best, since a PATH or a HOME would also act on the engine. But it cannot hold several lines.
    """
    inherited = {name: value for name, value in given.items() if not _fits_a_line(value)}
    with NamedTemporaryFile("w", dir=folder, encoding="utf-8") as file:
        file.writelines(f"{name}={value}\n" for name, value in given.items() if name not in inherited)
        file.flush()
        yield [f"--env-file={file.name}", *(f"--env={name}" for name in inherited)], inherited


def _fits_a_line(value: str) -> bool:
    return value.isprintable() and len(value.encode()) < _LINE_BYTES
