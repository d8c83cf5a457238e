"""The modifier `profile` while its step runs: a sampler on each tree, and then the files and the record."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace

from runner.engine.running.step_run import StepRun
from runner.expr import ExprError, render
from runner.process.command import Command
from runner.process.group import Group
from runner.process.process import Process
from runner.process.profilers.base import Profiler
from runner.process.profilers.sampler import Sampler
from runner.process.started import AnyStarted
from runner.report.plots.flames import flame_graph
from runner.results.failures import Failure
from runner.results.secrets import Own
from runner.results.stacks import Stacks, folded, read_folded
from runner.services.instance import Instance
from runner.steps import profile

LOOK_EVERY_S = 0.05


class Profiling:
    """`start` comes before the step, and `finish` after it, whatever has happened in between."""

    def __init__(self, run: StepRun, env: Mapping[str, str]) -> None:
        self._run, self._env = run, env
        self._profiler: Profiler | None = None
        self._instances: list[Instance] = []
        self._samplers: list[Sampler] = []
        self._follower: asyncio.Task[None] | None = None
        self._problem: str | None = None
        self.processes = run.cell.processes  # what the step is to spawn with

    async def start(self) -> None:
        run = self._run
        if not profile.is_wanted(run.step, run.scope) or not (profiler := profile.profiler_of(run.step, run.scope)):
            return None
        if run.secret:
            return run.warn(f"{run.subject} is secret, so it was not profiled")
        self._instances = self._targets()
        self._profiler = profiler
        run.cell.session.profilers.begin()
        if self._instances:
            await self._sample_instances()
            self._follower = asyncio.ensure_future(self._follow())
        else:
            self.processes = _SampledGroup(run.cell.processes, self)
        return None

    def _targets(self) -> list[Instance]:
        keys = self._run.step.modifiers.profile or {}
        if "target" not in keys:
            return []
        try:
            if not (instances := self._run.cell.services.find(render(keys["target"], self._run.scope))):
                raise ExprError("the `target` of `profile` is empty")
            if away := [each.name for each in instances if not each.is_here]:
                raise ExprError(f"{away[0]} is on another host or in a container, where `profile` cannot sample it")
        except ExprError as error:
            raise error.at(keys["target"]) from None
        return instances

    async def sample(self, keeper: int) -> None:
        """Returns once the tree below `keeper` is being sampled."""
        assert self._profiler
        self._samplers.append(sampler := Sampler(self._profiler, keeper, self._env, self._run.cell.processes))
        await sampler.start()

    async def _sample_instances(self) -> None:
        for instance in self._instances:
            process = instance.process
            if (
                isinstance(process, Process)
                and instance.running
                and all(process.keeper != each.keeper for each in self._samplers)
            ):
                try:
                    await self.sample(process.keeper)
                except Failure:
                    if not process.exit:
                        raise
                    await self._samplers.pop().close()  # the instance ended first

    async def _follow(self) -> None:
        """An instance that starts during the step, or starts again, has a new keeper."""
        try:
            while True:
                await asyncio.sleep(LOOK_EVERY_S)
                await self._sample_instances()
        except (Failure, OSError) as error:
            self._problem = _in_a_line(error)

    def stop(self) -> None:
        """Take no more samples."""
        if self._follower:
            self._follower.cancel()
        for sampler in self._samplers:
            sampler.stop()

    async def finish(self) -> None:
        """After `stop`: end every profiler, and record what they found or why there is nothing."""
        if not self._profiler:
            return
        run = self._run
        keeping = asyncio.ensure_future(self._keep(self._profiler))
        signalled = asyncio.ensure_future(run.cell.session.interrupted.wait())
        try:
            await asyncio.wait([keeping, signalled], return_when=asyncio.FIRST_COMPLETED)
            found = keeping.result() if keeping.done() else {"problem": "the run was interrupted"}
        except (Failure, OSError) as error:
            found = {"problem": _in_a_line(error)}
        finally:
            keeping.cancel()
            signalled.cancel()
            await asyncio.gather(*(sampler.close() for sampler in self._samplers))
            run.cell.session.profilers.end()
        if "problem" in found:
            run.warn(f"{run.subject} has no profile: {found['problem']}")
        targets = [instance.name for instance in self._instances]
        run.write("profile", step=run.name, targets=targets, profiler=Own(self._profiler.name), **found)

    async def _keep(self, profiler: Profiler) -> Mapping[str, object]:
        run, subject = self._run, ", ".join(instance.name for instance in self._instances) or "its command"
        if self._problem or not self._samplers:
            raise Failure(self._problem or f"{subject} was not running")
        stacks = Stacks()
        for sampler in self._samplers:
            stacks += await sampler.stacks()
        if not stacks:
            raise Failure(f"{profiler.name} took no samples of {subject}: {profiler.when_empty}")
        file, graph = run.artifact(".folded"), run.artifact(".flame.svg")
        title = f"{run.name}: {subject}, with {profiler.name}"

        def write() -> None:
            file.write_text(folded(stacks, run.journal.secrets.mask), encoding="utf-8", errors="replace")
            graph.write_text(flame_graph(title, read_folded(file)), encoding="utf-8")

        await asyncio.to_thread(write)
        link = run.journal.folder.link
        return {"samples": stacks.total(), "file": link(file), "flame_graph": link(graph)}


class _SampledGroup(Group):
    """The cell's processes, for a step whose command waits to start until it is being sampled."""

    def __init__(self, group: Group, profiling: Profiling) -> None:
        super().__init__(group.reaper)
        self._group, self._profiling = group, profiling

    def prepared(self, command: Command) -> Command:
        return replace(command, before_start=self._profiling.sample)

    def adopt(self, process: AnyStarted) -> AnyStarted:
        return self._group.adopt(process)


def _in_a_line(error: Exception) -> str:
    said = " ".join(error.log_tail.split())[-300:] if isinstance(error, Failure) else ""
    return f"{error} ({said})" if said else str(error)
