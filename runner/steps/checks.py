"""`assert` and `gate`."""

from dataclasses import replace
from typing import ClassVar

from runner.expr import NeverRan, NoData, to_text
from runner.expr.deadline import OutOfTime
from runner.expr.marks import Mark, Watcher
from runner.expr.shapes import Shape
from runner.judging.cell import Trouble
from runner.judging.checks import Assertion, assertions, conceal, judge, to_show, unjudged
from runner.spec.names import Names
from runner.spec.step import Contents
from runner.steps.base import Context, NoKeys
from runner.steps.control import Checker, Control, ControlVerb


class Assert(ControlVerb[NoKeys]):
    schema = """
        doc: Checks. One that fails makes the cell fail, and the steps go on.
        is: checks
        literal: true
    """
    bare_keys = ("assert", "gate")
    is_gate: ClassVar[bool] = False

    @classmethod
    def contents(cls, arguments: object) -> Contents:
        return Contents(checks=assertions(arguments), gate=cls.is_gate)

    def check_with(self, names: Names, checker: Checker) -> Shape:
        names = names.in_check()
        for assertion in self.step.contents.checks:
            names.condition(assertion["that"])
            names.apart().text(assertion.get("name"))
            names.text(assertion.get("known_gap"))
            for source in to_show(assertion).values():
                shown = names.apart()  # to show a threshold is not to enforce it
                shown.bare(source)
                names.reads.include_step_keys(shown.reads)
            if self.is_gate and "known_gap" in assertion:
                names.problem(assertion["known_gap"], "a gate cannot have a `known_gap`: use `assert`")
        return self.result_shape()

    def describe(self) -> str:
        return "; ".join(to_text(each.get("name", each["that"])) for each in self.step.contents.checks)

    async def run_with(self, ctx: Context[NoKeys], control: Control) -> None:
        waiting = list(self.step.contents.checks)
        try:
            while waiting:
                self._judge(waiting[0], ctx, control)
                del waiting[0]
        except OutOfTime:
            for assertion in waiting:
                check = unjudged(assertion, ctx.scope, gate=self.is_gate)
                control.add_check(replace(check, reason="it was given up when the step's time ran out"))
            raise

    def _judge(self, assertion: Assertion, ctx: Context[NoKeys], control: Control) -> None:
        with Watcher() as read:
            check, obstacle = judge(assertion, ctx.scope, gate=self.is_gate)
        check.profiled = Mark.PROFILED in read.marks
        if isinstance(obstacle, NeverRan) and ctx.late:
            check.verdict = "skipped"
        if Mark.SECRET in control.marks:
            obstacle = conceal(check, obstacle)
        control.add_check(check)
        if obstacle and not isinstance(obstacle, NoData):
            control.end_cell(obstacle)
            control.set_status("error")
        if check.failed:
            control.end_cell(Trouble.of_check(check))
            if self.is_gate:
                control.set_status("error")


class Gate(Assert):
    schema = """
        doc: Checks. One that fails makes the cell INVALID, ends it, and withholds its numbers.
        is: checks
        literal: true
    """
    is_gate = True
