"""The runner's half of `flow`, `mix`, and any other driver that has `parse` or `expect` beside it."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from runner.expr import ExprError, render
from runner.expr.shapes import Shape
from runner.load.drivers.base import Planner, PlannerContext
from runner.load.drivers.flow import nodes
from runner.load.drivers.flow.building import PartContext, ScriptBuilder
from runner.load.drivers.flow.checking import ScriptChecker, refuse_reply_keys
from runner.load.drivers.flow.nodes import Node
from runner.load.plan import Work
from runner.spec.names import Names
from runner.spec.schema.checking import conform


class _ScriptPlanner(Planner[object]):
    driver = "runner.load.drivers.flow.driver:ScriptDriver"
    holds_drivers = True
    bare_keys = ("expect", "history", "if", "let", "until", "sent_at")
    is_alone: ClassVar[bool] = False
    _planners: Sequence[Planner[Any]] = ()

    def requests(self) -> list[Node]:
        """Each mapping that has the driver of a request as a key."""
        raise NotImplementedError

    async def add_to(self, builder: ScriptBuilder, ctx: PlannerContext) -> None:
        raise NotImplementedError

    @property
    def makes_names(self) -> bool:
        return any(self.planner_of(node).makes_names for node in self.requests())

    @property
    def in_parts(self) -> bool | None:
        answers = {self.planner_of(node).in_parts for node in self.requests()}
        return True if True in answers else None if None in answers else False

    def input_files(self) -> Iterable[str]:
        return [name for node in self.requests() for name in self.planner_of(node).input_files()]

    def planner_of(self, node: Node) -> Planner[Any]:
        return nodes.planner_of(node, self.load, self.folder)

    async def prepare(self, value: Any, ctx: PlannerContext) -> Work:
        builder = ScriptBuilder(self.load, self.folder, ctx, is_alone=self.is_alone)
        await self.add_to(builder, ctx)
        self._planners = builder.planners
        self.preload = tuple(dict.fromkeys(name for planner in builder.planners for name in planner.preload))
        self.slow_client = any(planner.slow_client for planner in builder.planners)
        return builder.work()

    async def finish(self, summaries: Sequence[Any], ctx: PlannerContext) -> None:
        for part, planner in enumerate(self._planners):
            result = ctx.result if self.is_alone else dict(ctx.result)
            of_part = [summary and summary[part] for summary in summaries]
            await planner.finish(of_part, PartContext(ctx, ctx.scope, result))


def _requests_in(flow: Node) -> list[Node]:
    return [step for step in nodes.steps_of(flow) if nodes.driver_of(step)]


class CheckedPlanner(_ScriptPlanner):
    """Stands in for the planner of a load's driver. Its `node` is the whole load."""

    is_alone = True

    def requests(self) -> list[Node]:
        return [self.node]

    def check(self, names: Names) -> Shape | None:
        return ScriptChecker(self.load, self.folder).entry(self.node, names)

    async def add_to(self, builder: ScriptBuilder, ctx: PlannerContext) -> None:
        await builder.add(self.node)
        if self.node.get("watch"):
            self.driver = "runner.load.drivers.flow.watch:WatchDriver"


class FlowPlanner(_ScriptPlanner):
    schema = """
        doc: A user's journey. One pass of its `steps` is one operation.
        is: flow
        literal: true
    """
    definitions = """
        flow:
          doc: What each user does. A worker is one user, with its own cookies and connections.
          required: [steps]
          properties:
            open:
              doc: Steps that each user takes once, before the load and unmeasured, such as logging in.
              is: flow_steps
              literal: true
            reopen:
              doc: The statuses after which a user takes `open` again, before its next pass.
              forms: {number: {type: integer}, string: {}, array: {is: flow_statuses}}
            steps: {doc: The steps of one pass., is: flow_steps, literal: true}
        flow_statuses:
          items: {type: [integer, string]}
        flow_steps:
          minItems: 1
          items: {is: flow_step, literal: true}
        flow_step:
          doc: A request, a sleep, a `let` or a loop. Its expressions may read `op` and what earlier steps defined.
          one_of: [sleep, let, for_each]
          properties:
            id:
              doc: "Names a request in `by_name`, and gives later steps its `value`, `status_code` and `headers`."
              is: identifier
              literal: true
            if: {doc: Skip the step unless this holds., is: bare, literal: true}
            parse: {doc: How the reply's body becomes `value`., is: parse, default: text}
            expect: {doc: What must hold of the reply., is: expect, literal: true}
            until: {doc: "Of a reply in parts: the message that ends it as a success.", is: until, literal: true}
            watch: {doc: "Only a whole load can have this.", type: boolean, literal: true}
            history: {doc: "What the request means, for `audit`.", is: history, literal: true}
            sleep:
              doc: "Think time, which is no part of any latency. `{from, to}` draws it evenly from that range."
              forms:
                string number: {is: duration}
                object:
                  required: [from, to]
                  properties:
                    from: {doc: The shortest., is: duration}
                    to: {doc: The longest., is: duration}
            let:
              doc: Variables, each a name and an expression. Those of `open` last, and the others end with the pass.
              literal: true
              names: identifier
              minProperties: 1
              values: {}
            for_each:
              doc: Take steps for each item of a list.
              literal: true
              required: [in, steps]
              properties:
                in: {doc: "The list. A mapping gives items with `key` and `value`.", type: [array, object]}
                as: {doc: The item's name. `index` counts from 1., is: identifier, literal: true, default: item}
                steps: {doc: The steps of one turn., is: flow_steps, literal: true}
    """

    def requests(self) -> list[Node]:
        return _requests_in(self.node)

    def check(self, names: Names) -> Shape | None:
        checker = ScriptChecker(self.load, self.folder)
        refuse_reply_keys(self.load, "flow", names)
        checker.flow(self.node, names)
        self.names = checker.by_name
        return None

    async def add_to(self, builder: ScriptBuilder, ctx: PlannerContext) -> None:
        await builder.add({"flow": self.node})


class MixPlanner(_ScriptPlanner):
    schema = """
        doc: Named entries, of which each operation is one, chosen by weight.
        literal: true
        names: label
        minProperties: 1
        values: {is: mix_entry, literal: true}
    """
    definitions = """
        mix_entry:
          doc: One driver of a `mix`.
          properties:
            weight: {doc: "Its share of the operations, against the others'.", type: number, minimum: 0, default: 1}
            parse: {doc: How the reply's body becomes `value`., is: parse, default: text}
            expect: {doc: What must hold of the reply., is: expect, literal: true}
            until: {doc: "Of a reply in parts: the message that ends it as a success.", is: until, literal: true}
            watch: {doc: "Only a whole load can have this.", type: boolean, literal: true}
            history: {doc: "What the request means, for `audit`.", is: history, literal: true}
    """
    places = ("load",)

    def requests(self) -> list[Node]:
        entries = self.node.values()
        return [each for entry in entries for each in (_requests_in(entry["flow"]) if "flow" in entry else [entry])]

    def check(self, names: Names) -> Shape | None:
        checker = ScriptChecker(self.load, self.folder)
        refuse_reply_keys(self.load, "mix", names)
        without_op = names.without("op")
        for name, entry in self.node.items():
            checker.claim(name, names)
            if "weight" in entry:
                without_op.text(entry["weight"])
                without_op.conform(entry["weight"], "mix_entry", "weight")
            checker.entry(entry, names)
        if names.certain and all(names.known(entry.get("weight", 1)) == 0 for entry in self.node.values()):
            names.problem(self.node, _NO_WEIGHT)
        self.names = checker.by_name
        return None

    async def add_to(self, builder: ScriptBuilder, ctx: PlannerContext) -> None:
        weights = [render(entry.get("weight", 1), ctx.scope) for entry in self.node.values()]
        for weight in weights:
            conform(weight, "mix_entry", "weight")
        if not any(weights):
            raise ExprError(_NO_WEIGHT)
        for (name, entry), weight in zip(self.node.items(), weights, strict=True):
            await builder.add(entry, name, float(weight))


_NO_WEIGHT = "every `weight` of the mix is 0, so it has nothing to send"
