"""One step while it runs: the `Context` that its verb sees, and the state that the interpreter keeps."""

import asyncio
import shutil
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any, TypeVar

from runner.engine.running.cell import CellRun
from runner.engine.running.frame import Frame, Result
from runner.expr import Scope
from runner.expr.deadline import Deadline
from runner.expr.marks import Mark
from runner.judging.cell import Trouble
from runner.results.records import Fault
from runner.results.rows import Rows
from runner.results.secrets import Own, Secrets
from runner.spec.step import StepSpec
from runner.steps.base import Progress

T = TypeVar("T")


class StepContext:
    """`result` is the verb's to fill in; `visible` is what expressions read, once the step has ended or been joined.

    A step is `late` when it runs after its cell has ended, or in teardown.
    """

    def __init__(self, cell: CellRun, frame: Frame, spec: StepSpec, parent: "StepContext | None", late: bool) -> None:
        self.cell, self.frame, self.spec, self.parent, self.late = cell, frame, spec, parent, late
        self.key = cell.key
        cell.step_count += 1
        self.name: str = Own(frame.prefix + (spec.id or f"{spec.verb}-{cell.step_count}"))
        self.description = ""
        self.result: dict[str, Any] = {}
        self.visible = Result(status="skipped")
        self.visible.lacking = f"the step '{spec.id}' did not run"
        self.marks: Mark = parent.marks & Mark.SECRET if parent else Mark.NONE
        self.condition_marks = Mark.NONE  # those of what its `if` read
        self.deadline = Deadline()
        self.background = self.joined = self.endless = self.always = self.allow_dnf = False
        self.under_way, self.stopping, self.aborted = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.abort_status = "error"
        self.finished: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.processes, self.services = cell.processes, cell.services
        self._hidden: Path | None = None

    @property
    def scope(self) -> Scope:
        return self.frame.scope

    @property
    def env(self) -> Mapping[str, str]:
        return self.cell.session.env

    @property
    def epoch(self) -> float:
        return self.cell.epoch

    @property
    def faults(self) -> Sequence[Fault]:
        return self.cell.faults

    @property
    def cluster(self) -> str | None:
        return self.cell.session.cluster

    @property
    def secret(self) -> bool:
        return Mark.SECRET in self.marks

    @property
    def subject(self) -> str:
        """How a message names the step."""
        return f"{self.spec.verb} '{self.name}'" if self.spec.id else f"{self.spec.verb} {self.description}".strip()

    def write(self, event: str, /, **fields: Any) -> None:
        self.cell.session.journal.write(event, cell=self.key, **fields)

    def abort(self, status: str = "error") -> None:
        if not self.aborted.is_set():
            self.abort_status = status
            self.aborted.set()

    def publish(self) -> None:
        """Let expressions read the whole result."""
        status = self.result["status"]
        self.visible.fill(self.result, self.marks)
        did = "did not run" if status == "skipped" else "did not finish"
        self.visible.lacking = None if status == "ok" else f"the step '{self.spec.id}' {did}"

    def now(self) -> float:
        return self.cell.now()

    def is_read(self, key: str) -> bool:
        return self.cell.session.reads.has_key(self.spec, key)

    def artifact(self, suffix: str) -> Path:
        if not self.secret:
            return self.cell.session.journal.folder.cell(self.key) / f"{self.name[-200:]}{suffix}"
        if not self._hidden:
            self._hidden = hidden = Path(tempfile.mkdtemp(prefix="runner-"))
            self.cell.session.resources.callback(shutil.rmtree, hidden, ignore_errors=True)
        return self._hidden / f"result{suffix}"

    def link(self, artifact: Path) -> str:
        return self.cell.session.journal.folder.link(artifact)

    def rows(self, suffix: str) -> Rows:
        path = self.artifact(suffix)
        return Rows(path, self.link(path), Secrets() if self.secret else self.cell.session.journal.secrets)

    def proceed(self, *, endless: bool = False) -> None:
        self.endless = self.endless or endless
        self.under_way.set()

    def own(self, close: Callable[[], Awaitable[None]]) -> None:
        self.cell.closers.append(close)

    async def shared(self, key: str, open: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        return await self.cell.session.shared(key, open)

    def keep(self, private: object) -> None:
        self.cell.kept[self.spec.id or self.name] = private

    def kept(self, step_id: str) -> object:
        return self.cell.kept.get(step_id)

    def fault(self, kind: str, *targets: str, repair: bool = False) -> None:
        self.cell.fault(kind, list(targets), repair)

    def table(self, name: str, rows: Rows) -> None:
        if not self.secret:
            self.write("table", name=Own(name), file=self.link(rows.path))

    def fail(self, reason: str) -> None:
        self.cell.end(Trouble("failed", f"{self.subject}: {reason}"))

    def warn(self, text: str) -> None:
        self.write("warning", text=text)

    def note(self, text: str) -> None:
        if not self.secret:
            self.write("note", text=text)

    def progress(self, progress: Progress) -> None:
        if not self.secret:
            self.cell.session.observer.progress(self.name, progress)
