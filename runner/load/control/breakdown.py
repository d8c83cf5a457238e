"""The parts of a load's result that go by name and by stage."""

from collections.abc import Iterable

from runner.load.histogram import Histogram
from runner.load.plan import LoadPlan, Stage
from runner.load.tally import Outcomes, Tally
from runner.results.load import Measure, NamedResult, StageResult, StageShape


def per_second(amount: float, length_s: float) -> float | None:
    return round(amount / length_s, 6) if length_s else None


def by_name(plan: LoadPlan, total: Tally, window_s: float) -> dict[str, NamedResult]:
    outcomes = total.by_name()
    return {name: _figures(outcomes[name], window_s) for name in _names(plan, total)}


def measures(plan: LoadPlan, total: Tally) -> dict[str, Measure]:
    return {name: total.measures[name].summary() for name in _in_order(plan.work.measured, total.measures)}


def by_stage(plan: LoadPlan, total: Tally, start_s: float, window_s: float) -> dict[str, StageResult]:
    """`start_s` is when the window opened, on the cell's clock. It may have closed before the last stage's end."""
    stages: dict[str, StageResult] = {}
    names = _names(plan, total)
    for index, stage in enumerate(plan.stages):
        began_s, ended_s = min(stage.start_s, window_s), min(stage.end_s, window_s)
        length_s, outcomes = round(ended_s - began_s, 6), total.by_stage[index]
        offered = outcomes.ok + outcomes.errors - (0 if index else total.from_warmup)
        stages[stage.name] = {
            **_figures(outcomes, length_s),
            **_shape(stage),
            "offered_per_s": per_second(offered, length_s) if stage.rate else None,
            "start_s": round(start_s + began_s, 6),
            "end_s": round(start_s + ended_s, 6),
            "by_name": {name: _figures(total.by_stage_and_name[index, name], length_s) for name in names},
        }
    return stages


def _names(plan: LoadPlan, total: Tally) -> list[str]:
    return _in_order([*plan.work.names, *plan.work.timed], (name for _, name in total.by_stage_and_name))


def _in_order(written: Iterable[str], found: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([*written, *sorted(found)]))


def _figures(outcomes: Outcomes, length_s: float) -> NamedResult:
    return {
        "ops": outcomes.ok + outcomes.errors,
        "ok": outcomes.ok,
        "errors": outcomes.errors,
        "error_kinds": dict(outcomes.kinds.most_common()),
        "ops_per_s": per_second(outcomes.succeeded, length_s),
        "latency_ms": (outcomes.latency() if outcomes.ok else Histogram()).summary(),
    }


def _shape(stage: Stage) -> StageShape:
    if stage.concurrency:
        return {"concurrency": {"from": stage.concurrency[0], "to": stage.concurrency[1]}}
    assert stage.rate
    return {"rate": {"from": stage.rate.start, "to": stage.rate.end}}
