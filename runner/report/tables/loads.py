"""The tables of a load's figures: as a whole, and by name, stage, status and kind of error."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from runner.judging.rows import NO_VALUE, Measure, Row, absence
from runner.report.tables.figures import (
    FEW_PERCENTILES,
    PERCENTILES,
    Columns,
    counts,
    errors_among,
    figure,
    is_profiled,
    is_repeated,
    latencies,
    measure_of,
    named,
    over_repetitions,
    total,
)
from runner.report.tables.steps import LoadRecord, Result, loads_by_row, stored_mapping
from runner.report.tables.table import Entry, Line, Table, axis_columns, brief, profiled, summarised, table
from runner.report.units import plain, share
from runner.results.folder import RunFolder

MAX_NAMES_OF_A_KIND = 5

_OF_MESSAGES = {"First message": "first_message_ms", "Message gap": "message_gap_ms"}
_BY_THE_PASS = (
    "In a flow with a rate, overload is judged by the pass: the wait for a worker counts in the pass and in its first "
    "request, and later requests count from their send."
)


def load_table(rows: Sequence[Row], run: RunFolder) -> Table:
    def lines() -> Iterator[Line]:
        for row, name, whole in loads_by_row(rows):
            line = axis_columns(row.matrix) | {"Load": named(name, whole)}
            if not whole.by_repetition:
                yield line | {"Operations": Entry(absence(whole.absent), tone="bad")}
            elif any("ops" in result for result in whole.by_repetition.values()):
                line |= counts(whole) | {"Successes": figure(whole, "ops_per_s")} | latencies(whole, PERCENTILES)
                if measure_of(whole, "lag_ms", "p99").by_repetition:
                    line["Lag p99"] = figure(whole, "lag_ms", "p99")
                for title, key in _OF_MESSAGES.items():
                    if measure_of(whole, key, "p99").by_repetition:
                        line |= {f"{title} {each}": figure(whole, key, each) for each in ("p50", "p99")}
                yield line

    sentences = ["Latency includes failed operations.", over_repetitions(rows)]
    if flows := _flows(rows, run):
        sentences.append("An operation of a flow is one pass, and its latency leaves out the sleeps.")
    if any(result.get("offered_per_s") is not None for result in flows):
        sentences.append(_BY_THE_PASS)
    return table("Loads", lines(), caption=" ".join(filter(None, sentences)))


def _flows(rows: Sequence[Row], run: RunFolder) -> list[LoadRecord]:
    results = (result for _, _, whole in loads_by_row(rows) for result in whole.by_repetition.values())
    return [result for result in results if stored_mapping(result.get("workload"), run).get("has_flow")]


def parts_of(whole: Measure[LoadRecord], key: str, run: RunFolder) -> dict[str, Measure[Result]]:
    """Each entry of a mapping such as `by_name`, over the repetitions."""
    found: dict[str, dict[int, Result]] = {}
    for repetition, result in whole.by_repetition.items():
        for name, part in stored_mapping(result.get(key), run).items():
            found.setdefault(name, {})[repetition] = part
    lacking = {name: len(whole.by_repetition) - len(parts) for name, parts in found.items()}
    return {name: Measure(parts, {NO_VALUE: lacking[name]} if lacking[name] else {}) for name, parts in found.items()}


def _parts_by_row(rows: Sequence[Row], key: str, run: RunFolder) -> Iterator[tuple[Columns, str, Measure[Result]]]:
    for row, load, whole in loads_by_row(rows):
        for name, part in parts_of(whole, key, run).items():
            yield axis_columns(row.matrix) | {"Load": _load_name(load, whole)}, name, part


def _load_name(name: str, whole: Measure[LoadRecord]) -> Entry:
    return profiled(Entry(name), any(map(is_profiled, whole.by_repetition.values())))


def _outcome(part: Measure[Result]) -> Columns:
    """What never ran has no latency to miss."""
    latency: Columns = latencies(part) if total(part, "ops") else dict.fromkeys(FEW_PERCENTILES, "")
    return {"Successes": figure(part, "ops_per_s")} | latency


def name_table(rows: Sequence[Row], run: RunFolder) -> Table:
    parts = _parts_by_row(rows, "by_name", run)
    lines = (where | {"Name": named(name, part)} | counts(part) | _outcome(part) for where, name, part in parts)
    return table("By name", lines, caption=over_repetitions(rows))


def stage_table(rows: Sequence[Row], run: RunFolder) -> Table:
    def lines() -> Iterator[Line]:
        for where, name, stage in _parts_by_row(rows, "by_stage", run):
            first = next(iter(stage.by_repetition.values()))
            is_open = bool(measure_of(stage, "offered_per_s").by_repetition)
            offered: Entry | str = figure(stage, "offered_per_s") if is_open else ""
            line: Columns = where | {"Stage": named(name, stage), "Shape": _shape(first), "Ran for": _length(stage)}
            yield line | counts(stage) | {"Offered": offered} | _outcome(stage)

    caption = "An operation belongs to the stage in which it was due, but the rate of successes goes by when it ended."
    return table("By stage", lines(), caption=f"{caption} {over_repetitions(rows)}")


def _shape(stage: Result) -> str:
    ramp = stage.get("rate") or stage["concurrency"]
    ends = " to ".join(dict.fromkeys(plain(ramp[end]) for end in ("from", "to")))
    if stage.get("rate"):
        return f"{ends}/s"
    return "1 worker" if ends == "1" else f"{ends} workers"


def _length(stage: Measure[Result]) -> Entry:
    lengths_s = {repetition: each["end_s"] - each["start_s"] for repetition, each in stage.by_repetition.items()}
    return summarised(Measure(lengths_s, {}), "_s") if any(lengths_s.values()) else Entry("not reached", tone="warn")


def _summed(whole: Measure[LoadRecord] | Measure[Result], key: str, run: RunFolder) -> Counter[str]:
    found: Counter[str] = Counter()
    for result in whole.by_repetition.values():
        found.update(stored_mapping(result.get(key), run))
    return +found


def status_table(rows: Sequence[Row], run: RunFolder) -> Table:
    def lines() -> Iterator[Line]:
        for row, load, whole in loads_by_row(rows):
            statuses = _summed(whole, "by_status", run)
            for status, count in sorted(statuses.items()):
                replies = Entry(f"{count:,}", f"({share(count, statuses.total())})", number=True)
                yield axis_columns(row.matrix) | {"Load": _load_name(load, whole), "Status": status, "Replies": replies}

    return table("By status", lines(), caption="In total over the repetitions." if is_repeated(rows) else "")


def error_table(rows: Sequence[Row], run: RunFolder) -> Table:
    """An example may be a server's text. As code it cannot become a link, a mention or an emoji."""

    def lines() -> Iterator[Line]:
        for row, load, whole in loads_by_row(rows):
            examples: dict[str, str] = {}
            for result in whole.by_repetition.values():
                examples |= stored_mapping(result.get("error_examples"), run)
            parts = parts_of(whole, "by_name", run)
            by_name = {name: _summed(part, "error_kinds", run) for name, part in parts.items()}
            for kind, count in _summed(whole, "error_kinds", run).most_common():
                line: Columns = axis_columns(row.matrix) | {"Load": _load_name(load, whole), "Kind": kind}
                line |= {"Errors": errors_among(count, total(whole, "ops")), "In": _names_with(kind, by_name)}
                example = brief(examples.get(kind, ""))
                yield line | {"Example": Entry(example, code=True) if example else ""}

    return table("Errors", lines())


def _names_with(kind: str, kinds_by_name: Mapping[str, Counter[str]]) -> str:
    """Those that had the most come first."""
    struck = +Counter({name: kinds[kind] for name, kinds in kinds_by_name.items()})
    names = ", ".join(name for name, _ in struck.most_common(MAX_NAMES_OF_A_KIND))
    more = len(struck) - MAX_NAMES_OF_A_KIND
    return f"{names} and {more:,} more" if more > 0 else names


def measure_table(rows: Sequence[Row], run: RunFolder) -> Table:
    """The end of a measure's name gives its unit."""

    def lines() -> Iterator[Line]:
        for where, name, part in _parts_by_row(rows, "measures", run):
            line = where | {"Measure": named(name, part), "Count": Entry(f"{total(part, 'count'):,}", number=True)}
            keys = {"Min": "min", "Mean": "mean"} | {title: PERCENTILES[title] for title in FEW_PERCENTILES}
            yield line | {title: figure(part, key, unit=name) for title, key in keys.items()}

    caption = "The count is a total; the rest is the median (min-max) over the repetitions."
    return table("Measures", lines(), caption=caption if is_repeated(rows) else "")
