"""`load` while it runs: from its keys to a plan, through one run of generators or a search's many, to a verdict."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from runner.expr import ExprError, bare, render, seconds, to_text
from runner.load.control import verdict
from runner.load.control.coordinator import Coordinator, Second, Surroundings
from runner.load.control.local import LocalTransport
from runner.load.control.options import contradictions, plan_of
from runner.load.control.search import Bracket, Search
from runner.load.control.transport import Transport
from runner.load.data import Data, read_rows
from runner.load.drivers.base import Planner
from runner.load.plan import LoadPlan, Rate
from runner.load.template import bind, unbound
from runner.report.units import share
from runner.results.failures import Failure, Invalid, SetupFailure
from runner.spec.nodes import folder_of
from runner.spec.schema.checking import conform
from runner.steps.base import Context, Progress

PRECISION = 0.05
SETTLE = "1s"


class LoadRun:
    def __init__(self, driver: str, planner: Planner[Any], keys: Mapping[str, Any], ctx: Context) -> None:
        self._driver, self._planner, self._ctx = driver, planner, ctx
        self._keys: Mapping[str, Any] = render(keys, ctx.scope)
        self._earlier_faults = len(ctx.faults)
        self._summaries: list[Any] = []
        self._allow_errors = bool(self._keys.get("allow_errors"))

    async def run(self, name: str | None) -> None:
        ctx = self._ctx
        try:
            plan = await self._plan()
        except ExprError as error:
            raise error.at(self._planner.node).at(self._planner.load) from None
        try:
            if "search" in self._keys:
                await self._search(plan, self._transport())
            else:
                await self._measure(plan, self._transport(), ctx.result)
            await self._planner.finish(self._summaries, ctx)
        except asyncio.CancelledError:
            if "search" not in self._keys:
                self._judge_cancelled(ctx.result)
            raise
        for warning in ctx.result.get("warnings", ()):
            ctx.warn(f"Load '{name}': {warning}" if name else warning)
        if "search" not in self._keys:
            self._judge(plan)

    async def _plan(self) -> LoadPlan:
        planner, keys, ctx = self._planner, self._keys, self._ctx
        for key, value in keys.items():
            conform(value | {"while": "true"} if key == "search" else value, "load", key)
        for _, problem in contradictions(keys, ctx.background, planner.has_lanes):
            raise ExprError(problem)
        request = bind(planner.node, ctx.scope)
        conform(unbound(request), "load", self._driver, expressions=True)
        rows: Sequence[Any] = ()
        if "data" in keys:
            path = folder_of(planner.load["data"], planner.folder) / to_text(keys["data"])
            rows = await asyncio.to_thread(lambda: Data.of(read_rows(path)))
        work = await planner.prepare(request, ctx)
        return replace(plan_of(self._driver, work, keys, rows), driver_reference=planner.driver_reference())

    def _transport(self) -> Transport:
        ctx, machines = self._ctx, int(self._keys.get("machines", 0))
        if machines > 1 or (machines and ctx.cluster):
            from runner.load.control.cluster.transport import ClusterTransport

            return ClusterTransport(ctx.cluster, machines, ctx)
        return LocalTransport(ctx.processes, self._planner.folder, ctx.env, ctx.artifact(".generator.log"))

    async def _measure(self, plan: LoadPlan, transport: Transport, result: dict[str, Any], trial: int = 0) -> None:
        """One run of generators. However it ends, `result` has what was measured."""
        ctx, stem = self._ctx, f".trial-{trial}" if trial else ""
        timeline, hlog = ctx.rows(f"{stem}.timeline.jsonl"), ctx.artifact(f"{stem}.hlog")
        label = f"trial {trial} at {plan.rate.start:,g}/s" if trial and plan.rate else "load"
        around = Surroundings(
            epoch=ctx.epoch,
            faults=lambda: ctx.faults[self._earlier_faults :],
            stopping=ctx.stopping,
            opened=lambda: ctx.proceed(endless=plan.duration_s is None and plan.count is None),
            progress=lambda second: ctx.progress(_progress(label, plan, second)),
            timeline=timeline,
            hlog=hlog,
            hlog_link=ctx.link(hlog),
        )
        coordinator = Coordinator(plan, transport, around)
        try:
            await coordinator.run()
        finally:
            if coordinator.result:
                result.update(coordinator.result)
        self._summaries += coordinator.summaries

    async def _search(self, plan: LoadPlan, transport: Transport) -> None:
        ctx, keys, written = self._ctx, self._keys["search"], self._planner.load["search"]["while"]
        bracket = Bracket(float(keys["from"]), float(keys["to"]), float(keys.get("precision", PRECISION)))
        allowed = {name: bool(self._keys.get(name)) for name in ("allow_errors", "allow_saturated")}
        search = Search(bracket, bare(written), **allowed)
        ctx.result["trials"] = search.trials
        result: dict[str, Any] = {}
        while (rate := bracket.next()) is not None:
            if search.trials:
                with suppress(TimeoutError):
                    await asyncio.wait_for(ctx.stopping.wait(), seconds(keys.get("settle", SETTLE)))
            if ctx.stopping.is_set():
                break
            self._earlier_faults, result = len(ctx.faults), {}
            try:
                await self._measure(replace(plan, rate=Rate(rate, rate)), transport, result, len(search.trials) + 1)
            except SetupFailure as failure:
                if not search.trials:
                    raise
                raise Failure(f"after the trial at {search.trials[-1]['rate']:,g}/s: {failure}") from None
            except asyncio.CancelledError:
                if result and search.doomed(result):
                    self._judge_cancelled(result)
                raise
            if ctx.stopping.is_set():
                break
            try:
                search.judge(rate, result, ctx.scope)
            except ExprError as error:
                raise error.at(written) from None
            issued = math.ceil(rate * (plan.warmup_s + (plan.duration_s or 0))) + 2 * plan.lane_count
            plan = replace(plan, first_seq=plan.first_seq + issued)
        answer = result if bracket.confirmed else {}
        ctx.result.update(answer, **search.conclusion(), warnings=[*answer.get("warnings", ()), *search.warnings()])
        if bracket.failed <= bracket.lowest:
            last = search.trials[-1]
            read = "".join(
                f", {name} = {to_text(value)}" for name, value in last["observed"].items() if value is not None
            )
            ctx.fail(f"even the lowest rate, {bracket.lowest:,g}/s, did not hold ({last['reason']}{read})")
        elif not search.trials:
            ctx.fail("the search was stopped before its first trial had ended, so nothing was measured")

    def _judge(self, plan: LoadPlan) -> None:
        result, generator = self._ctx.result, self._ctx.result["generator"]
        if plan.rate and generator["saturated"] and not self._keys.get("allow_saturated"):
            raise Invalid(
                f"a generator used {share(generator['cpu_share'], 1)} of a core, so the latencies are partly its own: "
                "raise `processes`, lower `rate`, or set `allow_saturated: true`"
            )
        pushed = bool(plan.work.lanes and plan.work.lanes.pushed)
        if reason := verdict.of_finished(result, self._ctx.is_read, allow_errors=self._allow_errors, pushed=pushed):
            self._ctx.fail(reason)

    def _judge_cancelled(self, result: Mapping[str, Any]) -> None:
        """The cancellation may be an allowed DNF, which must not excuse the errors that came before it."""
        if "ops" not in result:
            self._ctx.warn("A load was ended before its generators were ready, so it sent nothing")
        elif reason := verdict.of_cancelled(result, allow_errors=self._allow_errors):
            self._ctx.fail(reason)


def _progress(label: str, plan: LoadPlan, second: Second) -> Progress:
    figures = second.ops_per_s, second.p99_ms, second.errors
    if second.elapsed_s <= 0:
        return Progress("warmup", second.elapsed_s + plan.warmup_s, plan.warmup_s, *figures)
    if plan.duration_s and second.elapsed_s > math.ceil(plan.duration_s):
        return Progress("drain", second.elapsed_s - plan.duration_s, plan.drain_s, *figures)
    return Progress(label, min(second.elapsed_s, plan.duration_s or math.inf), plan.duration_s, *figures)
