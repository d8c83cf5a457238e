"""Running git for the cache, as a child that cannot outlive the runner."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from runner.builds.selection import shown
from runner.process.command import Command
from runner.process.group import Group
from runner.results.failures import SetupFailure, tail

# Set when the runner is started from a git hook. They would aim every command at the user's own repository.
_REPOSITORY_VARIABLES = frozenset(
    {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_OBJECT_DIRECTORY"}
    | {"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE"}
)
# The user's configuration stays in force, for credentials and URL rewrites, but it starts no hook or daemon.
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "safe.bareRepository=all",
)


def outside_any_repository(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in _REPOSITORY_VARIABLES}


@dataclass(frozen=True)
class Git:
    processes: Group
    env: Mapping[str, str]

    async def __call__(
        self, folder: Path, *args: str | Path, to: str, env: Mapping[str, str] | None = None, stdin: str = ""
    ) -> str:
        """What git printed, less the last line break. `to` completes "cannot …" when it fails."""
        output, errors = await self._run(folder, args, env or {}, stdin)
        if output is None:
            raise SetupFailure(f"cannot {to}", shown(errors))
        return output

    async def ask(self, folder: Path, *args: str | Path) -> str | None:
        """The same for a question, to which failure is an answer."""
        return (await self._run(folder, args, {}, ""))[0]

    async def settings(self, folder: Path, *query: str) -> list[tuple[str, str]]:
        """The keys and values that `git config` lists for a query."""
        entries = (await self.ask(folder, "config", "--null", *query) or "").split("\0")[:-1]
        parts = (entry.partition("\n") for entry in entries)
        return [(key, value if has_value else "true") for key, has_value, value in parts]

    def with_settings(self, settings: Iterable[tuple[str, str]]) -> "Git":
        """They go in the environment, where `ps` does not show a token."""
        env = dict(self.env)
        for number, (key, value) in enumerate(settings, int(env.get("GIT_CONFIG_COUNT") or 0)):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
            env["GIT_CONFIG_COUNT"] = str(number + 1)
        return Git(self.processes, env)

    async def _run(
        self, folder: Path, args: tuple[str | Path, ...], env: Mapping[str, str], stdin: str
    ) -> tuple[str | None, str]:
        program = shutil.which("git", path=self.env.get("PATH"))
        if not program:
            raise SetupFailure("`builds` and `corpus` need git: install it, or put it on PATH")
        argv = [program, *(word for setting in _SETTINGS for word in ("-c", setting)), *map(str, args)]
        # Without optional locks, `git status` leaves the user's index as it is.
        quiet = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
        with tempfile.TemporaryDirectory(prefix="runner-git-") as scratch:
            given, output, errors = (Path(scratch, name) for name in ("stdin", "stdout", "stderr"))
            given.write_bytes(os.fsencode(stdin))
            variables = outside_any_repository(self.env) | quiet | dict(env)
            process = await self.processes.spawn(Command(argv, folder, variables, output, errors, given))
            try:
                code = (await process.wait()).code
            finally:
                if process.exit is None:
                    await process.stop(grace_s=1)
            return (None if code else os.fsdecode(output.read_bytes()).removesuffix("\n")), tail(errors)
