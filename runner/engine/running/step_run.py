"""A running step in its place: its cell, its names, and the step that it is within."""

import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from runner.engine.running.cell import CellRun
from runner.engine.running.frame import Frame
from runner.engine.running.state import StepState
from runner.expr import Scope
from runner.expr.chance import Chance
from runner.expr.deadline import Deadline
from runner.expr.marks import Mark
from runner.results.secrets import Own
from runner.spec.step import Step


class StepRun(StepState):
    """A step is `late` when it runs after its cell has ended, or in teardown."""

    def __init__(self, cell: CellRun, frame: Frame, step: Step, parent: "StepRun | None", *, late: bool) -> None:
        cell.step_count += 1
        name = Own(frame.prefix + (step.id or f"{step.verb}-{cell.step_count}"))
        super().__init__(step, name, parent.marks & Mark.SECRET if parent else Mark.NONE)
        self.cell, self.frame, self.parent, self.late = cell, frame, parent, late
        self.journal = cell.session.journal
        self.position = frame.position + step.position
        self.chance = Chance(cell.session.seed, cell.repetition, self.position)
        self.on_inner_step: Callable[[Step], None] = lambda step: None
        self.description = ""
        self.condition_marks = Mark.NONE  # those of what its `if` read
        self.deadline = Deadline()
        self.background = self.always = self.allow_dnf = False
        self._cell_key = cell.key  # a step of setup that ends during teardown is still setup's
        self._hidden: Path | None = None

    @property
    def scope(self) -> Scope:
        return self.frame.scope

    @property
    def subject(self) -> str:
        """How a message names the step."""
        return f"{self.step.verb} '{self.name}'" if self.step.id else f"{self.step.verb} {self.description}".strip()

    def inner_frame(self, given: Mapping[str, object], index: int | None = None) -> Frame:
        """For the steps within this one. A pass of a loop has an `index`."""
        passed = "" if index is None else f"{index}."
        return Frame(self.frame, given, f"{self.name}.{passed}", index is not None, f"{self.position}:{passed}")

    def tell_outer_steps(self) -> None:
        """That this one is about to run."""
        outer = self.parent
        while outer:
            outer.on_inner_step(self.step)
            outer = outer.parent

    def write(self, event: str, /, **fields: object) -> None:
        self.journal.write(event, cell=self._cell_key, **fields)

    def warn(self, text: str) -> None:
        self.write("warning", text=text)

    def artifact(self, suffix: str) -> Path:
        if not self.secret:
            return self.journal.folder.cell(self._cell_key) / f"{self.name[-200:]}{suffix}"
        if not self._hidden:
            self._hidden = hidden = Path(tempfile.mkdtemp(prefix="runner-"))
            self.cell.session.resources.callback(shutil.rmtree, hidden, ignore_errors=True)
        return self._hidden / f"result{suffix}"
