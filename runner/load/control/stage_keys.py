"""The key `stages`: what is wrong with it, and the stages that it makes."""

from collections.abc import Iterator, Mapping
from typing import Any

from runner.expr import seconds, to_text
from runner.expr.values import is_list, is_number
from runner.load.plan import Rate, Stage

_EXCLUDED = {
    "rate": "`stages` replace `rate`: give each stage its own",
    "duration": "`stages` replace `duration`: the load lasts as long as they do together",
    "count": "a load with `stages` lasts as long as they do, so it has no `count`",
    "search": "a search chooses the rate: leave out `stages`, or `search`",
}


def written_stages(keys: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Empty if there are none, or if they are not yet known."""
    stages = keys.get("stages")
    return list(stages) if is_list(stages) and all(isinstance(stage, Mapping) for stage in stages) else []


def stage_names(keys: Mapping[str, Any]) -> list[str]:
    return [to_text(stage.get("name", f"stage{number}")) for number, stage in enumerate(written_stages(keys), 1)]


def has_worker_stages(keys: Mapping[str, Any]) -> bool:
    return any("concurrency" in stage for stage in written_stages(keys))


def peak(keys: Mapping[str, Any], key: str) -> float | None:
    """The stages' highest `rate` or `concurrency`, if each has one that is known."""
    values = [value for stage in written_stages(keys) for value in _ends(stage.get(key))]
    return max(values) if values and all(map(is_number, values)) else None


def stage_contradictions(keys: Mapping[str, Any], has_lanes: bool) -> Iterator[tuple[str, str]]:
    """Each problem, with the key that it is at."""
    for key, problem in _EXCLUDED.items():
        if key in keys:
            yield key, problem
    stages, names = written_stages(keys), stage_names(keys)
    for name in dict.fromkeys(names):
        if names.count(name) > 1:
            yield "stages", f"two stages are named '{name}': each needs a name of its own in `by_stage`"
    if not has_worker_stages(keys):
        if peak(keys, "rate") == 0:
            yield (
                "stages",
                "every stage has `rate: 0`, so nothing is sent: a closed loop has `concurrency`",
            )
    elif any("rate" in stage for stage in stages):
        yield "stages", "all stages have `rate`, or all have `concurrency`: a cap on rates goes beside `stages`"
    elif has_lanes:
        yield "stages", "this driver decides how many operations are in flight, so its stages take `rate`"
    elif "concurrency" in keys:
        yield "concurrency", "the stages give the `concurrency`: leave out the load's own"
    elif peak(keys, "concurrency") == 0:
        yield "stages", "every stage has `concurrency: 0`, so nothing is sent"


def stages_of(keys: Mapping[str, Any]) -> tuple[Stage, ...]:
    """From evaluated keys that have no contradictions."""
    stages, start_s = [], 0.0
    for name, written in zip(stage_names(keys), written_stages(keys), strict=True):
        duration_s = seconds(written["duration"])
        if "rate" in written:
            first, last = _ends(written["rate"])
            stages.append(Stage(name, start_s, duration_s, rate=Rate(float(first), float(last))))
        else:
            first, last = _ends(written["concurrency"])
            stages.append(Stage(name, start_s, duration_s, concurrency=(int(first), int(last))))
        start_s = stages[-1].end_s
    return tuple(stages)


def _ends(value: Any) -> tuple[Any, Any]:
    return (value.get("from"), value.get("to")) if isinstance(value, Mapping) else (value, value)
