"""`validate` for lists of steps: follows the names that each step adds, as the interpreter will."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from runner.expr.errors import suggest
from runner.expr.shapes import ANY, NUMBER, TEXT, Shape, either, list_of, record
from runner.judging.checks import assertions
from runner.spec.names import UNKNOWN, Names
from runner.spec.nodes import key_of, listed, position
from runner.spec.reads import Reads
from runner.spec.scenario import Document
from runner.spec.step import MODIFIERS, StepSpec
from runner.steps.table import item_shape
from runner.steps.verbs import VERBS, step_for

MAX_STEPS = 20_000
MAX_CALL_DEPTH = 20
MAX_BLOCK_DEPTH = 100

COMMON = {"status": TEXT, "started_s": NUMBER, "ended_s": NUMBER, "elapsed_s": NUMBER}
EARLY_KEYS = ("pid", "log", "streams", "started_s")
_RESERVED = frozenset({"params", "thresholds", "env", "matrix", "services", "values", "run", "cell", "self", "op"})
_KEYWORDS = frozenset({"true", "false", "none", "True", "False", "None", "and", "or", "not", "in", "is", "if", "else"})
_INSTANT = ("assert", "gate", "let", "record", "table", "defer", "join")


def nested(node: Any) -> Iterator[Mapping[str, Any]]:
    """Every step in a list of steps, also those under `for_each` and `defer`. It tolerates a faulty one."""
    for step in node if isinstance(node, list) else []:
        if isinstance(step, Mapping):
            yield step
            for verb in ("for_each", "defer"):
                if isinstance(step.get(verb), Mapping):
                    yield from nested(step[verb].get("steps"))


def routine_of(call: Any) -> str:
    return call["routine"] if isinstance(call, Mapping) else call  # type: ignore[no-any-return]


def joined_by(join: Any) -> list[str]:
    return listed(join["id"] if isinstance(join, Mapping) else join)


@dataclass
class StepChecker:
    document: Document
    called: set[str] = field(default_factory=set)
    running: dict[str, Shape] = field(default_factory=dict)  # background steps, with their shapes once joined
    stack: list[str] = field(default_factory=list)
    count: int = 0
    depth: int = 0
    # What was read for each value that is only kept, and that can be read outside the scope that made it.
    recorded: list[tuple[str, Reads]] = field(default_factory=list)
    inner_lets: list[tuple[str, Reads]] = field(default_factory=list)

    def steps(self, nodes: list[Any], names: Names, own: dict[str, Any]) -> None:
        """Check `nodes`, adding what they define to `names`. `own` has the names of this level, ids by their node."""
        for node in nodes:
            self.count += 1
            if self.count == MAX_STEPS + 1:
                names.problem(node, f"with its routines the scenario is beyond the limit of {MAX_STEPS:,} steps")
            if self.count > MAX_STEPS:
                return
            if id(node) in self.document.faulty:
                self._assume(node, names)
            else:
                self._step(StepSpec.of(node, names.folder), names.at(node), own)

    def _assume(self, node: Any, names: Names) -> None:
        """A step that the schema refused still defines its names, so that one mistake gives one message."""
        for step in nested([node]):
            lets = step["let"] if isinstance(step.get("let"), Mapping) else {}
            for name in [*lets, step.get("id")]:
                if isinstance(name, str) and name not in _RESERVED:
                    names.shapes[name] = self.running[name] = ANY
                    names.steps.setdefault(name, _loosely(step, names))

    def _step(self, spec: StepSpec, names: Names, own: dict[str, Any]) -> None:
        node = spec.node
        if "if" in node:
            names.condition(node["if"])
            names = replace(names, certain=names.certain and names.surely(node["if"]))
        for key in ("timeout", "allow_dnf", "always", "background", "secret"):
            if key in node:
                names.text(node[key])
                names.conform(node[key], "step", key)
        shape = self._verb(spec, names, own)
        if shape.keys is not None:
            shape = shape.plus(**COMMON)
        if "meter" in node:
            from runner.steps.meter import Meter

            meter = Meter(node["meter"], spec.folder).check(names)
            shape = shape if shape.keys is None else shape.plus(meter=meter)
        background = names.known(node.get("background", False))
        if background is not False and spec.verb in _INSTANT:
            names.problem(key_of(dict(node), "background"), f"`{spec.verb}` cannot run in the background")
        if spec.id and self._define(node["id"], node, names, own):
            names.steps[spec.id] = spec
            if background is not False:
                self.running[spec.id] = shape
            names.shapes[spec.id] = shape if background in (False, UNKNOWN) else _unjoined(spec.id, shape)

    def _define(self, name: str, node: Any, names: Names, own: dict[str, Any]) -> bool:
        """Claim a name for a step's `node`, or for a `let` (None), which may be set again."""
        if name in _RESERVED | _KEYWORDS:
            names.problem(name, f"'{name}' has a meaning in expressions already: choose another name")
            return False
        if name in own and (node is not None or own[name] is not None):
            earlier = position(key_of(own, name))
            names.problem(name, f"the name '{name}' is taken, on line {earlier and earlier.line}: choose another")
            return False
        own[name] = node
        return True

    def _verb(self, spec: StepSpec, names: Names, own: dict[str, Any]) -> Shape:
        value = spec.value
        match spec.verb:
            case "assert" | "gate":
                for assertion in assertions(value):
                    names.condition(assertion["that"])
                    names.apart().text(assertion.get("name"))
                    names.text(assertion.get("known_gap"))
                    if spec.verb == "gate" and "known_gap" in assertion:
                        names.problem(assertion["known_gap"], "a gate cannot have a `known_gap`: use `assert`")
            case "let":
                for name, source in value.items():
                    self._let(name, source, "if" in spec.node, names, own)
            case "record":
                for name, source in value.items():
                    kept = names.apart()
                    kept.bare(source)
                    names.reads.include_step_keys(kept.reads)
                    self.recorded.append((name, kept.reads))
            case "join":
                names.text(value)
                self._join(joined_by(value), names)
            case "for_each":
                inner = names.plus(**{value.get("as", "item"): item_shape(value["in"], names), "index": NUMBER})
                return record(items=list_of(self._block(value["steps"], replace(inner, certain=False))))
            case "call":
                return self._call(value, names)
            case "defer":
                names.text(value.get("manual"))
                self._block(value["steps"], names.plus())
            case "table":
                kept = names.apart()
                shape = _checked(spec, kept)
                names.reads.include_step_keys(kept.reads)
                if spec.id:
                    self._keep(spec.id, kept.reads, names)
                return shape
            case verb if verb in VERBS:
                return _checked(spec, names)
        return record()

    def _let(self, name: str, source: Any, conditional: bool, names: Names, own: dict[str, Any]) -> None:
        kept = names.apart()
        shape = kept.text(source) if isinstance(source, Mapping | list) else kept.bare(source)
        names.reads.include_step_keys(kept.reads)
        if not self._define(name, None, names, own):
            return
        names.shapes[name] = either([shape, names.shapes.get(name, shape)])
        if conditional and name in names.lets:
            kept.reads.include(names.lets[name])
        self._keep(name, kept.reads, names)

    def _keep(self, name: str, reads: Reads, names: Names) -> None:
        """`reads` count only once something acts on `name`."""
        names.lets[name] = reads
        if self.depth:
            self.inner_lets.append((name, reads))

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

    def _join(self, ids: list[str], names: Names) -> None:
        for name in ids:
            if name in self.running:
                names.shapes[name] = self.running[name]
            elif name in names.steps:
                names.problem(name, f"'{name}' does not run in the background: give it `background: true`")
            else:
                names.problem(name, f"no earlier background step has the id '{name}'{suggest(name, self.running)}")

    def _block(self, nodes: list[Any], inner: Names) -> Shape:
        own: dict[str, Any] = {}
        if self.depth == MAX_BLOCK_DEPTH:
            inner.problem(nodes, f"calls and loops within each other are beyond the limit of {MAX_BLOCK_DEPTH} levels")
            return ANY
        self.depth += 1
        self.steps(nodes, inner, own)
        self.depth -= 1
        return record(**{str(name): self.running.get(name) or inner.shapes[name] for name in own})

    def _call(self, value: Any, names: Names) -> Shape:
        name, routines = routine_of(value), self.document.section("routines")
        given = value.get("with", {}) if isinstance(value, Mapping) else {}
        args = (
            record(**{k: names.text(v) for k, v in given.items()}) if isinstance(given, Mapping) else names.text(given)
        )
        if name not in routines:
            names.problem(name, f"there is no routine '{name}'{suggest(name, routines)}")
        elif name in self.stack:
            names.problem(name, f"the routine '{name}' calls itself: {' > '.join([*self.stack, name])}")
        elif len(self.stack) >= MAX_CALL_DEPTH:
            names.problem(name, f"calls are beyond the limit of {MAX_CALL_DEPTH} levels")
        elif id(routines[name]) not in self.document.faulty:
            self.called.add(name)
            self.stack.append(name)
            inner = names.plus(args=args)
            shape = self._block(routines[name], inner)
            self.stack.pop()
            for key in self.running.keys() & names.shapes.keys() - (shape.keys or {}).keys():
                names.shapes[key] = inner.shapes[key]  # the routine may have joined it
            return shape
        return ANY


def _checked(spec: StepSpec, names: Names) -> Shape:
    with names.reporting(spec.value):
        shape = step_for(spec).check(names)
        names.conform(spec.value, "step", spec.verb)
        return shape
    return ANY


def _loosely(node: Mapping[str, Any], names: Names) -> StepSpec:
    return StepSpec.of(node if node.keys() - MODIFIERS else {"sleep": 0}, names.folder)


def _unjoined(name: str, shape: Shape) -> Shape:
    keys = {key: part for key, part in (shape.keys or {}).items() if key in EARLY_KEYS}
    return Shape("a mapping", keys, hint=f" yet: it runs in the background, so `join: {name}` first")
