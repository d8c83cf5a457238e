"""The `Context` that a verb is given. steps/base.py says what each member does."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from runner.engine.running.step_run import StepRun
from runner.judging.cell import Trouble
from runner.load.control.counts import LoadCounts
from runner.process import words
from runner.report.escaping import printable
from runner.results.rows import Rows
from runner.results.secrets import Own, Secrets
from runner.steps.base import Progress

T = TypeVar("T")


class StepContext:
    def __init__(self, run: StepRun) -> None:
        self._run, self._cell, self._session = run, run.cell, run.cell.session
        self.scope, self.result = run.scope, run.result
        self.background, self.late, self.stopping = run.background, run.late, run.stopping
        self.processes, self.services = run.cell.processes, run.cell.services
        self.epoch, self.faults = run.cell.epoch, run.cell.faults
        self.env: Mapping[str, str] = words.changed(self._session.env, run.cell.exports.changes)
        self.cluster = self._session.cluster

    def now(self) -> float:
        return self._cell.now()

    def is_read(self, key: str) -> bool:
        return self._session.reads.has_key(self._run.step, key)

    def artifact(self, suffix: str) -> Path:
        return self._run.artifact(suffix)

    def link(self, artifact: Path) -> str:
        return self._session.journal.folder.link(artifact)

    def rows(self, suffix: str) -> Rows:
        path = self.artifact(suffix)
        return Rows(path, self.link(path), Secrets() if self._run.secret else self._session.journal.secrets)

    def proceed(self, *, endless: bool = False) -> None:
        self._run.endless = self._run.endless or endless
        self._run.under_way.set()

    def own(self, close: Callable[[], Awaitable[None]]) -> None:
        self._cell.closers.append(close)

    async def shared(self, key: str, open: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        return await self._session.shared(key, open)

    def keep(self, private: object) -> None:
        self._cell.kept[self._run.step.id or self._run.name] = private

    def kept(self, step_id: str) -> object:
        return self._cell.kept.get(step_id)

    def fault(
        self, kind: str, *targets: str, repair: bool = False, at_s: float | None = None, uncertainty_s: float = 0.0
    ) -> None:
        modifiers = self._run.step.modifiers
        if (modifiers.repair if repair else modifiers.fault) is None:  # else the modifier's event stands for it
            self._cell.fault(kind, list(targets), repair, at_s, uncertainty_s)

    def table(self, name: str, rows: Rows) -> None:
        if not self._run.secret:
            self._run.write("table", name=Own(name), file=self.link(rows.path))

    def fail(self, reason: str, *, aborted: bool = False) -> None:
        self._cell.note_trouble(Trouble("failed", f"{self._run.subject}: {reason}", aborted=aborted))

    def warn(self, text: str) -> None:
        self._run.warn(text)

    def note(self, text: str) -> None:
        if not self._run.secret:
            self._run.write("note", text=text)

    def counted(self, counts: LoadCounts) -> None:
        if self._run.secret:
            return
        kinds: Counter[str] = Counter()
        for kind, count in counts.error_kinds.items():
            kinds[printable(self._session.journal.secrets.mask_message(kind))] += count
        self._session.observer.counted(self._cell.key, self._run.name, replace(counts, error_kinds=kinds))

    def progress(self, progress: Progress) -> None:
        if not self._run.secret:
            self._session.observer.progress(self._run.name, progress)
