"""`validate` for lists of steps: follows the names that each step adds, as the interpreter will."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from runner.expr.errors import suggest
from runner.expr.result_types import shape_of_type
from runner.expr.shapes import ANY, Shape, record
from runner.results.step_result import CommonKeys
from runner.spec.blame import bug_report, package_behind
from runner.spec.names import KEYWORDS, RESERVED, UNKNOWN, Names
from runner.spec.nodes import key_of, position
from runner.spec.reads import Reads
from runner.spec.step import Step, StepTree, walk
from runner.steps.control import ControlVerb
from runner.steps.declared import early_keys
from runner.steps.verbs import VERBS, verb_for

MAX_STEPS = 20_000
MAX_CALL_DEPTH = 20
MAX_BLOCK_DEPTH = 100

_COMMON = shape_of_type(CommonKeys).keys or {}


@contextmanager
def _blaming_plugins(step: Step, names: Names) -> Iterator[None]:
    """A plugin that fails on a step is that step's problem."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if not package_behind(error):
            raise
        names.problem(step.arguments, bug_report(error))


class Claim(Enum):
    """What a name stands for. Only a variable may be defined again."""

    STEP = auto()
    VARIABLE = auto()


@dataclass
class StepChecker:
    """It is the `Checker` of steps/control.py, which says what the public members do."""

    tree: StepTree
    called: set[str] = field(default_factory=set)
    background: dict[str, Shape] = field(default_factory=dict)
    stack: list[str] = field(default_factory=list)  # the routines that are being checked
    claims: dict[str, Claim] = field(default_factory=dict)  # the names of the level that is being checked
    count: int = 0
    depth: int = 0
    # What was read for each value that is only kept, and that can be read outside the scope that made it.
    recorded: list[tuple[str, Reads]] = field(default_factory=list)
    inner_lets: list[tuple[str, Reads]] = field(default_factory=list)

    def steps(self, steps: Sequence[Step], names: Names, taken: dict[str, Claim]) -> dict[str, Claim]:
        """Check one level of steps, adding what they define to `names`. Gives the names `taken` by then."""
        outer, self.claims = self.claims, dict(taken)
        for step in steps:
            self.count += 1
            if self.count == MAX_STEPS + 1:
                names.problem(
                    step.written, f"with its routines the scenario is beyond the limit of {MAX_STEPS:,} steps"
                )
            if self.count > MAX_STEPS:
                break
            if step.refused:
                self._assume(step, names)
            else:
                self._step(step, names.at(step.written))
        claims, self.claims = self.claims, outer
        return claims

    def _assume(self, refused: Step, names: Names) -> None:
        for step in walk([refused]):
            for name in [*step.contents.variables, step.id]:
                if name and name not in RESERVED:
                    names.shapes[name] = self.background[name] = ANY
                    names.steps.setdefault(name, step)

    def _step(self, step: Step, names: Names) -> None:
        modifiers = step.modifiers
        if modifiers.condition is not None:
            names.condition(modifiers.condition)
            names = replace(names, certain=names.certain and names.surely(modifiers.condition))
        for key in ("timeout", "allow_dnf", "always", "background", "secret", "fault", "repair", "attach"):
            if key in step.written and key != step.verb:
                names.text(step.written[key])
                names.conform(step.written[key], "step", key)
        if modifiers.at is not None:
            _check_at(step, names)
        if modifiers.profile is not None:
            from runner.steps import profile

            profile.check(step, names)
        shape = self._result(step, names)
        background = names.known(modifiers.background)
        if background is not False and not VERBS[step.verb].can_run_in_background:
            names.problem(key_of(dict(step.written), "background"), f"`{step.verb}` cannot run in the background")
        if step.id and self._claim(step.written["id"], Claim.STEP, names):
            names.steps[step.id] = step
            if background is not False:
                self.background[step.id] = shape
            names.shapes[step.id] = shape if background in (False, UNKNOWN) else _before_join(step, shape)

    def _result(self, step: Step, names: Names) -> Shape:
        shape = ANY
        with _blaming_plugins(step, names), names.reporting(step.arguments):
            verb = verb_for(step)
            if isinstance(verb, ControlVerb):
                shape = verb.check_with(names, self)
            else:
                shape = verb.check(names)
                names.conform(step.arguments, "step", step.verb)
        added = dict(_COMMON)
        if step.modifiers.meter is not None:
            from runner.steps.meter import Meter

            added["meter"] = Meter(step.modifiers.meter, step.folder).check(names)
        return shape if shape.keys is None else shape.plus(**added)

    def claim_variable(self, name: str, names: Names) -> bool:
        return self._claim(name, Claim.VARIABLE, names)

    def _claim(self, name: Any, claim: Claim, names: Names) -> bool:
        """`name` is as it was written, with its position."""
        if name in RESERVED | KEYWORDS:
            names.problem(name, f"'{name}' has a meaning in expressions already: choose another name")
            return False
        if name in self.claims and Claim.STEP in (claim, self.claims[name]):
            earlier = position(key_of(self.claims, name))
            names.problem(name, f"the name '{name}' is taken, on line {earlier and earlier.line}: choose another")
            return False
        self.claims[name] = claim
        return True

    def keep(self, name: str, reads: Reads, names: Names) -> None:
        names.lets[name] = reads
        if self.depth:
            self.inner_lets.append((name, reads))

    def keep_value(self, name: str, reads: Reads) -> None:
        self.recorded.append((name, reads))

    def follow_kept_values(self, reads: Reads) -> None:
        """Add to `reads` what went into each recorded value, and each `let` of a call or loop, that they reach."""
        before = None
        while before != (reads.paths, reads.members):
            before = (set(reads.paths), set(reads.members))
            for name, kept in self.recorded:
                if any(reads.has_name(root, name) for root in ("values", "row", "baseline")):
                    reads.include(kept)
            for name, kept in self.inner_lets:
                if name in reads.members:
                    reads.include(kept)

    def block(self, steps: Sequence[Step], names: Names) -> Shape:
        if self.depth == MAX_BLOCK_DEPTH:
            message = f"calls and loops within each other are beyond the limit of {MAX_BLOCK_DEPTH} levels"
            names.problem(steps[0].written if steps else None, message)
            return ANY
        self.depth += 1
        defined = self.steps(steps, names, {})
        self.depth -= 1
        return record(**{str(name): self.background.get(name) or names.shapes[name] for name in defined})

    def routine(self, name: str, args: Shape, names: Names) -> Shape:
        routines = self.tree.routines
        if name not in routines:
            names.problem(name, f"there is no routine '{name}'{suggest(name, routines)}")
        elif name in self.stack:
            names.problem(name, f"the routine '{name}' calls itself: {' > '.join([*self.stack, name])}")
        elif len(self.stack) >= MAX_CALL_DEPTH:
            names.problem(name, f"calls are beyond the limit of {MAX_CALL_DEPTH} levels")
        elif name not in self.tree.refused_routines:
            self.called.add(name)
            self.stack.append(name)
            inner = names.plus(args=args)
            shape = self.block(routines[name], inner)
            self.stack.pop()
            for key in self.background.keys() & names.shapes.keys() - (shape.keys or {}).keys():
                names.shapes[key] = inner.shapes[key]  # the routine may have joined it
            return shape
        return ANY


def _check_at(step: Step, names: Names) -> None:
    names.service(step.modifiers.at)
    if not VERBS[step.verb].takes_at:
        names.problem(key_of(dict(step.written), "at"), f"`at` is for `run`, `shell` and `file`, not `{step.verb}`")


def _before_join(step: Step, shape: Shape) -> Shape:
    early = early_keys(verb_for(step)) if shape.keys else []
    keys = {key: part for key, part in (shape.keys or {}).items() if key in early}
    return Shape("a mapping", keys, hint=f" yet: it runs in the background, so `join: {step.id}` first")
