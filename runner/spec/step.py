"""A scenario's steps as a typed tree. steps/tree.py builds it, once, and all later work reads it and not the YAML."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

MODIFIERS = (
    *("id", "if", "timeout", "allow_dnf", "always", "background", "meter", "secret", "at", "fault", "repair"),
    *("profile", "attach"),
)

StepStatus = Literal["ok", "error", "dnf", "skipped"]
Flag = bool | str  # text is an expression


@dataclass(frozen=True)
class Modifiers:
    """As they are written, not yet evaluated. `condition` is the `if`."""

    condition: str | float | bool | None = None
    timeout: str | None = None
    allow_dnf: Flag = False
    always: Flag = False
    background: Flag = False
    secret: Flag = False
    meter: Mapping[str, object] | None = None
    at: str | None = None
    fault: object = None
    repair: object = None
    profile: Mapping[str, object] | None = None
    attach: object = None


@dataclass(frozen=True)
class Contents:
    """What a verb's arguments hold that matters beyond the step, as far as that shows without evaluating them."""

    steps: object = None  # the YAML of the steps within it
    blocks: Mapping[str, object] = field(default_factory=dict)  # the same by label, if it has several such lists
    routine: str | None = None  # that it calls
    inner_names: Sequence[str] = ()  # that only those steps can read
    variables: Sequence[str] = ()  # that it sets
    values: Sequence[str] = ()  # that it records
    checks: Sequence[Mapping[str, object]] = ()
    gate: bool = False  # whether those checks are gates
    writes_files: bool = False  # if so, a file that a later step names need not be there yet


@dataclass(frozen=True, eq=False)
class Step:
    """One entry in a list of steps. Two that are written alike are still two steps.

    `arguments` stand under the verb, not yet evaluated. `written` is the whole entry, for positions and the journal.
    A step that the schema `refused` is kept for the names that it defines, so that one mistake gives one message.
    `position` says where it stands in the scenario, as in `steps.3.1`. `children` has the steps of all `blocks` too.
    """

    verb: str
    arguments: Any
    folder: Path
    id: str | None = None
    modifiers: Modifiers = Modifiers()
    contents: Contents = Contents()
    children: Sequence["Step"] = ()
    written: Mapping[str, object] = field(default_factory=dict)
    refused: bool = False
    position: str = ""
    blocks: Mapping[str, Sequence["Step"]] = field(default_factory=dict)

    @property
    def runs_other_steps(self) -> bool:
        return bool(self.children or self.contents.routine)


def walk(steps: Iterable[Step]) -> Iterator[Step]:
    """Each step, followed by those written within it."""
    for step in steps:
        yield step
        yield from walk(step.children)


@dataclass(frozen=True)
class StepTree:
    setup: Sequence[Step] = ()
    steps: Sequence[Step] = ()
    teardown: Sequence[Step] = ()
    routines: Mapping[str, Sequence[Step]] = field(default_factory=dict)
    refused_routines: frozenset[str] = frozenset()

    def every_step(self) -> Iterator[Step]:
        for steps in (self.setup, self.steps, self.teardown, *self.routines.values()):
            yield from walk(steps)

    def within(self, step: Step) -> Sequence[Step]:
        """The steps that `step` runs: its own, or its routine's."""
        return self.routines[step.contents.routine] if step.contents.routine else step.children

    def reached(self, steps: Iterable[Step]) -> Iterator[Step]:
        """Each step, followed by those that it runs. The scenario is valid, so no routine calls itself."""
        for step in steps:
            yield step
            yield from self.reached(self.within(step))
