"""The `metric` filter: the sum of the Prometheus samples that have a name and some labels."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from runner.expr import parsers
from runner.expr.bounds import Side, bounded
from runner.expr.errors import ExprError, Mismatch, NoData, suggest
from runner.expr.values import brief, is_list, kind, number, present, to_text

Sample = Mapping[str, Any]
Labels = Mapping[str, Sequence[str]]  # the values that each label may have

_NO_DEFAULT: Any = object()
_SUFFIX = re.compile(r"_(total|count|sum|bucket)$")


def metric(value: Any, name: str, /, default: Any = _NO_DEFAULT, **labels: Any) -> Any:
    """`default` stands in for a series that is absent, and never for one that is there under another spelling."""
    samples = _samples(value)
    wanted = {key: [to_text(one) for one in (want if is_list(want) else [want])] for key, want in labels.items()}
    named = [sample for sample in samples if sample["name"] == name]
    found = [s["value"] for s in named if all(s["labels"].get(key, "") in want for key, want in wanted.items())]
    if found:
        total = sum(present(each, f"a sample of {name}") for each in found)
        return _as_measured(value, int(total) if float(total).is_integer() else total)
    if named:
        _require_like_labels(name, named, wanted)
    else:
        _require_no_like_name(name, samples)
    if default is not _NO_DEFAULT:
        return _as_measured(value, default)
    if named:
        raise NoData(f"no sample of {name} has the labels {brief(labels)}")
    raise NoData(f"there is no metric {name}{suggest(name, sorted({s['name'] for s in samples}))}")


def _is_meter(value: object) -> bool:
    return isinstance(value, Mapping) and "lower_bound" in value


def _as_measured(source: Any, total: Any) -> Any:
    """A meter whose source was killed has missed the last counts."""
    return bounded(total, [Side.AT_LEAST]) if _is_meter(source) and source["lower_bound"] else total


def _samples(value: Any) -> list[Sample]:
    """The samples in a parsed reading, in raw text, in a meter, or in a mapping of readings by instance."""
    if isinstance(present(value), str):
        return list(parsers.parse(value, "prometheus"))
    if _is_meter(value):
        return _samples(value["samples"])
    if isinstance(value, Mapping):
        return [sample for reading in value.values() for sample in _samples(reading)]
    if not is_list(value):
        raise ExprError(f"`metric` needs a list, not {kind(value)}")
    samples = list(value)
    if samples and not (isinstance(samples[0], Mapping) and "labels" in samples[0]):
        raise ExprError("`metric` needs a reading with `parse: prometheus`, or a step's `meter`")
    return samples


def _require_no_like_name(name: str, samples: Sequence[Sample]) -> None:
    """`requests` is not absent when `requests_total` is there. `wait_count` is, beside `wait_total`."""
    wanted = _loose_name(name)
    for other in sorted({sample["name"] for sample in samples}):
        there = _loose_name(other)
        if wanted in (there, _SUFFIX.sub("", there)) or wanted == f"{there}_total":
            raise Mismatch(f"there is no metric {name}; did you mean '{other}'?")


def _loose_name(name: str) -> str:
    return re.sub(r"[.\-]", "_", name.lower())


def _require_like_labels(name: str, named: Sequence[Sample], wanted: Labels) -> None:
    known = sorted({key for sample in named for key in sample["labels"]})
    for key, values in wanted.items():
        if key not in known and "" not in values:
            hint = suggest(key, known) or ": it has no labels"
            raise Mismatch(f"no sample of {name} has a label `{key}`{hint}")
    for sample in named:
        has = {key: sample["labels"].get(key, "") for key in wanted}
        if all(_loose_label(has[key]) in map(_loose_label, values) for key, values in wanted.items()):
            raise Mismatch(f"{name} spells those labels otherwise: write {brief(has)}")


def _loose_label(text: str) -> object:
    """`le="1.0"` was meant by `le=1`, and `method="GET"` by `method='get'`."""
    as_number = number(text)
    return text.lower() if as_number is None else float(as_number)
