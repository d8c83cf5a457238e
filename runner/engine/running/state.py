"""What the interpreter knows of one step as it runs, and how others stop it or wait for it."""

import asyncio
import functools
from typing import Any

from runner.expr.marks import Mark
from runner.results.step_result import ReadableResult
from runner.spec.step import Step, StepStatus
from runner.steps.base import Verb
from runner.steps.verbs import verb_for


class StepState:
    """`result` is the verb's to fill in; `visible` is what expressions read, once the step has ended or been joined."""

    def __init__(self, step: Step, name: str, marks: Mark) -> None:
        self.step, self.name, self.marks = step, name, marks
        self.result: dict[str, Any] = {}
        self.visible = ReadableResult(status="skipped")
        self.visible.lacking = f"the step '{step.id}' did not run"
        self.status: StepStatus = "ok"
        self.joined = False
        self.endless = False  # it runs until it is stopped
        self.under_way = asyncio.Event()  # the steps after a background step may go on
        self.stopping = asyncio.Event()  # it should end now, in good order
        self.aborted = asyncio.Event()  # it is cut off, and gets `abort_status`
        self.abort_status: StepStatus = "error"
        self.finished: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @functools.cached_property
    def verb(self) -> Verb[Any]:
        return verb_for(self.step)

    @property
    def secret(self) -> bool:
        return Mark.SECRET in self.marks

    def abort(self, status: StepStatus = "error") -> None:
        if not self.aborted.is_set():
            self.abort_status = status
            self.aborted.set()

    def end(self, status: StepStatus) -> None:
        self.result["status"] = self.status = status

    def publish(self) -> None:
        """Let expressions read the whole result."""
        self.visible.fill(self.result, self.marks)
        did = "did not run" if self.status == "skipped" else "did not finish"
        self.visible.lacking = None if self.status == "ok" else f"the step '{self.step.id}' {did}"
