"""The user's own `docker` or `podman`, with whatever their config and environment say."""

from __future__ import annotations

import asyncio
import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from runner.process.limits import Limits
from runner.results.failures import Failure, SetupFailure

ENGINES = ("docker", "podman")
LABEL = "runner.agent"  # its value is the name of the agent's folder
PATIENCE_S = 120
_SETTINGS = (  # the variables that decide which containers an engine sees
    *("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "CONTAINER_HOST", "CONTAINER_CONNECTION"),
    *("CONTAINERS_CONF", "CONTAINERS_STORAGE_CONF", "XDG_CONFIG_HOME", "XDG_DATA_HOME"),
)


class Engine:
    """Its calls run one after another, and to their end even if the caller is cancelled.

    So a container's removal never overtakes its making.
    """

    def __init__(self, name: str, *, is_podman: bool) -> None:
        self.name, self.is_podman = name, is_podman
        self.settings = {name: os.environ[name] for name in _SETTINGS if name in os.environ}
        self._thread = ThreadPoolExecutor(1)

    def with_settings(self, settings: Mapping[str, str]) -> Engine:
        """The same, as an agent with these `settings` saw it."""
        engine = self.another()
        engine.settings = {name: settings[name] for name in _SETTINGS if name in settings}
        return engine

    def another(self) -> Engine:
        """The same, with calls that do not wait for this one's."""
        return Engine(self.name, is_podman=self.is_podman)

    async def output(self, *words: str, env: Mapping[str, str] | None = None, stdin: bytes = b"") -> bytes:
        def run() -> subprocess.CompletedProcess[bytes]:
            variables = {name: value for name, value in os.environ.items() if name not in _SETTINGS}
            variables |= {**self.settings, **(env or {})}
            argv = [self.name, *words]
            return subprocess.run(argv, input=stdin, env=variables, capture_output=True, timeout=PATIENCE_S)

        try:
            done = await asyncio.shield(asyncio.get_running_loop().run_in_executor(self._thread, run))
        except subprocess.TimeoutExpired:
            raise SetupFailure(f"`{self.name} {words[0]}` gave no answer in {PATIENCE_S} s") from None
        if done.returncode != 0:
            said = " ".join(done.stderr.decode(errors="replace").split())[-1000:]
            raise SetupFailure(f"`{self.name} {words[0]}` failed: {said or f'it exited with code {done.returncode}'}")
        return done.stdout

    async def inspect(self, kind: str, name: str) -> dict[str, Any]:
        found: list[dict[str, Any]] = json.loads(await self.output(kind, "inspect", name))
        return found[0]

    async def image(self, name: str) -> dict[str, Any]:
        """Its config. Nothing is pulled: a download is no part of a measurement."""
        try:
            return (await self.inspect("image", name)).get("Config") or {}
        except Failure:
            await self.output("images", "--quiet", "--filter", f"label={LABEL}")  # it may be the engine that fails
            advice = f"build or pull it first, as with `{self.name} pull {name}`"
            raise SetupFailure(f"{self.name} has no image {name}: {advice}") from None

    async def try_limits(self, limits: Limits) -> None:
        """Both engines would only warn, and run it without."""
        if not limits:
            return
        info = json.loads(await self.output("info", "--format", "{{json .}}"))
        if self.is_podman:
            host = info["host"]
            is_ignored = host["security"]["rootless"] and host["cgroupVersion"] == "v1"
            able = {name: not is_ignored and name in (host["cgroupControllers"] or ()) for name in ("cpu", "memory")}
        else:
            able = {"cpu": info["CpuCfsQuota"], "memory": info["MemoryLimit"]}
        for name, is_able in able.items():
            if getattr(limits, name) is not None and not is_able:
                raise SetupFailure(f"{self.name} cannot enforce `limits.{name}`: it has no such cgroup controller")

    async def remove(self, *names: str) -> None:
        """With their nameless volumes, and with no wait for a running one."""
        await self.output("rm", "--force", "--volumes", *(["--time=0"] if self.is_podman else []), *names)

    async def containers_of(self, agent: str) -> list[str]:
        return (await self.output("ps", "--all", "--quiet", "--filter", f"label={LABEL}={agent}")).decode().split()

    async def remove_all_of(self, agent: str) -> int:
        """Gives how many there were."""
        if names := await self.containers_of(agent):
            await self.remove(*names)
        return len(names)


async def find(name: str, image: str = "") -> Engine:
    """Without a `name`, the first engine that has the image: a docker without its daemon is a common leftover."""
    installed = [each for each in ([name] if name else ENGINES) if shutil.which(each)]
    if not installed:
        raise SetupFailure(f"`image` needs {name or ' or '.join(ENGINES)}, which is not on PATH")
    problems = []
    for each in installed:
        try:
            # `docker` may be podman under another name.
            version = b"podman" if each == "podman" else await Engine(each, is_podman=False).output("--version")
            engine = Engine(each, is_podman=b"podman" in version.lower())
            if image:
                await engine.image(image)
            return engine
        except Failure as failure:
            problems.append(str(failure))
    raise SetupFailure("; ".join(problems))
