"""How hard and how long a load runs, in words."""

from collections.abc import Mapping
from typing import Any

from runner.expr import to_text
from runner.load.control.options import CONCURRENCY

Keys = Mapping[str, Any]  # of a load, as `filled_document` gives them: any value may still be an expression or a mask


def shape_in_words(keys: Keys, *, has_lanes: bool) -> str:
    """Such as `at 500/s for 9s, after a warmup of 2s`."""
    clauses = [_stages(keys["stages"]) if "stages" in keys else f"{_pace(keys, has_lanes)} {_length(keys)}".strip()]
    if keys.get("arrivals", "even") != "even":
        clauses.append(f"{to_text(keys['arrivals'])} arrivals")
    if "concurrency" in keys and not has_lanes and any(map(keys.get, ("rate", "search", "stages"))):
        clauses.append(f"at most {_counted(keys['concurrency'], 'worker')}")
    if keys.get("warmup"):
        clauses.append(f"after a warmup of {_time(keys['warmup'])}")
    if keys.get("machines"):
        clauses.append(f"from {_counted(keys['machines'], 'machine')}")
    return ", ".join(filter(None, clauses))


def span_in_words(value: object) -> str:
    """A duration, or a range of them."""
    return f"{_time(value.get('from'))} to {_time(value.get('to'))}" if isinstance(value, Mapping) else _time(value)


def _pace(keys: Keys, has_lanes: bool) -> str:
    if keys.get("watch"):
        return f"watched by {_counted(keys.get('concurrency', CONCURRENCY), 'worker')}"
    if "search" in keys:
        return f"searching {_rate(keys['search'])}"
    if keys.get("rate"):
        return _rate(keys["rate"])
    if keys.get("rate_per_stream"):
        return f"{_rate(keys['rate_per_stream'])} for each stream"
    return "" if has_lanes else _workers(keys.get("concurrency", CONCURRENCY))


def _length(keys: Keys) -> str:
    if "duration" in keys:
        return f"{'in trials of' if 'search' in keys else 'for'} {_time(keys['duration'])}"
    return f"for {_counted(keys['count'], 'operation')}" if "count" in keys else ""


def _stages(stages: object) -> str:
    if not isinstance(stages, list):
        return f"in the stages {to_text(stages)}"
    return ", then ".join(map(_stage, stages))


def _stage(stage: object) -> str:
    if not isinstance(stage, Mapping):
        return to_text(stage)
    pace = _rate(stage["rate"]) if "rate" in stage else _workers(stage.get("concurrency"))
    return f"{pace} {_length(stage)}"


def _rate(rate: object) -> str:
    if isinstance(rate, Mapping):
        return f"from {_text(rate.get('from'))}/s to {_text(rate.get('to'))}/s"
    return f"at {_text(rate)}/s"


def _workers(workers: object) -> str:
    if isinstance(workers, Mapping):
        return f"from {_text(workers.get('from'))} to {_counted(workers.get('to'), 'worker')}"
    return f"with {_counted(workers, 'worker')}"


def _counted(count: object, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{_text(count)} {noun}s"


def _time(duration: object) -> str:
    return f"{_text(duration)}s" if isinstance(duration, int | float) else _text(duration)


def _text(value: object) -> str:
    """A value of the wrong type is the step's to report, and not this line's."""
    if isinstance(value, float):
        return f"{value:.10g}"
    return "?" if value is None else to_text(value)
