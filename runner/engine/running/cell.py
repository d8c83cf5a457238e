"""One cell while it runs: its clock, names, processes and services, and their orderly end."""

import asyncio
import shutil
import time
import uuid
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from runner.engine.running.final_names import final_names
from runner.engine.running.frame import Frame
from runner.engine.running.session import RunSession
from runner.engine.running.state import StepState
from runner.expr import ExprError
from runner.expr.deadline import OutOfTime
from runner.expr.marks import MarkedDict
from runner.judging.cell import Outcome, Trouble
from runner.process.group import Group
from runner.results.failures import Failure, Invalid, SetupFailure
from runner.results.records import TEARDOWN, Fault
from runner.services.definition import parse_services
from runner.services.registry import Services
from runner.spec.blame import bug_report


def trouble_of(error: BaseException, subject: str = "") -> Trouble:
    """An exception in the user's terms. Anything unforeseen is an `error` too: it must never pass."""
    prefix = f"{subject}: " if subject else ""
    if isinstance(error, Failure):
        status: Any = "invalid" if isinstance(error, Invalid) else "error"
        return Trouble(status, f"{prefix}{error}", error.log_tail, at_setup=isinstance(error, SetupFailure))
    if isinstance(error, ExprError):
        return Trouble("error", f"{error.where}: {error}" if error.where else f"{prefix}{error}")
    if isinstance(error, OutOfTime):
        return Trouble("dnf", f"{prefix}an expression was given up, since the time had run out")
    if isinstance(error, UnicodeError):
        return Trouble("error", f"{prefix}a text holds something that is not a character: {error}")
    if isinstance(error, OSError):
        return Trouble(
            "error", prefix + ": ".join(str(part) for part in (error.strerror or error, error.filename) if part)
        )
    return Trouble("error", prefix + bug_report(error))


@dataclass(frozen=True)
class Exports:
    """What `export` steps have done to the environment. None unsets a variable."""

    changes: Mapping[str, str | None] = field(default_factory=dict)
    has_secret: bool = False


class CellRun:
    """Setup and teardown are two phases of one CellRun, the `outer` of every cell, whose things outlive the cells."""

    def __init__(
        self,
        session: RunSession,
        key: str,
        given: Mapping[str, Any],
        repetition: int = 1,
        outer: "CellRun | None" = None,
    ) -> None:
        self.session, self.key, self.repetition, self.outer = session, key, repetition, outer
        self.inner: CellRun | None = None  # the cell that runs now, in which the outer's trouble shows
        self.epoch = time.monotonic()
        self.outcome = Outcome()
        self.ended = asyncio.Event()
        self.values = MarkedDict()
        self.faults: list[Fault] = []
        self.background: list[StepState] = []
        self.closers: list[Callable[[], Awaitable[None]]] = []
        self.deferred: list[Callable[[], Awaitable[None]]] = []
        self.kept: dict[str, object] = dict(outer.kept) if outer else {}
        self.exports: Exports = outer.exports if outer else Exports()
        self.step_count = 0
        self.trouble_count = 0  # `outcome` keeps only one of those that are alike
        self._begun_s = 0.0

        folder = session.journal.folder.cell(key)
        self._scratch = folder / "scratch", folder / "services"
        identity = {"dir": str(self._scratch[0]), "id": str(uuid.uuid4()), "repetition": repetition}
        names = {"cell": identity, "values": self.values, **given}
        self.frame: Frame = Frame(outer.frame if outer else None, names)
        self.processes = Group(session.reaper)
        self.services: Services = Services(
            parse_services(session.services),
            scope=lambda: self.frame.scope,
            processes=self.processes,
            scratch=self._scratch[1],
            logs=folder,
            on_exit=lambda failure: self.note_trouble(trouble_of(failure)),
            outer=outer.services if outer else None,
            network=session.network,
            hosts=session.hosts,
            on_place=session.whereabouts.note,
        )
        self.frame.given.setdefault("services", self.services.view)

    def now(self) -> float:
        return time.monotonic() - self.epoch

    def write(self, event: str, /, **fields: Any) -> None:
        self.session.journal.write(event, cell=self.key, **fields)

    def begin(self, key: str, labels: Mapping[str, Any], repetition: int = 1) -> None:
        """Start a phase in the journal, in a folder that holds nothing of an earlier attempt."""
        self.key, self._begun_s = key, self.now()
        self.write("cell_started", matrix=labels, repetition=repetition)
        folder = self.session.journal.folder.cell(key)
        try:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True, exist_ok=True)
            self._scratch[0].mkdir(exist_ok=True)
            self.services.begin()
        except (OSError, Failure) as error:
            self.note_trouble(trouble_of(error))

    def note_trouble(self, trouble: Trouble) -> None:
        """Note what went wrong. Unless it is a mere failed check, that ends the steps."""
        self.trouble_count += 1
        if self.inner:
            self.inner.note_trouble(trouble)
        elif trouble not in self.outcome.troubles:
            self.outcome.troubles.append(trouble)
            if trouble.status != "failed":
                self.ended.set()
            elif not self.session.signalled():  # if the run is broken off now, a resumed one must not forget this
                self.write("failure", reason=trouble.reason)

    def fault(
        self, kind: str, targets: list[str], repair: bool, at_s: float | None = None, uncertainty_s: float = 0.0
    ) -> None:
        at_s = self.now() if at_s is None else at_s
        self.faults.append(Fault(kind, ", ".join(targets), round(at_s, 6), repair, targets, round(uncertainty_s, 6)))
        self.write("fault", **vars(self.faults[-1]))
        for step in self.background:
            is_over = step.finished.done() and not step.joined
            if is_over and not repair and (text := step.verb.later_fault(step.result, self.faults[-1])):
                self.write("warning", text=text)
        if self.outer:  # a load that setup left running sees it too
            self.outer.faults.append(replace(self.faults[-1], at_s=round(at_s + self.epoch - self.outer.epoch, 6)))

    async def close(self) -> None:
        """End everything that the cell started. One part's failure never keeps the next from running."""
        await self._settle()
        while self.deferred:
            await self.deferred.pop()()
            await self._settle()
        for close in [*reversed(self.closers), self.services.close, self.processes.close]:
            try:
                await close()
            except Exception as error:
                self.note_trouble(trouble_of(error, "cleaning up"))

    async def _settle(self) -> None:
        """Stop what is endless and await the rest; once the cell has ended, nothing is worth waiting for."""
        ended = asyncio.ensure_future(self.ended.wait())
        while pending := [step for step in self.background if not step.finished.done()]:
            finite = [step for step in pending if not step.endless]
            for step in pending:
                if self.ended.is_set() and (not step.endless or self.outcome.has("interrupted")):
                    step.abort()
                elif step.endless and not finite:  # a series goes on for as long as what it watches
                    step.stopping.set()
            waits: list[asyncio.Future[Any]] = [step.finished for step in pending]
            await asyncio.wait(waits if ended.done() else [*waits, ended], return_when=asyncio.FIRST_COMPLETED)
        ended.cancel()

    def conclude(self, *, closed: bool = True) -> bool:
        """Journal the phase's end, and say whether it passed. The outcome starts afresh: teardown follows setup."""
        if self.session.disk and self.session.disk.was_full():
            self.note_trouble(
                Trouble("invalid", "the run folder's disk was full for a time, so a log or a result may be cut")
            )
        passed = self.outcome.status == "passed"
        usage = self.services.usage() if closed else {}
        fields = self.outcome.fields()
        if not passed and not fields["log_tail"] and not self.outcome.has("interrupted"):
            fields["log_tail"] = self.services.tails()
        elapsed_s = round(self.now() - self._begun_s, 6)
        if self.key != TEARDOWN:
            self.write("names", **final_names(self.frame, self.background, self.session.private_names))
        self.write("cell_ended", **fields, troubles=self.outcome.written(), usage=usage, elapsed_s=elapsed_s)
        self.session.journal.sync()
        self.outcome, self.ended = Outcome(), asyncio.Event()
        return passed

    def remove_scratch(self) -> None:
        for folder in self._scratch:
            shutil.rmtree(folder, ignore_errors=True)
