"""The rounds of a `chaos` step: what each one chooses, and how it is done and undone."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, count
from typing import Annotated, TypedDict

from runner.expr.chance import Chance
from runner.results import records
from runner.results.failures import Failure
from runner.services.instance import Instance
from runner.spec.step import Step
from runner.steps.base import Context, Progress
from runner.steps.control import Control, ControlVerb
from runner.steps.verbs import VERBS


class RoundRow(TypedDict):
    fault: Annotated[str, "Its name."]
    target: Annotated[str, "The instance's name."]
    hold_s: Annotated[float, "As it was chosen. A storm that is stopped cuts the last one short."]
    at_s: Annotated[float, "When the fault was done, on the cell's clock."]


class Rounds(TypedDict):
    rounds: Annotated[list[RoundRow], "Each round that did its fault."]


@dataclass(frozen=True)
class Span:
    shortest_s: float
    longest_s: float

    def draw(self, chance: Chance) -> float:
        drawn_s = round(self.shortest_s + chance.share() * (self.longest_s - self.shortest_s), 3)
        return min(max(drawn_s, self.shortest_s), self.longest_s)


@dataclass(frozen=True)
class ChaosFault:
    name: str
    weight: float
    do: Sequence[Step]
    undo: Sequence[Step]
    is_built_in: bool


@dataclass(frozen=True)
class RoundChoice:
    fault: ChaosFault
    instance: Instance
    hold_s: float
    rest_s: float


@dataclass(frozen=True)
class Storm:
    """It has a `count` or a `duration_s`."""

    chance: Chance
    instances: Sequence[Instance]
    faults: Sequence[ChaosFault]
    count: int | None
    duration_s: float | None
    hold: Span
    rest: Span
    after_each: Sequence[Step]

    def choose(self, number: int) -> RoundChoice:
        """Nothing that happened in earlier rounds has a say."""
        chance = self.chance.of("round", number)
        ends = list(accumulate(fault.weight for fault in self.faults))
        fault = self.faults[bisect_right(ends[:-1], chance.share() * ends[-1])]
        return RoundChoice(fault, chance.choice(self.instances), self.hold.draw(chance), self.rest.draw(chance))

    async def run(self, ctx: Context[Rounds], control: Control) -> None:
        began_s, troubles = ctx.now(), control.trouble_count
        for number in count(1):
            ctx.progress(Progress(f"round {number}", ctx.now() - began_s, self.duration_s))
            this = _Round(self.choose(number), number, ctx, control, troubles)
            await this.run(self.after_each)
            is_late = self.duration_s is not None and ctx.now() - began_s >= self.duration_s
            if this.is_last or is_late or number == self.count:
                break
        missed = number - len(ctx.result["rounds"])
        if missed and control.trouble_count == troubles:  # else the cell has its reason already
            problem = f"{missed:,} of its {number:,} rounds hit nothing: no step of `do` caused a fault"
            if missed == number:
                ctx.fail(problem)
            else:
                ctx.warn(f"chaos: {problem}")


class _Round:
    """`troubles` is the cell's count of them when the storm began."""

    def __init__(self, choice: RoundChoice, number: int, ctx: Context[Rounds], control: Control, troubles: int) -> None:
        self._choice, self._ctx, self._control, self._troubles = choice, ctx, control, troubles
        self._steps = control.begin_pass({"self": choice.instance.view}, number)
        self._marks_itself = any(map(_causes_fault, control.reached(choice.fault.do)))
        self._has_acted = False

    @property
    def is_last(self) -> bool:
        control = self._control
        return control.stopped or control.status != "ok" or control.trouble_count > self._troubles

    async def run(self, after_each: Sequence[Step]) -> None:
        choice, ctx = self._choice, self._ctx
        self._require_running()
        earlier = len(ctx.faults)
        # A built-in fault is not cut off half done, so its event tells whether there is anything to undo.
        await self._steps.run(choice.fault.do, always=choice.fault.is_built_in, on_step=self._note_step)
        event = self._own_event(ctx.faults[earlier:])
        if event:
            row = RoundRow(fault=choice.fault.name, target=choice.instance.name, hold_s=choice.hold_s, at_s=event.at_s)
            ctx.result["rounds"].append(row)
        await self._wait(choice.hold_s)
        if event or (self._has_acted and not choice.fault.is_built_in):
            await self._undo(was_hit=event is not None)
        await self._wait(choice.rest_s)
        if self.is_last:
            self._control.skip_checks(after_each, "its `chaos` stopped before the round's end")
        else:
            await self._steps.run(after_each)

    def _own_event(self, events: Sequence[records.Fault]) -> records.Fault | None:
        """A step in the background may have caused one too. Steps of the user's own may hit another target."""
        faults = [each for each in events if not each.repair]
        own = [each for each in faults if self._choice.instance.name in each.targets]
        return next(iter(own or (faults if self._has_acted and not self._choice.fault.is_built_in else [])), None)

    def _require_running(self) -> None:
        """Steps of the user's own may well reach what a service that may exit has left running."""
        instance = self._choice.instance
        if not instance.running and (self._choice.fault.is_built_in or not instance.may_exit):
            raise Failure(f"{instance.name} is not running, so '{self._choice.fault.name}' would hit nothing")

    def _note_step(self, step: Step) -> None:
        if issubclass(VERBS[step.verb], ControlVerb) and step.modifiers.fault is None:
            return
        if not self._has_acted and not self._marks_itself:
            self._ctx.fault(self._choice.fault.name, self._choice.instance.name)
        self._has_acted = True

    async def _undo(self, *, was_hit: bool) -> None:
        fault, earlier = self._choice.fault, len(self._ctx.faults)
        is_undone = await self._steps.run(fault.undo, always=True)
        is_marked = any(each.repair for each in self._ctx.faults[earlier:])
        if was_hit and fault.undo and is_undone and not is_marked:
            self._ctx.fault(f"undo {fault.name}", self._choice.instance.name, repair=True)

    async def _wait(self, seconds: float) -> None:
        if not self.is_last:
            await self._control.sleep(seconds)


def _causes_fault(step: Step) -> bool:
    return step.modifiers.fault is not None or VERBS[step.verb].causes_fault
