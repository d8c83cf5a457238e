"""`chaos`: how a storm is written and checked. storm.py runs it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from runner.expr import ExprError, render, seconds, to_text
from runner.expr.chance import current_chance
from runner.expr.errors import suggest
from runner.expr.shapes import ANY, Shape
from runner.expr.values import is_list
from runner.results.failures import Failure
from runner.spec.names import UNKNOWN, Names
from runner.spec.nodes import key_of
from runner.spec.schema.checking import conform
from runner.spec.step import Contents, Step
from runner.steps.base import Context
from runner.steps.control import Checker, Control, ControlVerb
from runner.steps.partition import services_in
from runner.steps.storm import ChaosFault, Rounds, Span, Storm
from runner.steps.tree import parse_step

HOLD = REST = "1s"
# The verb that does each fault, and the one that undoes it.
BUILT_IN = {
    "kill": ("kill", "start"),
    "restart": ("restart", None),
    "pause": ("pause", "unpause"),
    "partition": ("partition", "heal"),
}


class Chaos(ControlVerb[Rounds]):
    schema = """
        doc: >
          Run rounds: choose a fault and an instance from the run's seed, do it, `hold`, undo it, `rest`, and run
          `after_each`. It stops at the first failed check, and always undoes.
        literal: true
        required: [of, faults]
        one_of: [duration, count]
        properties:
          of: {doc: "The instances to choose from: a service, an instance, or a list.", is: target}
          faults:
            doc: "A list of `kill`, `restart`, `pause` and `partition`, or a mapping from names to faults."
            forms:
              array: {minItems: 1, items: {enum: [kill, restart, pause, partition]}}
              object: {minProperties: 1, names: label, values: {is: chaos_fault, literal: true}}
          duration: {doc: No round begins after this long., is: positive_duration}
          count: {doc: "In place of `duration`: the number of rounds.", type: integer, minimum: 1}
          hold: {doc: How long each fault lasts., is: chaos_span, default: 1s}
          rest: {doc: The wait after it is undone., is: chaos_span, default: 1s}
          after_each: {doc: Steps that end each round. They read its instance as `self`., is: steps, literal: true}
    """
    definitions = """
        chaos_fault:
          doc: One of the faults of `chaos`. Its steps read the instance as `self`.
          properties:
            do: {doc: "What breaks it. The four built-in names need none.", is: steps, literal: true, minItems: 1}
            undo: {doc: "What mends it. Each is an `always` step.", is: steps, literal: true}
            weight: {doc: "Its share of the rounds. 0 is never.", type: number, minimum: 0, default: 1}
        chaos_span:
          doc: A duration, or a range from which each round draws one evenly.
          forms:
            string number: {is: duration}
            object:
              required: [from, to]
              properties:
                from: {doc: The shortest., is: duration}
                to: {doc: The longest., is: duration}
    """
    is_announced = True
    can_run_in_background = True
    stops_itself = True
    needs_the_run = True

    @classmethod
    def contents(cls, arguments: object) -> Contents:
        if not isinstance(arguments, Mapping):
            return Contents()
        blocks = {
            f"{key} {name}": fault[key]
            for name, fault in _mapped(arguments.get("faults")).items()
            for key in ("do", "undo")
            if key in _mapped(fault)
        }
        if "after_each" in arguments:
            blocks["after_each"] = arguments["after_each"]
        return Contents(blocks=blocks, inner_names=["self"])

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments without the steps in them, which are evaluated as they run."""
        settings = {key: value for key, value in self.arguments.items() if key != "after_each"}
        if written := _mapped(settings["faults"]):
            settings["faults"] = {name: {"weight": fault.get("weight", 1)} for name, fault in written.items()}
        return settings

    def check_with(self, names: Names, checker: Checker) -> Shape:
        names.seeded.append(self.arguments)
        names.service(self.arguments["of"])
        names.text({key: value for key, value in self.settings.items() if key != "of"})
        names.conform(self.settings, "step", self.step.verb)
        for key in ("hold", "rest"):
            if names.certain and (span := names.known(self.arguments.get(key, HOLD))) is not UNKNOWN:
                with names.reporting(self.arguments.get(key)):
                    _span(key, span)
        self._check_faults(names)
        self._check_networks(names)

        inner = replace(names.plus(self=self._instance_shape(names)), certain=False)
        after_each = self.step.blocks.get("after_each", ())
        for name, fault in (_mapped(self.arguments["faults"]) or {"": {}}).items():
            own = [step for key in ("do", "undo") if key in fault for step in self.step.blocks[f"{key} {name}"]]
            checker.block([*own, *after_each], inner.plus())
        return self.result_shape()

    def _check_faults(self, names: Names) -> None:
        for name, fault in _mapped(self.arguments["faults"]).items():
            if "do" in fault:
                continue
            if name not in BUILT_IN:
                names.problem(name, f"the fault '{name}' needs `do`, since it is not built in{suggest(name, BUILT_IN)}")
            elif "undo" in fault:
                names.problem(key_of(fault, "undo"), f"the fault '{name}' has an `undo`, so it needs a `do` too")
        known = _mapped(names.known(self.settings["faults"]))
        if names.certain and known and not _weighed(known):
            names.problem(self.arguments["faults"], _NO_WEIGHT)

    def _check_networks(self, names: Names) -> None:
        """Else the mistake would show only once a round chose `partition`, and with some seeds never."""
        faults = names.known(self.settings["faults"])
        is_own = "do partition" in self.step.blocks
        if names.certain and not is_own and "partition" in dict(_weighed(faults)):
            for written, name in services_in(self.arguments["of"], names):
                if name not in names.own_networks:
                    names.problem(written, _no_network(name))

    def _instance_shape(self, names: Names) -> Shape:
        target = names.known(self.arguments["of"])
        shape = (names.shapes["services"].keys or {}).get(target, ANY) if isinstance(target, str) else ANY
        return shape.item or shape

    def describe(self) -> str:
        of, faults, keys = self.arguments["of"], self.arguments["faults"], self.arguments
        targets = ", ".join(map(to_text, of if isinstance(of, list) else [of]))
        kinds = faults if isinstance(faults, str) else ", ".join(faults)
        length = f"count {to_text(keys['count'])}" if "count" in keys else f"for {to_text(keys['duration'])}"
        return f"{targets}: {kinds}; {length}"

    async def run_with(self, ctx: Context[Rounds], control: Control) -> None:
        ctx.result["rounds"] = []
        try:
            storm = self._storm(ctx)
        except (ExprError, Failure) as error:
            control.skip_checks(self.step.children, "its `chaos` had no round")
            raise error.at(self.step.written) if isinstance(error, ExprError) else error from None
        ctx.proceed()
        await storm.run(ctx, control)

    def _storm(self, ctx: Context[Rounds]) -> Storm:
        keys = render(self.settings, ctx.scope)
        conform(keys, "step", self.step.verb)
        if not (instances := ctx.services.find(keys["of"])):
            raise Failure("`of` is empty, so there is nothing to break")
        if not (faults := [self._fault(name, fault) for name, fault in _weighed(keys["faults"])]):
            raise ExprError(_NO_WEIGHT)
        if any(fault.is_built_in and fault.name == "partition" for fault in faults):
            for instance in instances:
                if not instance.definition.has_own_network:
                    raise Failure(_no_network(instance.definition.name))
        return Storm(
            chance=current_chance(),
            instances=instances,
            faults=faults,
            count=keys.get("count"),
            duration_s=seconds(keys["duration"]) if "duration" in keys else None,
            hold=_span("hold", keys.get("hold", HOLD)),
            rest=_span("rest", keys.get("rest", REST)),
            after_each=self.step.blocks.get("after_each", ()),
        )

    def _fault(self, name: str, keys: Mapping[str, Any]) -> ChaosFault:
        weight, blocks = keys.get("weight", 1), self.step.blocks
        if f"do {name}" in blocks:
            return ChaosFault(name, weight, blocks[f"do {name}"], blocks.get(f"undo {name}", ()), is_built_in=False)
        if name not in BUILT_IN or keys.keys() - {"weight"}:
            raise ExprError(f"the steps of the fault '{name}' must be written out: an expression cannot give them")
        do, undo = BUILT_IN[name]
        return ChaosFault(name, weight, [self._on_self(do)], [self._on_self(undo)] if undo else [], is_built_in=True)

    def _on_self(self, verb: str) -> Step:
        return parse_step({verb: "${{ self.name }}"}, self.folder, position=verb)


_NO_WEIGHT = "every fault has the `weight` 0, so there would be no round"


def _mapped(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _weighed(faults: object) -> list[tuple[str, Mapping[str, Any]]]:
    """Those that a round may choose, each with its name. One that is listed twice is chosen twice as often."""
    if is_list(faults):
        return [(to_text(name), {}) for name in faults]
    return [(name, _mapped(fault)) for name, fault in _mapped(faults).items() if _mapped(fault).get("weight") != 0]


def _no_network(service: str) -> str:
    return f"'{service}' has no network of its own for the fault `partition`: give it `network: own`"


def _span(key: str, value: Any) -> Span:
    ends = (value.get("from"), value.get("to")) if isinstance(value, Mapping) else (value, value)
    span = Span(*map(seconds, ends))
    if span.shortest_s > span.longest_s:
        raise ExprError(f"in `{key}`, `from` must not be above `to`")
    return span
