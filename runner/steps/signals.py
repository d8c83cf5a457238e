"""`kill`, `pause` and `unpause`."""

import asyncio
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar

import psutil

from runner.expr.shapes import Shape
from runner.process import signals
from runner.process.reach import Reach
from runner.process.tree import Tree
from runner.process.volley import ENDING
from runner.results.failures import Failure
from runner.services.instance import Instance, signal_all
from runner.services.places.containers.first import is_spared
from runner.services.places.firing import Mark
from runner.services.places.here import TAKES_EFFECT_S, Here
from runner.spec.names import Names
from runner.steps import misses
from runner.steps.base import Context, NoKeys
from runner.steps.targets import Targeted, marking


async def _until(condition: Callable[[], bool], problem: str) -> None:
    try:
        async with asyncio.timeout(TAKES_EFFECT_S):
            while not condition():
                await asyncio.sleep(0.002)
    except TimeoutError:
        raise Failure(f"{problem} after {TAKES_EFFECT_S} s") from None


async def _announce(ctx: Context[object], instances: Sequence[Instance], number: signal.Signals) -> None:
    if number not in (signal.SIGSTOP, signal.SIGCONT):
        await ctx.services.announce(instances, "kill" if number in ENDING else "signal")


def _check_reaches(ctx: Context[object], reaches: Mapping[Instance, Reach], number: signal.Signals) -> None:
    for instance, reach in reaches.items() if number != signal.SIGCONT else ():
        misses.check_signal(ctx, instance.name, reach, number)
        if number not in ENDING and number != signal.SIGSTOP:
            misses.check_first(ctx, instance.name, reach, number)


class _Signal(Targeted[NoKeys]):
    usual: ClassVar[signal.Signals]

    def check(self, names: Names) -> Shape:
        if "signal" in self.keys and self.step.verb != "kill":
            names.problem(self.keys["signal"], f"`{self.step.verb}` takes no `signal`: use `kill`")
        elif "signal" in self.keys:
            signals.check(self.keys["signal"], names)
        return super().check(names)

    async def run(self, ctx: Context[object]) -> None:
        keys = self.settings(ctx)
        number = signals.named(keys.get("signal", self.usual.name))
        if "pid" in keys:
            await self._foreign(ctx, keys, number)
        else:
            await self._own(ctx, keys, number)

    def _marking(self, ctx: Context[object], targets: Sequence[str], number: signal.Signals) -> Mark:
        kind = self.step.verb if number == self.usual else f"kill {number.name.removeprefix('SIG')}"
        return marking(ctx, kind, targets, repair=number == signal.SIGCONT)

    async def _own(self, ctx: Context[object], keys: Mapping[str, Any], number: signal.Signals) -> None:
        instances = await self.living(ctx, keys)
        if number != signal.SIGCONT:
            _check_reaches(ctx, await misses.reaches(instances), number)
        await _announce(ctx, instances, number)
        await self.living(ctx, keys)  # one may have exited meanwhile
        met = await signal_all(instances, number, self._marking(ctx, [each.name for each in instances], number))
        _check_reaches(ctx, misses.hit(met), number)
        if number == signal.SIGKILL:
            await asyncio.gather(*(instance.finish(number) for instance in instances))
            misses.check_gone(instances)

    async def _foreign(self, ctx: Context[object], keys: Mapping[str, Any], number: signal.Signals) -> None:
        pid = int(keys["pid"])
        if machine := ctx.services.machine_of(pid):
            raise Failure(f"process {pid} is on {machine}: signal its instance, or run `kill` there with `at`")
        if pid in (os.getpid(), *(parent.pid for parent in psutil.Process().parents())):
            raise Failure(f"process {pid} is the runner, or started it")
        if not Tree.at(pid).members:
            raise Failure(f"there is no process {pid}")
        owners = [each for each in ctx.services.known() if each.running and each.view["pid"] == pid]
        if number != signal.SIGCONT:
            await misses.reaches(owners)
            name, reach = owners[0].name if owners else f"process {pid}", Reach.of(Tree.at(pid), pid)
            misses.check_signal(ctx, name, reach, number, certain=bool(owners))
            if owners and number != signal.SIGKILL:
                misses.check_first(ctx, name, reach, number)
        if (spared := is_spared(pid, number)) and not any(owner.place.is_container for owner in owners):
            raise Failure(
                f"process {pid} is the first of a container and does not handle {number.name}, "
                "so the kernel would drop that signal: send KILL"
            )
        await _announce(ctx, owners, number)
        for owner in owners:
            if isinstance(owner.place, Here):
                owner.place.usage.sample(last=number == signal.SIGKILL)
            owner.expect(number)
        try:
            process = psutil.Process(pid)  # it refuses to signal another process that has taken the id since
            process.send_signal(signal.SIGKILL if spared else number)
        except psutil.Error as error:
            raise Failure(f"cannot signal process {pid}: {error}") from None
        self._marking(ctx, [f"pid {pid}"], number)(None)
        if number == signal.SIGKILL:
            await _until(lambda: not Tree.at(pid).members, "it was still there")
            await asyncio.gather(*(owner.finish(number) for owner in owners))
        elif number == signal.SIGSTOP:

            async def resume() -> None:
                with suppress(psutil.Error):
                    process.resume()

            ctx.own(resume)
            await _until(lambda: Tree(Tree.at(pid).members[:1]).stopped, "it had not paused")


class Kill(_Signal):
    schema = """
        doc: Send KILL and wait until it is gone, or send another signal. An empty or dead target is an error.
        is: signalled
    """
    usual = signal.SIGKILL


class Pause(_Signal):
    schema = """
        doc: Freeze it with STOP.
        is: signalled
    """
    usual = signal.SIGSTOP


class Unpause(_Signal):
    schema = """
        doc: Let it go on with CONT.
        is: signalled
    """
    usual = signal.SIGCONT
