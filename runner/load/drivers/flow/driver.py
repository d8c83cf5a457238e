"""The generator's half of `flow`, `mix` and `expect`: it gives each operation to a user, and times out requests."""

import asyncio
from functools import partial
from time import monotonic

from runner.load.drivers.base import Driver, Generator, import_driver
from runner.load.drivers.flow.history import HistoryRecorder
from runner.load.drivers.flow.program import Program, Think
from runner.load.drivers.flow.script import ScriptSettings
from runner.load.drivers.flow.user import User
from runner.load.mixing import entry_chooser
from runner.load.op import Op
from runner.results.failures import Failure

OPEN_AT_ONCE = 16


class ScriptDriver(Driver):
    """`Op.state` is the operation's User. A worker has one for each script."""

    times_itself = True

    def __init__(self, settings: ScriptSettings, generator: Generator) -> None:
        super().__init__(settings, generator)
        self._drivers = [
            import_driver(part.driver, part.driver_reference)(part.settings, generator) for part in settings.parts
        ]
        self.survives_loop_errors = all(driver.survives_loop_errors for driver in self._drivers)
        programs = []
        for number, script in enumerate(settings.scripts):
            first_actor = number * generator.plan.concurrency
            recorder_for = partial(HistoryRecorder, events=generator.history, first_actor=first_actor)
            programs.append(Program(script, settings.parts, self._drivers, recorder_for))
        # By script, and then by worker.
        self._users = [{worker: User(worker, each, generator) for worker in generator.workers} for each in programs]
        self._pauses = any(isinstance(each, Think) for program in programs for each in program.opening + program.steps)
        self._choose = entry_chooser(generator.plan) if len(programs) > 1 else None
        self._timer: asyncio.Task[None] | None = None

    async def open(self) -> None:
        for driver in self._drivers:
            await driver.open()
        self._timer = asyncio.create_task(self._time_out_requests())
        self._timer.add_done_callback(self._timer_ended)
        entries = self.generator.plan.work.entries
        needed = [users for users, entry in zip(self._users, entries, strict=True) if entry.weight]
        waiting = iter([user for users in needed for user in users.values()])

        async def open_some() -> None:
            for user in waiting:
                await user.open()

        openers = [asyncio.create_task(open_some()) for _ in range(OPEN_AT_ONCE)]
        try:
            await asyncio.gather(*openers)
        finally:
            for opener in openers:
                opener.cancel()

    def begin(self) -> None:
        for driver in self._drivers:
            driver.begin()

    def send(self, op: Op) -> None:
        choose = self._choose
        op.state = user = self._users[choose(op.seq) if choose else 0][op.worker]
        user.start(op)

    def abort(self, op: Op) -> str | None:
        user: User = op.state
        return user.abandon()

    def requests_between_pauses(self) -> list[Op]:
        return [user.request for users in self._users for user in users.values()] if self._pauses else []

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        await asyncio.gather(*(driver.close() for driver in self._drivers))

    def summary(self) -> object:
        return [driver.summary() for driver in self._drivers]

    async def _time_out_requests(self) -> None:
        """One timer serves every request: it sleeps until the oldest could time out."""
        users = [user for users in self._users for user in users.values()]
        limit_s = self.generator.plan.request_timeout_s
        shortest_s = max(0.001, len(users) * 2e-6)  # bounds the share of the core that looking takes
        while True:
            now = monotonic()
            for user in [user for user in users if user.request.sent <= now - limit_s]:
                if user.request.sent <= now - limit_s:  # giving one up may have ended another
                    user.time_out(limit_s)
            oldest = min(now, *[user.request.sent for user in users])
            await asyncio.sleep(max(oldest + limit_s - monotonic(), shortest_s))

    def _timer_ended(self, timer: "asyncio.Task[None]") -> None:
        if not timer.cancelled():
            self.generator.give_up(Failure(f"the flow's timer failed: {timer.exception()!r}"))
