"""From the YAML of flows and requests to the Work of a load. All that is the same for every user is evaluated here."""

import re
from collections import ChainMap
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from runner.expr import ExprError, Scope, bare, render, render_text, seconds
from runner.expr.marks import unmarked
from runner.expr.values import is_list
from runner.load.drivers.base import Planner, PlannerContext, ReplyUse
from runner.load.drivers.flow import nodes
from runner.load.drivers.flow.nodes import Node
from runner.load.drivers.flow.script import (
    REPLY_NAMES,
    Expectation,
    FlowStep,
    HistorySpec,
    LetStep,
    LoopStep,
    Part,
    RequestStep,
    Script,
    ScriptSettings,
    SleepStep,
)
from runner.load.op import UNNAMED
from runner.load.plan import MixEntry, Work
from runner.load.statuses import status_of
from runner.load.template import LATE, Varying, bind, hole_of, plain, unbound, varies
from runner.probes.probe import form_of
from runner.spec.nodes import listed
from runner.spec.schema.checking import conform

_ORIGIN = re.compile(r"\w+://[^/?#$]*")


@dataclass
class PartContext:
    """The load's context as the planner of one request sees it, with a `scope` and a `result` of its own."""

    outer: PlannerContext
    scope: Scope
    result: dict[str, Any]

    @property
    def env(self) -> Mapping[str, str]:
        return self.outer.env

    def own(self, close: Callable[[], Awaitable[None]]) -> None:
        self.outer.own(close)

    def keep(self, private: object) -> None:
        self.outer.keep(private)

    def warn(self, text: str) -> None:
        self.outer.warn(text)

    def note(self, text: str) -> None:
        self.outer.note(text)


@dataclass(frozen=True)
class _Place:
    """Where in a flow a step stands. `scope` gets each name that a step defines, as LATE."""

    scope: ChainMap[str, Any]
    flow_steps: Sequence[Node]
    secret_names: frozenset[str]
    measured: bool = True


class ScriptBuilder:
    """`is_alone` is for a load of one request, whose driver has the load's result and targets to itself."""

    def __init__(self, load: Node, folder: Path, ctx: PlannerContext, *, is_alone: bool = False) -> None:
        self._load, self._folder, self._ctx, self._is_alone = load, folder, ctx, is_alone
        self.planners: list[Planner[Any]] = []  # one for each part
        self._parts: list[Part] = []
        self._scripts: list[Script] = []
        self._entries: list[MixEntry] = []
        self._names: list[str] = []
        self._timed: list[str] = []
        self._measured: list[str] = []
        self._targets: list[str] = []
        self._timeout_s = 0.0
        self._has_history = self._in_parts = False
        self._last_origin: str | None = None

    async def add(self, node: Node, name: str | None = None, weight: float = 1) -> None:
        """`node` has a driver as a key. `name` is that of an entry of a `mix`."""
        index = self._name(name)
        if "flow" in node:
            script = await self._flow(node["flow"], index)
        else:
            place = _Place(ChainMap({}, cast(Any, self._ctx.scope)), [], frozenset())
            script = Script((await self._request(node, place),), index)
        self._scripts.append(script)
        # An operation that was never sent counts in its entry and in its first request.
        first = next(step.name for step in _flattened(script.steps) if isinstance(step, RequestStep))
        requests, sleeps_s = _longest_pass(script.steps)
        self._entries.append(
            MixEntry(weight, tuple(each for each in (index, first) if each != UNNAMED), requests, sleeps_s)
        )

    def work(self) -> Work:
        return Work(
            ScriptSettings(tuple(self._scripts), tuple(self._parts)),
            tuple(self._targets),
            request_timeout_s=self._timeout_s,
            names=tuple(self._names),
            entries=tuple(self._entries),
            has_history=self._has_history,
            timed=tuple(self._timed),
            measured=tuple(self._measured),
            in_parts=self._in_parts,
            is_watch=bool(self._load.get("watch")),
        )

    async def _flow(self, flow: Node, name: int) -> Script:
        steps, scope = nodes.steps_of(flow), self._ctx.scope
        lets = {str(name) for step in steps for name in step.get("let", ())}
        initial = {name: plain(unmarked(scope[name])) for name in lets if name in scope}
        secret_names = nodes.credential_sources(steps)
        place = _Place(ChainMap(dict.fromkeys(lets, LATE), cast(Any, scope)), steps, secret_names)
        self._last_origin = None
        opening = await self._steps(flow.get("open", ()), replace(place, measured=False))
        conform(reopen := render(listed(flow.get("reopen")), scope), "flow_statuses")
        return Script(
            steps=await self._steps(flow["steps"], place),
            name=name,
            open=opening,
            reopen=frozenset(map(status_of, reopen)),
            initial=initial,
            secret_names=secret_names & lets,
            is_flow=True,
        )

    async def _steps(self, steps: Sequence[Node], place: _Place) -> tuple[FlowStep, ...]:
        built = []
        for node in steps:
            try:
                condition = hole_of(bare(node["if"]), place.scope) if "if" in node else None
                built.append(replace(await self._step(node, place), condition=condition))
            except ExprError as error:
                raise error.at(node) from None
        return tuple(built)

    async def _step(self, node: Node, place: _Place) -> FlowStep:
        if "sleep" in node:
            return _sleep(bind(node["sleep"], place.scope))
        if "let" in node:
            return LetStep(tuple((str(name), _value(source, place.scope)) for name, source in node["let"].items()))
        if "for_each" in node:
            return await self._loop(node["for_each"], place)
        return await self._request(node, place)

    async def _loop(self, loop: Node, place: _Place) -> LoopStep:
        item_name = str(loop.get("as", "item"))
        inner = replace(place, scope=place.scope.new_child({item_name: LATE, "index": LATE}))
        items, steps = bind(loop["in"], place.scope), await self._steps(loop["steps"], inner)
        return LoopStep(items, item_name, steps, tuple(inner.scope.maps[0]))

    async def _request(self, node: Node, place: _Place) -> RequestStep:
        driver, planner = str(nodes.driver_of(node)), nodes.planner_of(node, self._load, self._folder)
        reads, scope = nodes.reply_reads(node, place.flow_steps), place.scope
        planner.use = ReplyUse(reads.intersection(planner.reply_keys), bool(place.flow_steps), self._last_origin)
        value = bind(planner.node, scope)
        conform(unbound(value), "load", driver, expressions=True)
        result = self._ctx.result if self._is_alone else {}
        work = await planner.prepare(value, PartContext(self._ctx, scope, result))
        if not work.in_parts and (key := nodes.key_for_parts(node)):
            raise ExprError(nodes.not_in_parts(key)).at(node)
        self._in_parts = self._in_parts or work.in_parts
        self._timeout_s = max(self._timeout_s, work.request_timeout_s)
        self._parts.append(
            Part(driver, planner.driver_reference(), work.settings, tuple(map(self._target, work.targets)))
        )
        self.planners.append(planner)
        self._timed += work.timed
        self._measured += work.measured
        if len(work.targets) == 1 and driver != "websocket" and (origin := _ORIGIN.match(work.targets[0])):
            self._last_origin = origin[0]
        step_id = str(node["id"]) if place.flow_steps and "id" in node else None
        of_a_message = ("records", *planner.message_keys) if work.in_parts else ()
        with_reply = scope.new_child(dict.fromkeys((*REPLY_NAMES, *of_a_message), LATE))
        step = RequestStep(
            part=len(self._parts) - 1,
            id=step_id,
            name=self._name(step_id if place.measured else None),
            reads=reads,
            parse=plain(form_of(node, scope)) if planner.gives_text else None,
            expectations=tuple(_expectation(each, with_reply) for each in nodes.expectations(node)),
            gives_secret=not place.measured or step_id in place.secret_names,
            history=_history(node["history"], scope, with_reply) if "history" in node else None,
            in_parts=work.in_parts,
            until=hole_of(bare(node["until"]), with_reply) if "until" in node else None,
            sent_at=hole_of(bare(node["sent_at"]), with_reply) if "sent_at" in node else None,
        )
        self._has_history = self._has_history or "history" in node
        if step_id:
            scope[step_id] = LATE
        return step

    def _name(self, name: str | None) -> int:
        if name is None:
            return UNNAMED
        nodes.require_unique(self._names, name)
        self._names.append(str(name))
        return len(self._names) - 1

    def _target(self, name: str) -> int:
        """A pass may ask for many URLs, so `by_target` has their servers."""
        if not self._is_alone and (origin := _ORIGIN.match(name)):
            name = origin[0]
        if name not in self._targets:
            self._targets.append(name)
        return self._targets.index(name)


def _expectation(node: Node, scope: Scope) -> Expectation:
    kind = f"expect:{render_text(node['name'], scope)}" if "name" in node else "expect"
    return Expectation(kind, hole_of(bare(node["that"]), scope))


def _history(node: Node, scope: Scope, with_reply: Scope) -> HistorySpec:
    (f,) = (str(key) for key in node if key in ("read", "write", "cas", "add"))
    key = hole_of(bare(node.get("key")), scope)
    if f == "read":
        return HistorySpec(f, key, None, hole_of(bare(node[f]), with_reply))
    if f == "cas":
        pair = [Varying((hole_of(bare(source), scope),), str(source)) for source in node[f]]
        return HistorySpec(f, key, pair, hole_of(bare(node["applied"]), with_reply))
    return HistorySpec(f, key, hole_of(bare(node[f]), scope), None)


def _value(source: object, scope: Scope) -> object:
    return bind(source, scope) if isinstance(source, Mapping | list) else hole_of(bare(source), scope)


def _sleep(value: Any) -> SleepStep:
    conform(unbound(value), "flow_step", "sleep", expressions=True)
    step = SleepStep(value["from"], value["to"]) if isinstance(value, Mapping) else SleepStep(value, value)
    if not varies(value) and seconds(step.shortest) > seconds(step.longest):
        raise ExprError("a sleep's `from` must not be above its `to`")
    return step


def _flattened(steps: Sequence[FlowStep]) -> list[FlowStep]:
    return [each for step in steps for each in (_flattened(step.steps) if isinstance(step, LoopStep) else [step])]


def _longest_pass(steps: Sequence[FlowStep]) -> tuple[int, float]:
    """Its requests, and its seconds of sleep. What only the pass will tell counts as one turn, or as no sleep."""
    requests, sleeps_s = 0, 0.0
    for step in steps:
        if isinstance(step, RequestStep):
            requests += 1
        elif isinstance(step, SleepStep) and not varies(step.longest):
            sleeps_s += seconds(step.longest)
        elif isinstance(step, LoopStep):
            turns = len(step.items) if is_list(step.items) or isinstance(step.items, Mapping) else 1
            inner_requests, inner_sleeps_s = _longest_pass(step.steps)
            requests, sleeps_s = requests + turns * inner_requests, sleeps_s + turns * inner_sleeps_s
    return requests, sleeps_s
