"""Asking for the version of what the builds are made with."""

from collections.abc import Mapping
from pathlib import Path

from runner.builds.git import outside_any_repository
from runner.process.command import Command
from runner.process.group import Group
from runner.results.failures import Failure, SetupFailure, tail


async def version(argv: list[str], cwd: Path, env: Mapping[str, str], processes: Group, logs: Path) -> str:
    """What the command printed, in one line. Some, such as `java -version`, print only to standard error."""
    logs.mkdir(parents=True, exist_ok=True)
    output, errors = logs / "toolchain.stdout", logs / "toolchain.stderr"
    output.write_bytes(b"")
    errors.write_bytes(b"")
    try:
        process = await processes.spawn(Command(argv, cwd, outside_any_repository(env), output, errors))
    except Failure as failure:
        raise SetupFailure(f"the builds' `toolchain` did not start: {failure}") from None
    ended = await process.wait()
    if ended.code:
        raise SetupFailure(f"the builds' `toolchain` {ended}", tail(errors))
    return " ".join(output.read_text(errors="replace").split() or errors.read_text(errors="replace").split())
