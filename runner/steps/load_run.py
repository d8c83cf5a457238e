"""`load` while it runs: from its keys to a plan, through one run of generators or a search's many, to a verdict."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from runner.expr import ExprError, bare, render, seconds, to_text
from runner.judging import load as judging
from runner.judging.abort import AbortRule
from runner.load.control.coordinator import Abort, Coordinator, LoadSetting, Second
from runner.load.control.history import RecordedHistory
from runner.load.control.local import LocalTransport
from runner.load.control.options import abort_over_s, contradictions, plan_of
from runner.load.control.search import Bracket
from runner.load.control.transport import Transport
from runner.load.data import PackedRows, read_rows
from runner.load.drivers.base import Planner, PlannerContext
from runner.load.generator.schedule import numbers_used
from runner.load.plan import LoadPlan, Rate
from runner.load.template import bind, unbound
from runner.masking.secrets import current_secrets
from runner.results.failures import Failure, Invalid, SetupFailure
from runner.results.load import LoadResult, RecentFigures, Trial
from runner.spec.nodes import folder_of
from runner.spec.schema.checking import conform
from runner.steps.base import Context, Progress

PRECISION = 0.05
SETTLE = "1s"
_CONDITIONS = {"search": {"while": "true"}, "abort": {"if": "true"}}  # the schema wants what is evaluated later


class LoadRun:
    def __init__(self, driver: str, planner: Planner[Any], keys: Mapping[str, Any], ctx: Context[LoadResult]) -> None:
        self._driver, self._planner, self._ctx = driver, planner, ctx
        self._keys: Mapping[str, Any] = render(keys, ctx.scope)
        self._planner_ctx = cast(PlannerContext, ctx)  # a driver adds keys of its own to the result
        self._earlier_faults = len(ctx.faults)
        self._allowed = judging.Allowed()
        self._name: str | None = None
        self._abort_rule: AbortRule | None = None  # of the current run of generators
        self._abort_error: ExprError | None = None
        self._aborted = False
        self._history: RecordedHistory | None = None

    async def run(self, name: str | None) -> None:
        """`name` is the step's id, for warnings."""
        self._name = name
        try:
            plan = await self._plan()
            self._allowed = judging.Allowed.of(self._keys)
        except ExprError as error:
            raise error.at(self._planner.node).at(self._planner.load) from None
        ctx = self._ctx
        if plan.work.has_history:
            self._history = RecordedHistory(ctx.artifact(".history.jsonl"), ctx.epoch)
            ctx.result["history"] = ctx.link(self._history.path)
        try:
            await (self._search(plan) if "search" in self._keys else self._measure(plan))
        finally:
            if self._history:
                ctx.keep(self._history)
        if self._abort_error:
            raise self._abort_error

    async def _plan(self) -> LoadPlan:
        planner, keys, ctx = self._planner, self._keys, self._ctx
        for key, value in keys.items():
            conform(value | _CONDITIONS[key] if key in _CONDITIONS else value, "load", key)
        for _, problem in contradictions(keys, ctx.background, planner.has_lanes):
            raise ExprError(problem)
        if "abort" in keys:
            abort_over_s(keys["abort"])
        request = None
        if not planner.holds_drivers:
            request = bind(planner.node, ctx.scope)
            conform(unbound(request), "load", self._driver, expressions=True)
        rows: Sequence[Any] = ()
        if "data" in keys:
            path = folder_of(planner.load["data"], planner.folder) / to_text(keys["data"])
            rows = await asyncio.to_thread(lambda: PackedRows.of(read_rows(path)))
        work = await planner.prepare(request, self._planner_ctx)
        return replace(
            plan_of(self._driver, work, keys, rows),
            driver_reference=planner.driver_reference(),
            preload=planner.preload,
            slow_client=planner.slow_client,
        )

    def _transport(self) -> Transport:
        ctx, machines = self._ctx, int(self._keys.get("machines", 0))
        if machines > 1 or (machines and ctx.cluster):
            from runner.load.control.cluster.transport import ClusterTransport

            return ClusterTransport(ctx.cluster, machines, ctx)
        return LocalTransport(ctx, self._planner.folder, ctx.artifact(".generator.log"))

    def _coordinator(self, plan: LoadPlan, transport: Transport, trial: int = 0) -> Coordinator:
        """For one run of generators. A search numbers its trials from 1, and each has its own files and faults."""
        ctx = self._ctx
        if trial and plan.rate:
            label = f"trial {trial} at {plan.rate.start:,g}/s"
            stem = f".trial-{trial}"
            earlier_faults = len(ctx.faults)
        else:
            label, stem, earlier_faults = "load", "", self._earlier_faults
        timeline, hlog = ctx.rows(f"{stem}.timeline.jsonl"), ctx.artifact(f"{stem}.hlog")
        around = LoadSetting(
            epoch=ctx.epoch,
            faults=lambda: ctx.faults[earlier_faults:],
            stopping=ctx.stopping,
            opened=lambda: ctx.proceed(endless=plan.duration_s is None and plan.count is None),
            progress=lambda second: ctx.progress(_progress(label, plan, second)),
            timeline=timeline,
            histograms=ctx.rows(f"{stem}.histograms.jsonl"),
            hlog=hlog,
            hlog_link=ctx.link(hlog),
            abort=self._abort(f"{label}: " if trial else "") if "abort" in self._keys else None,
            history=self._history,
            counted=ctx.counted,
        )
        return Coordinator(plan, transport, around)

    def _abort(self, prefix: str) -> Abort:
        written = self._planner.load["abort"]["if"]
        self._abort_rule = rule = AbortRule(bare(written), abort_over_s(self._keys["abort"]))

        def is_due(recent: RecentFigures, elapsed_s: int) -> bool:
            try:
                if reason := rule.why_abort(recent, elapsed_s, self._ctx.scope):
                    self._ctx.fail(prefix + reason, aborted=True)  # at once, since the drain may be cancelled
                    self._aborted = True
            except ExprError as error:
                self._abort_error, self._aborted = error.at(written), True
            return self._aborted

        return Abort(rule.over_s, is_due)

    def _abort_warnings(self) -> list[str]:
        return [warning] if self._abort_rule and (warning := self._abort_rule.warning()) else []

    async def _measure(self, plan: LoadPlan) -> None:
        """A load that is no search. However it ends, the step's result has what was measured."""
        ctx = self._ctx
        coordinator = self._coordinator(plan, self._transport())
        try:
            try:
                result = await coordinator.run()
            finally:
                ctx.result.update(coordinator.result or {})
            result["warnings"] += self._abort_warnings()
            await self._finish(coordinator.summaries)
        except asyncio.CancelledError:
            # The cancellation may be an allowed DNF, which must not excuse the errors that came before it.
            if coordinator.result:
                self._fail_for(judging.why_cancelled_load_failed(coordinator.result, self._allowed))
            else:
                ctx.warn("A load was ended before its generators were ready, so it sent nothing")
            raise
        if reason := judging.why_invalid(
            result, self._allowed, open_loop=plan.rate is not None, watch=plan.work.is_watch
        ):
            raise Invalid(reason)
        self._fail_for(judging.why_failed(result, self._allowed, ctx.is_read, pushed=plan.work.pushed))
        if self._abort_rule:
            self._fail_for(self._abort_rule.why_stalled(result))

    async def _search(self, plan: LoadPlan) -> None:
        ctx, keys, written = self._ctx, self._keys["search"], self._planner.load["search"]["while"]
        transport, rule = self._transport(), judging.TrialRule(bare(written), self._allowed)
        bracket = Bracket(float(keys["from"]), float(keys["to"]), float(keys.get("precision", PRECISION)))
        trials: list[Trial] = []
        summaries: list[object] = []
        ctx.result["trials"] = trials
        while (rate := bracket.next()) is not None:
            if trials:
                with suppress(TimeoutError):
                    await asyncio.wait_for(ctx.stopping.wait(), seconds(keys.get("settle", SETTLE)))
            if ctx.stopping.is_set():
                break
            plan = replace(plan, rate=Rate(rate, rate))
            coordinator = self._coordinator(plan, transport, len(trials) + 1)
            result = await self._run_trial(coordinator, rule, trials)
            summaries += coordinator.summaries
            if ctx.stopping.is_set() or self._aborted:
                break
            try:
                trials.append(rule.judge(rate, result, ctx.scope, trials))
            except ExprError as error:
                raise error.at(written) from None
            bracket.note(rate, trials[-1]["held"])
            plan = replace(plan, first_seq=plan.first_seq + numbers_used(plan))
        warnings = list(judging.search_warnings(trials, poisson=plan.poisson))
        if judging.is_confirmed(trials):
            ctx.result.update(result)
            warnings = result["warnings"] + warnings + self._abort_warnings()
        answer = judging.search_answer(trials)
        ctx.result.update({"max_rate": answer["max_rate"], "limited_by": answer["limited_by"], "warnings": warnings})
        if not self._aborted:
            self._fail_for(judging.why_search_failed(trials))
        await self._finish(summaries)

    async def _run_trial(self, coordinator: Coordinator, rule: judging.TrialRule, earlier: list[Trial]) -> LoadResult:
        try:
            return await coordinator.run()
        except SetupFailure as failure:
            if not earlier:
                raise
            raise Failure(f"after the trial at {earlier[-1]['rate']:,g}/s: {failure}") from None
        except asyncio.CancelledError:
            if coordinator.result:
                self._fail_for(rule.why_cancelled_search_failed(coordinator.result, earlier))
            raise

    async def _finish(self, summaries: list[object]) -> None:
        """The driver adds its own keys to the result, and perhaps warnings."""
        result = self._planner_ctx.result
        measured = {key: result.get(key) for key in self._planner.reserved_keys if key != "warnings"}
        await self._planner.finish(summaries, self._planner_ctx)
        if changed := [key for key, before in measured.items() if result.get(key) is not before]:
            raise Invalid(f"the {self._driver} driver changed `{changed[0]}`, which the runner measures")
        for warning in self._ctx.result["warnings"]:
            self._ctx.warn(f"Load '{self._name}': {warning}" if self._name else warning)

    def _fail_for(self, reason: str | None) -> None:
        if reason:
            self._ctx.fail(reason)


def _progress(label: str, plan: LoadPlan, second: Second) -> Progress:
    figures = second.ops_per_s, second.p99_ms, second.errors
    if second.elapsed_s <= 0:
        return Progress("warmup", second.elapsed_s + plan.warmup_s, plan.warmup_s, *figures)
    if plan.duration_s and second.elapsed_s > math.ceil(plan.duration_s):
        return Progress("drain", second.elapsed_s - plan.duration_s, plan.drain_s, *figures)
    if begun := [stage for stage in plan.stages if stage.start_s < second.elapsed_s]:
        label += f" ({current_secrets().mask(begun[-1].name)})"
    return Progress(label, min(second.elapsed_s, plan.duration_s or math.inf), plan.duration_s, *figures)
