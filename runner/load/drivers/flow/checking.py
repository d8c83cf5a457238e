"""What `validate` checks of a flow, an entry of a `mix`, and a request with `expect`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from runner.expr import seconds
from runner.expr.shapes import ANY, NUMBER, TEXT, Shape, either, item_of, mapping_of, record
from runner.load.drivers.checking import check_request
from runner.load.drivers.flow import nodes
from runner.load.drivers.flow.nodes import Node
from runner.probes.probe import check_parse
from runner.spec.names import KEYWORDS, RESERVED, UNKNOWN, Names
from runner.spec.nodes import key_of


@dataclass
class ScriptChecker:
    """`by_name` gathers the load's names."""

    load: Node
    folder: Path
    by_name: list[str] = field(default_factory=list)
    timed: set[str] = field(default_factory=set)  # by Python code. Several entries may share these.

    def entry(self, node: Node, names: Names) -> Shape | None:
        """For what has a driver as a key. Gives the keys that the driver adds to the result."""
        if "flow" not in node:
            return self._request(node, names, frozenset(), [])[0]
        refuse_reply_keys(node, "flow", names)
        self.flow(node["flow"], names)
        return None

    def claim(self, name: str, names: Names) -> None:
        with names.reporting(name):
            taken = [*self.by_name, *self.timed]
            if name not in taken:
                self.by_name.append(name)
            nodes.require_unique(taken, name)

    def flow(self, flow: Node, names: Names) -> None:
        names.text(flow.get("reopen"))
        if "reopen" in flow and "open" not in flow:
            names.problem(key_of(dict(flow), "reopen"), "`reopen` runs `open` again, and this flow has none")
        if not any(map(nodes.driver_of, nodes.all_steps(flow["steps"]))):
            names.problem(flow["steps"], "a flow's `steps` need a request, or there is nothing to measure")
        walk = _FlowWalk(self, nodes.steps_of(flow))
        names = names.plus()
        walk.steps(flow.get("open", ()), names, measured=False)
        walk.steps(flow["steps"], names, measured=True)

    def _request(
        self, node: Node, names: Names, late: frozenset[str], flow_steps: Sequence[Node]
    ) -> tuple[Shape | None, Shape]:
        """Gives the shapes of what the driver adds to the result, and of its reply."""
        driver, planner = str(nodes.driver_of(node)), nodes.planner_of(node, self.load, self.folder)
        if planner.has_lanes:
            self._check_keys_for_parts(node, False, names)
            names.problem(key_of(dict(node), driver), f"`{driver}` takes no `parse`, `expect` or `history`")
            return None, ANY
        own = check_request(driver, planner, names, late)
        self._check_keys_for_parts(node, planner.in_parts, names)
        for name in planner.names or ():
            if name not in self.timed:
                with names.reporting(node[driver]):
                    taken = [*self.by_name, *self.timed]
                    self.timed.add(name)
                    nodes.require_unique(taken, name)
        reply = {"value": ANY, "status_code": NUMBER, "headers": mapping_of(TEXT)}
        reply = {key: shape for key, shape in reply.items() if key in planner.reply_keys}
        if planner.gives_text:
            reply["value"] = check_parse(node, names)
        elif "parse" in node:
            names.problem(key_of(dict(node), "parse"), f"`{driver}` gives no text, so it takes no `parse`")
        if planner.in_parts is not False:
            of_a_message = {"records": NUMBER} | dict.fromkeys(planner.message_keys, TEXT)
            # If the reply turns out to come whole, a name of the scenario's own keeps its meaning.
            reply |= {key: ANY if key in names.shapes else shape for key, shape in of_a_message.items()}
        before = len(names.problems)
        if "until" in node:
            names.plus(**reply, latency_ms=NUMBER).condition(node["until"])
        if "sent_at" in node:
            names.plus(**reply).bare(node["sent_at"])
        for each in nodes.expectations(node):
            names.text(each.get("name"))
            names.plus(**reply, latency_ms=NUMBER).condition(each["that"])
        if "history" in node:
            _check_history(node["history"], names, names.plus(**reply))
        if planner.gives_text and "parse" in node and len(names.problems) == before:
            with names.reporting(node):
                if "value" not in nodes.reply_reads(node, flow_steps):
                    names.warn(
                        node["parse"], "nothing reads this reply's `value`, so it is not parsed: add an `expect`"
                    )
        return own, record(**reply)

    def _check_keys_for_parts(self, node: Node, in_parts: bool | None, names: Names) -> None:
        def refuse(key: str, why: str) -> None:
            if key in node:
                names.problem(key_of(dict(node), key), why)

        if node.get("watch") and node is not self.load:
            refuse("watch", "a watch lasts through the window, so it is a load of its own: here, use `until`")
        elif in_parts is False and (key := nodes.key_for_parts(node)):
            refuse(key, nodes.not_in_parts(key))
        elif node.get("watch"):
            refuse("until", "a watch lasts through the window, so it has no `until`")
            refuse("history", "a watch sends no operations, so it has no `history`")
        else:
            refuse("sent_at", "`sent_at` gives the lag of a watch: add `watch: true`")


@dataclass
class _FlowWalk:
    """`late` has the names so far whose values differ from one operation to the next."""

    checker: ScriptChecker
    flow_steps: Sequence[Node]
    late: frozenset[str] = frozenset()
    ids: set[str] = field(default_factory=set)

    def steps(self, steps: Sequence[Node], names: Names, *, measured: bool) -> None:
        for step in steps:
            here = names
            if "if" in step:
                names.condition(step["if"])
                here = replace(names, certain=False)
            if nodes.driver_of(step):
                self._request(step, here, measured=measured)
                continue
            for key in step.keys() & {"id", "parse", "expect", "history", "until", "watch"}:
                names.problem(key_of(dict(step), key), f"only a request takes `{key}`")
            if "sleep" in step:
                _check_sleep(step["sleep"], here)
            elif "let" in step:
                self._let(step["let"], here)
            else:
                self._loop(step["for_each"], here, measured=measured)

    def _request(self, step: Node, names: Names, *, measured: bool) -> None:
        _, reply = self.checker._request(step, names, self.late, self.flow_steps)
        if "id" not in step:
            return
        name = step["id"]
        if name in self.ids or name in self.late:
            names.problem(name, f"the name '{name}' is taken in this flow: choose another")
        elif measured:
            self.checker.claim(name, names)
        self.ids.add(name)
        self._define(name, reply, names)

    def _let(self, variables: Node, names: Names) -> None:
        for name, source in variables.items():
            shape = names.text(source) if isinstance(source, dict | list) else names.bare(source)
            if name in self.ids:
                names.problem(name, f"the name '{name}' is taken in this flow: choose another")
            self._define(name, either([shape, names.shapes.get(name, shape)]), names)

    def _loop(self, loop: Node, names: Names, *, measured: bool) -> None:
        item = item_of(names.text(loop["in"]), lambda message: names.problem(loop["in"], message))
        inner, before = names.plus(index=NUMBER), self.late
        self.late |= {"index"}
        self._define(loop.get("as", "item"), item, inner)
        self.steps(loop["steps"], inner, measured=measured)
        self.late = before
        for name in [name for step in nodes.all_steps(loop["steps"]) for name in step.get("let", ())]:
            if name in names.shapes:  # it was there before the loop, so it keeps what the loop gave it
                self._define(name, ANY, names)

    def _define(self, name: str, shape: Shape, names: Names) -> None:
        if name in RESERVED | KEYWORDS:
            names.problem(name, f"'{name}' has a meaning in expressions already: choose another name")
            return
        names.shapes[name] = shape
        names.steps.pop(name, None)
        names.lets.pop(name, None)
        self.late |= {name}


def _check_history(history: Node, names: Names, with_reply: Names) -> None:
    if ("cas" in history) != ("applied" in history):
        names.problem(history, "`cas` and `applied`, which reads from the reply whether it was, go together")
    for key, sources in history.items():
        if key == "applied":
            with_reply.condition(sources)
        elif key == "read":
            with_reply.bare(sources)
        else:
            for source in sources if key == "cas" else [sources]:
                names.bare(source)


def _check_sleep(node: object, names: Names) -> None:
    names.text(node)
    names.conform(node, "flow_step", "sleep")
    if names.certain and isinstance(node, dict) and (ends := names.known(node)) is not UNKNOWN:
        with names.reporting(node):
            if seconds(ends["from"]) > seconds(ends["to"]):
                names.problem(node, "a sleep's `from` must not be above its `to`")


def refuse_reply_keys(node: Node, driver: str, names: Names) -> None:
    for key in node.keys() & {"parse", "expect", "history", "until"}:
        names.problem(key_of(dict(node), key), f"a `{driver}` has no one reply: put `{key}` beside one of its requests")
    for key in (key for key in ("watch", "sent_at") if node.get(key)):
        names.problem(key_of(dict(node), key), f"`{key}` is for a load of one request, and not for a `{driver}`")
