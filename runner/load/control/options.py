"""The keys of a load that every driver shares, and the plan that they make."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from runner.expr import ExprError, seconds
from runner.expr.values import is_number
from runner.load.control.stage_keys import has_worker_stages, peak, stage_contradictions, stages_of, written_stages
from runner.load.plan import Lanes, LoadPlan, Rate, Work
from runner.process.words import cpus

CONCURRENCY = 64
TRIAL = "5s"
ABORT_OVER = "10s"
LONGEST_OVER_S = 600
DRAIN_MARGIN_S = 5.0
SHORTEST_SILENCE_S = 1.0  # at which a watch times out, unless it says otherwise
NO_ARRIVALS = "in a closed loop an operation starts when the last has ended, so `arrivals: poisson` needs a `rate`"


def contradictions(keys: Mapping[str, Any], background: bool, has_lanes: bool) -> Iterator[tuple[str | None, str]]:
    """Each problem, with the key that it is at. A value that is not yet known may be anything but a number."""
    rate, search = keys.get("rate"), keys.get("search")
    if keys.get("watch"):
        for key in (key for key in ("rate", "search", "stages", "count", "arrivals") if keys.get(key)):
            yield key, f"a watch takes what comes, so it has no `{key}`"
    if "duration" in keys and "count" in keys:
        yield "count", "a load has both `duration` and `count`: keep one"
    if "stages" in keys:
        yield from stage_contradictions(keys, has_lanes)
    elif search:
        if "count" in keys:
            yield "count", "each trial of a search lasts `duration`, so it has no `count`"
        if isinstance(rate, Mapping) or (is_number(rate) and rate):
            yield "rate", "a search chooses the rate: leave out `rate`, or `search`"
        if is_number(search["from"]) and is_number(search["to"]) and search["from"] > search["to"]:
            yield "search", "a search's `from` must not be above its `to`"
    elif isinstance(rate, Mapping):
        if "duration" not in keys:
            yield "rate", "a ramp needs `duration`, the time from one rate to the other"
        if rate["from"] == rate["to"] == 0:
            yield "rate", "a ramp from 0 to 0 sends nothing: for the closed loop, leave out `rate`"
    elif not ("duration" in keys or "count" in keys or background):
        yield None, "this load would never end: give it `duration` or `count`, or run it with `background: true`"
    if keys.get("arrivals") == "poisson" and _is_closed_loop(keys) and not has_lanes:
        yield "arrivals", NO_ARRIVALS
    processes, machines = keys.get("processes", 1), keys.get("machines") or 1
    concurrency = keys.get("concurrency", CONCURRENCY)
    if has_worker_stages(keys):
        concurrency = peak(keys, "concurrency") or None
    elif "stages" in keys and not written_stages(keys):
        concurrency = None
    if has_lanes or not all(map(is_number, (processes, machines, concurrency))):
        return
    if (total := processes * machines) > concurrency:
        yield None, f"`concurrency` is a total, and {total} generators need one operation each: raise it to {total}"


def plan_of(driver: str, work: Work, keys: Mapping[str, Any], rows: Sequence[Any]) -> LoadPlan:
    """From evaluated keys that have no contradictions. A search's plan has no rate yet. Raises ExprError."""
    if work.is_watch:
        work = replace(work, lanes=Lanes(int(keys.get("concurrency", CONCURRENCY)), pushed=True))
    rate, lanes = _rate(keys.get("rate")), work.lanes
    count = int(keys["count"]) if "count" in keys else None
    if lanes and lanes.rate:
        rate = _rate(lanes.rate * lanes.count)
    duration = keys.get("duration", TRIAL if "search" in keys else None)
    duration_s = None if duration is None else seconds(duration)
    stages, poisson = stages_of(keys), keys.get("arrivals") == "poisson"
    if stages:
        duration_s, first, last = stages[-1].end_s, stages[0].rate, stages[-1].rate
        rate = Rate(first.start, last.end) if first and last else None
    if lanes:
        _refuse_for_lanes(lanes, rate, keys)
    seed = int(keys.get("seed", 0))
    if rate and count and poisson:
        from runner.load.generator.poisson import position_of  # it needs numpy, and `validate` does not

        # The window closes between the last operation and the one that would have come next.
        duration_s = (position_of(seed, count - 1) + position_of(seed, count)) / 2 / rate.start
    elif rate and count:
        slots = count
        if lanes and (lanes.rate or lanes.spread):
            # Lanes with schedules of their own each need whole periods for their part of the count.
            slots = math.ceil(count / lanes.count) * lanes.count
        duration_s = slots / rate.start
    timeout_s = seconds(keys["request_timeout"]) if "request_timeout" in keys else work.request_timeout_s
    if work.is_watch and duration_s and "request_timeout" not in keys:  # or a short one would miss a feed that froze
        timeout_s = min(timeout_s, max(duration_s / 2, SHORTEST_SILENCE_S))
    processes = int(keys.get("processes", 1))
    return LoadPlan(
        driver=driver,
        work=work,
        rate=rate,
        concurrency=int(peak(keys, "concurrency") or keys.get("concurrency", CONCURRENCY)),
        warmup_s=seconds(keys.get("warmup", 0)),
        duration_s=duration_s,
        count=count,
        stages=stages,
        poisson=poisson,
        request_timeout_s=timeout_s,
        drain_s=seconds(keys["drain"]) if "drain" in keys else _longest_operation_s(work, timeout_s) + DRAIN_MARGIN_S,
        rows=rows,
        seed=seed,
        generators=processes * int(keys.get("machines") or 1),
        processes=processes,
        cpus=tuple(cpus(keys["cpus"])) if "cpus" in keys else (),
    )


def abort_over_s(abort: Mapping[str, Any]) -> int:
    """Raises ExprError."""
    over_s = seconds(abort.get("over", ABORT_OVER))
    if not over_s.is_integer() or over_s > LONGEST_OVER_S:
        raise ExprError(f"`abort` reads whole seconds, and at most {LONGEST_OVER_S}: its `over` cannot be {over_s:g} s")
    return int(over_s)


def _is_closed_loop(keys: Mapping[str, Any]) -> bool:
    return has_worker_stages(keys) if "stages" in keys else not (keys.get("rate") or "search" in keys)


def _refuse_for_lanes(lanes: Lanes, rate: Rate | None, keys: Mapping[str, Any]) -> None:
    """What only a prepared driver can tell."""
    staged, poisson = "stages" in keys, keys.get("arrivals") == "poisson"
    if not (staged or poisson):
        return
    key = "stages" if staged else "arrivals: poisson"
    if lanes.pushed:
        raise ExprError(f"this load takes what comes, so it has no `{key}`")
    if lanes.rate:
        raise ExprError(f"`{key}` cannot go with a rate for each stream: give the total as `rate`")
    if poisson and lanes.spread:
        raise ExprError("Poisson arrivals have no phase to `spread`: keep one")
    if poisson and not (rate or "search" in keys):
        raise ExprError(NO_ARRIVALS)


def _rate(value: Any) -> Rate | None:
    if isinstance(value, Mapping):
        return Rate(float(value["from"]), float(value["to"]))
    return Rate(float(value), float(value)) if value else None


def _longest_operation_s(work: Work, timeout_s: float) -> float:
    return max((entry.requests * timeout_s + entry.sleeps_s for entry in work.entries), default=timeout_s)
