"""`load`: what `validate` checks. load_run.py runs it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from runner.expr import ExprError, Scope, has_expression, render
from runner.expr.errors import BeyondLimit
from runner.expr.result_types import shape_of_type
from runner.expr.shapes import ANY, NUMBER, Shape, mapping_of, record
from runner.load.control.options import abort_over_s, contradictions
from runner.load.control.stage_keys import stage_names
from runner.load.control.window import outside_window
from runner.load.data import read_rows, row_shape
from runner.load.drivers.base import Planner
from runner.load.drivers.checking import check_request
from runner.load.drivers.table import DRIVERS
from runner.load.template import OP_SHAPE
from runner.process.words import cpus
from runner.results.load import (
    ClusterKeys,
    HistoryKeys,
    LoadResult,
    Measurement,
    MessageKeys,
    NamedResult,
    RecentFigures,
    SearchKeys,
    StageResult,
    Stretch,
    SubscriberKeys,
    Workload,
    WorkloadKeys,
)
from runner.results.records import Fault
from runner.spec.extension import Extension
from runner.spec.names import UNKNOWN, Names
from runner.spec.nodes import folder_of, has_key_within, key_of, texts_under
from runner.spec.schema.checking import conform
from runner.spec.step import Step
from runner.steps.base import Context, Verb
from runner.steps.load_workload import part_in_a_line, workload_of

_REPLY_KEYS = ("parse", "expect", "history", "until", "sent_at")
_LIMITED_KEYS = ("machines", "processes")


class Load(Verb[LoadResult]):
    schema = """
        doc: Drive operations through one driver and measure them.
        is: load
        literal: true
    """
    reported = True
    bare_keys = ("while", "if")

    def __init__(self, step: Step) -> None:
        super().__init__(step)
        self.driver = next(str(key) for key in self.arguments if key in DRIVERS)
        self.planner: Planner[Any] = DRIVERS[self.driver](self.arguments[self.driver], self.arguments, self.folder)
        if (self.arguments.keys() & _REPLY_KEYS or self.arguments.get("watch")) and not self.planner.holds_drivers:
            from runner.load.drivers.flow.plan import CheckedPlanner

            self.planner = CheckedPlanner(self.arguments, self.arguments, self.folder)
        self.keys = {key: value for key, value in self.arguments.items() if key not in (self.driver, *_REPLY_KEYS)}
        if "search" in self.keys:  # its `while` is evaluated for each trial
            self.keys["search"] = {key: value for key, value in self.keys["search"].items() if key != "while"}
        if "abort" in self.keys:  # and its `if` for each second
            self.keys["abort"] = {key: value for key, value in self.keys["abort"].items() if key != "if"}

    def parts(self) -> Sequence[Extension[Any]]:
        return [self.planner]

    def input_files(self) -> list[str]:
        return texts_under(self.arguments, "data")

    def check(self, names: Names) -> Shape:
        before = len(names.problems)
        self._check_keys(names)
        with_op = names.plus(op=self._op(names))
        if len(names.problems) > before:
            with_op.certain = False
        own = check_request(self.driver, self.planner, with_op)
        shape = shape_of_type(Measurement).plus(**own.keys or {})
        shape = replace(shape.plus(**self._named_parts()), stretch=shape_of_type(Stretch))
        if "abort" in self.keys:
            self._check_abort(names, shape)
        if has_key_within(self.arguments, "history"):
            shape = shape.plus(**shape_of_type(HistoryKeys).keys or {})
        if self.planner.in_parts is not False:
            shape = shape.plus(**shape_of_type(MessageKeys).keys or {})
        if "sent_at" in self.arguments:
            shape = shape.plus(**shape_of_type(SubscriberKeys).keys or {})
        if "machines" in self.keys:
            shape = shape.plus(**shape_of_type(ClusterKeys).keys or {})
        if "search" in self.keys:
            names.plus(**(shape.keys or {}), rate=NUMBER).condition(self.arguments["search"]["while"])
            shape = shape.plus(**shape_of_type(SearchKeys).keys or {})
        return shape.plus(**shape_of_type(WorkloadKeys).keys or {})

    def has_limits(self) -> bool:
        return any(key in self.keys for key in _LIMITED_KEYS)

    def check_limits(self, scope: Scope, cluster: str | None) -> None:
        from runner.load.control.cluster.url import parse, too_many_machines

        for key in _LIMITED_KEYS:
            try:
                count = render(self.keys.get(key), scope)
            except ExprError:
                continue
            if not isinstance(count, int | float):
                continue
            try:
                conform(count, "load", key)
                if key == "machines" and (problem := too_many_machines(int(count), parse(cluster or "local"))):
                    raise ExprError(problem)
            except ExprError as error:
                raise BeyondLimit(str(error)).at(self.keys[key]).at(self.arguments) from None

    def describe_in(self, scope: Scope) -> str:
        workload = self._workload(scope)
        return " ".join(filter(None, [self.driver, workload["request"], workload["shape"]]))

    def describe_parts(self, scope: Scope) -> Sequence[str]:
        return [part_in_a_line(part) for part in self._workload(scope)["parts"]] if self.planner.holds_drivers else ()

    def _workload(self, scope: Scope) -> Workload:
        return workload_of(self.driver, self.planner, self.keys, scope)

    async def run(self, ctx: Context[LoadResult]) -> None:
        from runner.steps.load_run import LoadRun  # it needs numpy, and `validate` does not

        ctx.result["workload"] = self._workload(ctx.scope)
        await LoadRun(self.driver, self.planner, self.keys, ctx).run(self.step.id)

    def later_fault(self, result: LoadResult, fault: Fault) -> str | None:
        if "window" not in result:  # it was ended before it began
            return None
        return outside_window(fault.kind, fault.target, fault.at_s, result["window"])

    def _named_parts(self) -> dict[str, Shape]:
        """The parts of the result whose keys are the load's own names, as far as those are known."""
        parts, stage = {}, shape_of_type(StageResult)
        if not self.planner.makes_names:
            parts["measures"] = _only((), ANY, "a Python driver makes these, with `op.measure`")
            parts["by_name"] = _only(
                self.planner.names or (), shape_of_type(NamedResult), "names come from a `mix`, a flow's ids or Python"
            )
            stage = stage.plus(by_name=parts["by_name"])
        names = stage_names(self.keys)
        if "stages" in self.keys and (not names or has_expression(names)):
            return parts | {"by_stage": mapping_of(stage)}
        return parts | {"by_stage": _only(names, stage, "this load has no `stages`")}

    def _check_keys(self, names: Names) -> None:
        names.text(self.keys)
        settled = {key: _settled(value, names) for key, value in self.keys.items()}
        background = names.known(self.step.modifiers.background) is not False
        for key, problem in contradictions(settled, background, self.planner.has_lanes):
            if names.certain or not has_expression(self.keys):
                names.problem(key_of(self.arguments, key) if key else self.arguments, problem)
        if "cpus" in self.keys and names.certain and (chosen := names.known(self.keys["cpus"])) is not UNKNOWN:
            with names.reporting(self.keys["cpus"]):
                cpus(chosen)

    def _check_abort(self, names: Names, load: Shape) -> None:
        recent = shape_of_type(RecentFigures).plus(by_name=(load.keys or {})["by_name"])
        names.plus(**recent.keys or {}).condition(self.arguments["abort"]["if"])
        if names.certain and (known := names.known(self.keys["abort"])) is not UNKNOWN:
            with names.reporting(self.arguments["abort"]):
                abort_over_s(known)

    def _op(self, names: Names) -> Shape:
        if "data" not in self.keys:
            return Shape(
                OP_SHAPE.kind, OP_SHAPE.keys, hint=": it has seq, worker, random, uuid and time, and with `data` row"
            )
        written, row = self.keys["data"], ANY
        if names.certain and isinstance(path := names.known(written), str):
            with names.reporting(written):
                row = row_shape(read_rows(folder_of(written, self.folder) / path))
        return OP_SHAPE.plus(row=row)


def _only(keys: Sequence[str], each: Shape, why_none: str) -> Shape:
    return replace(record(**dict.fromkeys(keys, each)), hint="" if keys else f": {why_none}")


def _settled(value: Any, names: Names) -> Any:
    """`value` with what is known of it filled in. The schema check reports a known value of the wrong type."""
    if isinstance(value, Mapping):
        return {key: _settled(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [_settled(item, names) for item in value]
    known = names.known(value)
    return value if known is UNKNOWN or isinstance(known, Mapping) else known
