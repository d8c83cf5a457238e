"""The `metric` and `metric_by` filters: sums of the Prometheus samples that have a name and some labels."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TypeGuard

from runner.expr.bounds import Side, bounded
from runner.expr.errors import ExprError, Mismatch, NoData, suggest
from runner.expr.library import parsers
from runner.expr.library.parsers import Sample
from runner.expr.values import brief, is_list, kind, number, present, to_text

Labels = Mapping[str, Sequence[str]]  # the values that each label may have

_NO_DEFAULT = object()
_SUFFIX = re.compile(r"_(total|count|sum|bucket)$")
_NAME = re.compile(r"[\w:./\-]+")  # Prometheus 3 and OpenTelemetry allow more than letters, digits and `_`
_INFINITY = re.compile(r"[+-]?inf(inity)?")
_SURE_PATTERN = re.compile(r"^(=|~|!|\^|[<>]=?\s*\d)|\.[*+]|^\d+\.\.$|^\d\d\.$|\\d|\[\d-\d\]")
_NUMBER_PATTERN = re.compile(r"\d+[xX*?]+|\d+(\s*(,|-|\.\.)\s*\d+)+")
_FIXED_LABELS = ("le", "quantile")  # a histogram or summary shows all of its values from the start


def metric(value: object, name: str, /, default: object = _NO_DEFAULT, **labels: object) -> object:
    """`default` stands in for a series that is absent, and never for one that is there under another spelling."""
    pages = _pages(value)
    samples = [sample for page in pages for sample in page]
    wanted = _wanted(labels)
    named = [sample for sample in samples if sample["name"] == name]
    found = [sample for sample in named if _has_labels(sample, wanted)]
    if not named and not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise ExprError(f"{brief(name)} is not a metric's name: write one like metric('requests_total', code='500')")
    for key, values in wanted.items():
        _require_plain_values(key, values, named, samples)
    if found:
        return _as_measured(value, _total(name, found))
    if not pages or not all(pages):
        raise Mismatch(f"a page of metrics has no sample at all, so it says nothing of {name}")
    if named:
        _require_like_labels(name, named, wanted)
    else:
        _require_no_like_name(name, samples)
    if default is not _NO_DEFAULT:
        return _as_measured(value, default)
    if named:
        raise NoData(f"no sample of {name} has the labels {brief(labels)}")
    raise NoData(f"there is no metric {name}{suggest(name, sorted({s['name'] for s in samples}))}")


def metric_by(value: object, name: str, label: str, /, default: object = _NO_DEFAULT, **labels: object) -> object:
    """`metric` for each value of `label` that has a sample. `default` stands in for the whole mapping."""
    if not isinstance(label, str):
        raise ExprError(f"`metric_by` takes a label's name, such as 'code', not {brief(label)}")
    pages = _pages(value)
    named = [sample for page in pages for sample in page if sample["name"] == name]
    if named:
        _require_like_label_name(name, named, label)
    try:
        metric(value, name, **labels)
    except Mismatch:
        raise
    except NoData:
        if default is _NO_DEFAULT:
            raise
        return default
    wanted = _wanted(labels)
    groups: dict[str, list[Sample]] = {}
    for sample in named:
        if _has_labels(sample, wanted):
            groups.setdefault(sample["labels"].get(label, ""), []).append(sample)
    return {key: _as_measured(value, _total(name, samples)) for key, samples in groups.items()}


def _wanted(labels: Mapping[str, object]) -> Labels:
    return {key: [to_text(one) for one in (want if is_list(want) else [want])] for key, want in labels.items()}


def _has_labels(sample: Sample, wanted: Labels) -> bool:
    return all(sample["labels"].get(key, "") in values for key, values in wanted.items())


def _total(name: str, samples: Sequence[Sample]) -> float:
    total: float = sum(present(sample["value"], f"a sample of {name}") for sample in samples)
    return int(total) if float(total).is_integer() else total


def _is_meter(value: object) -> TypeGuard[Mapping[str, object]]:
    return isinstance(value, Mapping) and "lower_bound" in value


def _as_measured(source: object, total: object) -> object:
    """A meter whose source was killed has missed the last counts."""
    return bounded(total, [Side.AT_LEAST]) if _is_meter(source) and source["lower_bound"] else total


def _pages(value: object) -> list[list[Sample]]:
    """The samples in a parsed reading, in raw text, in a meter, or in a mapping of readings by instance."""
    present(value)
    if isinstance(value, str):
        return [list(parsers.parse(value, "prometheus"))]
    if _is_meter(value):
        return _pages(value["samples"])
    if isinstance(value, Mapping):
        return [page for reading in value.values() for page in _pages(reading)]
    if not is_list(value):
        raise ExprError(f"`metric` needs a list, not {kind(value)}")
    samples = list(value)
    if samples and not (isinstance(samples[0], Mapping) and "labels" in samples[0]):
        raise ExprError("`metric` needs a reading with `parse: prometheus`, or a step's `meter`")
    return [samples]


def _require_plain_values(key: str, values: Sequence[str], named: Sequence[Sample], samples: Sequence[Sample]) -> None:
    """A value that the page has is never a mistake, whatever it looks like."""
    if not values:
        raise Mismatch(f"the list of values for the label `{key}` is empty, so it matches nothing")
    on_page, own = _values_of(key, samples), _values_of(key, named)
    for value in values:
        if value in on_page:
            continue
        if value != value.strip():
            raise Mismatch(f"the value {brief(value)} of the label `{key}` has stray spaces")
        if _is_pattern(value, own, on_page):
            raise Mismatch(f"a label is matched exactly, and {brief(value)} is a pattern: list the values of `{key}`")


def _values_of(key: str, samples: Sequence[Sample]) -> set[str]:
    return {sample["labels"][key] for sample in samples if key in sample["labels"]}


def _is_pattern(value: str, own: set[str], on_page: set[str]) -> bool:
    """`5xx` is a pattern beside the metric's `own` value `200`, and a value that is yet to come beside `2xx`."""
    if _SURE_PATTERN.search(value):
        return not any(map(_SURE_PATTERN.search, on_page))
    if _NUMBER_PATTERN.fullmatch(value):
        return any(map(str.isdigit, own)) and not any(map(_NUMBER_PATTERN.fullmatch, own))
    if "|" in value:
        return bool(own) and not any("|" in other for other in own)
    if "*" in value and not any("*" in other for other in own):
        return any(fnmatchcase(other, value) for other in own)
    return False


def _require_no_like_name(name: str, samples: Sequence[Sample]) -> None:
    """`requests` is not absent when `requests_total` is there. `wait_count` is, beside `wait_total`."""
    wanted = _loose_name(name)
    for other in sorted({sample["name"] for sample in samples}):
        there = _loose_name(other)
        if wanted in (there, _SUFFIX.sub("", there)) or wanted == f"{there}_total":
            raise Mismatch(f"there is no metric {name}; did you mean '{other}'?")


def _loose_name(name: str) -> str:
    return re.sub(r"[.\-]", "_", name.lower())


def _require_like_label_name(name: str, named: Sequence[Sample], label: str) -> None:
    known = sorted({key for sample in named for key in sample["labels"]})
    if label not in known:
        hint = suggest(label, known) or ": it has no labels"
        raise Mismatch(f"no sample of {name} has a label `{label}`{hint}")


def _require_like_labels(name: str, named: Sequence[Sample], wanted: Labels) -> None:
    for key, values in wanted.items():
        if "" not in values:
            _require_like_label_name(name, named, key)
    for sample in named:
        has = {key: sample["labels"].get(key, "") for key in wanted}
        if all(_loose_label(has[key]) in map(_loose_label, values) for key, values in wanted.items()):
            raise Mismatch(f"{name} spells those labels otherwise: write {brief(has)}")
    for key in _FIXED_LABELS:
        there = _values_of(key, named)
        if there and key in wanted and there.isdisjoint(wanted[key]):
            raise Mismatch(f"{name} has no such `{key}`: it has {brief(sorted(there))}")


def _loose_label(text: str) -> object:
    """`le="1.0"` was meant by `le=1`, `le="+Inf"` by `le='inf'`, and `method="GET"` by `method='get'`."""
    text = text.strip().lower()
    if _INFINITY.fullmatch(text):
        return float(text)
    as_number = number(text)
    return text if as_number is None else float(as_number)
