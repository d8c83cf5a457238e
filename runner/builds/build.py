"""One build: found in the cache by its commit, command, variables, toolchain and inputs, or else made there."""

import asyncio
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from runner.builds import cache
from runner.builds.git import outside_any_repository
from runner.builds.inputs import Inputs
from runner.builds.selection import Ref
from runner.builds.settings import BuildSettings
from runner.builds.source import Commit, GitSource
from runner.expr import Scope, render, seconds
from runner.process import words
from runner.process.command import Command
from runner.process.group import Group
from runner.results.failures import Failure, SetupFailure, tail


class Unbuildable(SetupFailure):
    """The build's own command failed. That is the commit's doing, where other failures are the machine's."""


@dataclass(frozen=True)
class Build:
    ref: Ref
    commit: Commit
    entry: Path

    @property
    def src(self) -> Path:
        return self.entry / "src"

    @property
    def dir(self) -> Path:
        return self.entry / "out"

    @property
    def value(self) -> dict[str, object]:
        """What expressions read."""
        return {
            "name": self.ref.name,
            "ref": self.ref.ref,
            "sha": self.commit.sha,
            "dirty": self.commit.dirty,
            "src": str(self.src),
            "dir": str(self.dir),
        }

    def __str__(self) -> str:
        if self.ref.ref == self.commit.sha and self.ref.name.endswith(self.commit.sha[:12]):  # one of a range
            return self.commit.sha[:12]
        changes = f", dirty: with uncommitted changes {self.commit.built[:12]}" if self.commit.dirty else ""
        return f"{self.commit.sha[:12]} ({self.ref.ref or 'the checkout'}{changes})"


@dataclass(frozen=True)
class Builder:
    settings: BuildSettings
    scope: Scope
    source: GitSource
    folder: Path
    env: Mapping[str, str]
    processes: Group
    logs: Path
    say: Callable[[str], None]
    toolchain: str
    inputs: Inputs
    rebuild: bool
    _made: set[Path] = field(default_factory=set)

    async def build(self, ref: Ref, commit: Commit) -> Build:
        # The entry's path comes from the command, and the command may read the path: so a stand-in goes first.
        recipe = self._recipe(Build(ref, commit, Path("/entry")))
        inputs = [commit.built, *recipe, self.toolchain] if self.toolchain else [commit.built, *recipe]
        inputs += [{"inputs": self.inputs.digest}] if self.inputs.digest else []
        build = Build(ref, commit, self.folder / f"{commit.sha[:12]}-{cache.digest(*inputs)}")
        done = build.entry / "done"
        async with cache.locked(build.entry, lambda: self.say(f"waiting for another run that is building {build}")):
            # Tools write their own path into what they build, so a cache that was moved is of no use.
            is_whole = done.is_file() and done.read_bytes() == bytes(build.entry)
            is_trusted = not self.rebuild or build.entry in self._made
            if is_whole and is_trusted and build.src.is_dir() and build.dir.is_dir():
                self.say(f"build {ref.name}: {build}, from the cache")
                return build
            self.say(f"building {ref.name}: {build}")
            done.unlink(missing_ok=True)  # first, so that a half-cleared entry is never taken for a build
            cache.clear(build.entry)
            build.dir.mkdir(parents=True)
            await self.source.add_worktree(commit, build.src)
            await self._run(build)
            self.inputs.require_unchanged()
            done.write_bytes(bytes(build.entry))
            self._made.add(build.entry)
        return build

    def _recipe(self, build: Build) -> tuple[list[str], words.EnvChanges]:
        scope = {**self.scope, "build": build.value}
        env = words.environment(self.settings.env, scope)
        if self.settings.shell is not None:
            argv, values = words.shell(self.settings.shell, scope)
            return argv, {**env, **values}
        if self.settings.command is not None:
            return words.argv(self.settings.command, scope), env
        return [], env

    async def _run(self, build: Build) -> None:
        argv, changes = self._recipe(build)
        if not argv:
            return
        env = words.changed(outside_any_repository(self.env), changes)
        limit = None if self.settings.timeout is None else seconds(render(self.settings.timeout, self.scope))
        self.logs.mkdir(parents=True, exist_ok=True)
        log = self.logs / f"build-{re.sub(r'[^A-Za-z0-9_.-]', '-', build.ref.name)[:80]}.log"
        log.write_bytes(b"")
        subject = (
            f"the build of {build}" if str(build) == build.ref.name else f"the build of {build.ref.name}, {build},"
        )
        # A group of its own, so that a compiler's daemon is not left to run beside the measurements.
        group = Group(self.processes.reaper)
        try:
            process = await group.spawn(Command(argv, build.src, env, log))
            async with asyncio.timeout(limit):
                ended = await process.wait()
        except TimeoutError:
            raise Unbuildable(f"{subject} did not finish in {limit:g} s; its log is {log}", tail(log)) from None
        except Failure as failure:
            raise Unbuildable(f"{subject} did not start: {failure}", failure.log_tail) from None
        finally:
            await group.close()
        if ended.code:
            raise Unbuildable(f"{subject} {ended}; its log is {log}", tail(log))
