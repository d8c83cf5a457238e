"""A Script with its expressions compiled, and its steps in one flat list. All users of a script share one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from runner.expr import ExprError, seconds
from runner.expr.values import is_list, kind
from runner.load.drivers.base import Driver
from runner.load.drivers.flow.history import HistoryRecorder
from runner.load.drivers.flow.messages import MessageRules
from runner.load.drivers.flow.replies import ReplyReader
from runner.load.drivers.flow.script import (
    FlowStep,
    HistorySpec,
    LetStep,
    LoopStep,
    Part,
    RequestStep,
    Script,
    SleepStep,
)
from runner.load.op import Op
from runner.load.template import Maker, condition_maker, value_maker, varies


@dataclass(slots=True)
class Send:
    """`reader` is None if nothing reads the reply. Of one in parts, `rules` read each message and `reader` the last."""

    step: RequestStep
    name: int
    driver: Driver
    send: Callable[[Op], None]
    targets: tuple[int, ...]
    reader: ReplyReader | None
    history: HistoryRecorder | None
    rules: MessageRules | None


@dataclass(slots=True)
class Think:
    shortest_s: Maker
    longest_s: Maker


@dataclass(slots=True)
class SetVariable:
    name: str
    value: Maker


@dataclass(slots=True)
class SkipUnless:
    condition: Callable[[Op], bool]
    to: int = 0


@dataclass(slots=True)
class EnterLoop:
    items: Maker
    local_names: tuple[str, ...]


@dataclass(slots=True)
class NextTurn:
    """Goes on to the loop's first step, or after the last turn to `end`."""

    item_name: str
    local_names: tuple[str, ...]
    end: int = 0


@dataclass(slots=True)
class Jump:
    to: int


Instruction = Send | Think | SetVariable | SkipUnless | EnterLoop | NextTurn | Jump


@dataclass(slots=True)
class Loop:
    """One that a user is in. `outer` has what its local names meant before."""

    turns: Iterator[tuple[int, object]]
    outer: Mapping[str, object] = field(default_factory=dict)


class Program:
    """A flat list lets a user stop at any request and go on from a callback, with no task or coroutine."""

    def __init__(
        self,
        script: Script,
        parts: Sequence[Part],
        drivers: Sequence[Driver],
        recorder_for: Callable[[HistorySpec], HistoryRecorder],
    ) -> None:
        self._recorder_for = recorder_for
        self.script, self._parts, self._drivers = script, parts, drivers
        self.opening: list[Instruction] = []
        self.steps: list[Instruction] = []
        self.examples: dict[tuple[int, str], tuple[float, str]] = {}  # by part and kind: when it was made, and its text
        self._compile(script.open, self.opening)
        self._compile(script.steps, self.steps)
        sends = [each.step for each in (*self.opening, *self.steps) if isinstance(each, Send)]
        self.secret_names = script.secret_names | {step.id for step in sends if step.id and step.gives_secret}

    def _compile(self, steps: Sequence[FlowStep], code: list[Instruction]) -> None:
        for step in steps:
            skip = SkipUnless(condition_maker(step.condition)) if step.condition else None
            if skip:
                code.append(skip)
            self._compile_step(step, code)
            if skip:
                skip.to = len(code)

    def _compile_step(self, step: FlowStep, code: list[Instruction]) -> None:
        match step:
            case RequestStep():
                driver, targets = self._drivers[step.part], self._parts[step.part].targets
                history = self._recorder_for(step.history) if step.history else None
                rules = MessageRules(step) if step.in_parts else None
                whole = replace(step, parse=None, expectations=()) if rules else step
                reader = ReplyReader(whole) if step.id or whole.expectations or history else None
                code.append(Send(step, step.name, driver, driver.send, targets, reader, history, rules))
            case SleepStep():
                code.append(Think(_seconds_maker(step.shortest), _seconds_maker(step.longest)))
            case LetStep():
                code.extend(SetVariable(name, value_maker(value)) for name, value in step.values)
            case LoopStep():
                code.append(EnterLoop(value_maker(step.items), step.local_names))
                top, turn = len(code), NextTurn(step.item_name, step.local_names)
                code.append(turn)
                self._compile(step.steps, code)
                code.append(Jump(top))
                turn.end = len(code)


def _seconds_maker(duration: object) -> Maker:
    if varies(duration):
        make = value_maker(duration)
        return lambda op: seconds(make(op))
    constant = seconds(duration)
    return lambda op: constant


def items_to_go_through(items: Any) -> Sequence[object]:
    if isinstance(items, Mapping):
        return [{"key": key, "value": value} for key, value in items.items()]
    if not is_list(items):
        raise ExprError(f"`in` needs a list, not {kind(items)}")
    return items
