"""A load's result, defined once. What expressions may read, the schema of results.json and the reference follow."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypedDict

Limit = Literal["server", "generator", "concurrency", "to", "stopped"]


class Latency(TypedDict):
    """Milliseconds. With no sample, each is no data. An expression may read any other percentile too, such as `p05`."""

    min: Annotated[float | None, "The lowest, exactly."]
    mean: Annotated[float | None, "The mean, exactly."]
    p50: Annotated[float | None, "The median, by nearest rank and to three digits."]
    p75: Annotated[float | None, "The 75th percentile."]
    p90: Annotated[float | None, "The 90th percentile."]
    p95: Annotated[float | None, "The 95th percentile."]
    p99: Annotated[float | None, "The 99th percentile."]
    p999: Annotated[float | None, "The 99.9th percentile."]
    max: Annotated[float | None, "The highest, exactly."]


class Measure(Latency):
    """The numbers that a Python driver gave to `op.measure` under one name, in the driver's own unit."""

    count: Annotated[int, "How many there were."]
    sum: Annotated[float, "Their sum."]


class Percentile(TypedDict):
    """A point of the latency curve."""

    percentile: Annotated[float, "From 0 to 100."]
    ms: Annotated[float | None, "The latency at it."]


class Window(TypedDict):
    """The time in which a load measured, on the cell's clock."""

    start_s: Annotated[float, "When the warmup ended."]
    end_s: Annotated[float, "When the last operation could be due."]


class Counts(TypedDict):
    """Operations that were due in the window, and those of the warmup that failed after it."""

    ops: Annotated[int, "The operations that were measured: always `ok + errors`."]
    ok: Annotated[int, "Those that succeeded."]
    errors: Annotated[int, "Those that failed, were abandoned or were never sent."]


class Ended(TypedDict):
    """The successes that ended in the window, whenever they were due."""

    ok: Annotated[int, "How many. Over `duration_s` this is `ops_per_s`."]
    records: Annotated[int, "The records that they carried."]
    bytes: Annotated[int, "The payload that they moved. Over `duration_s`, in MiB, this is `throughput_mibps`."]


class Effort(TypedDict):
    """What some generators used."""

    cpu_s: Annotated[float, "The CPU time of the generators in the window, together."]
    cpu_share: Annotated[float, "The busiest one's share of a core, over the window or its busiest five seconds."]
    saturated: Annotated[bool, "Whether that was over 90%."]
    max_rss_bytes: Annotated[int | None, "The most memory that one of them held."]


class GeneratorHealth(Effort):
    """Whether the generators kept up."""

    processes: Annotated[int, "How many there were, on all machines."]
    lateness_ms: Annotated[Latency, "How long after its time an operation was sent, though a worker was free."]
    concurrency_limited: Annotated[bool, "Whether over 1% of the operations had to wait for a worker."]


class FaultRow(TypedDict):
    """A fault, and what followed it until the next one. Outside the window, what followed is no data."""

    kind: Annotated[str, "What was done, such as `kill`."]
    target: Annotated[str, "All of `targets` in one text."]
    targets: Annotated[list[str], "What it was done to."]
    at_s: Annotated[float, "When, on the cell's clock."]
    in_window: Annotated[bool, "Whether the load was measuring then."]
    errors: Annotated[int | None, "The operations that failed."]
    outage_s: Annotated[float | None, "The longest time without a success."]
    recovered: Annotated[bool | None, "Whether operations that were sent after it succeeded, and went on doing so."]


class TimelineRow(TypedDict):
    """The operations that ended in one second."""

    t_s: Annotated[float, "Its start, on the cell's clock."]
    span_s: Annotated[float, "Its length, which is 1 except in the last row."]
    ok: Annotated[int, "Those that succeeded."]
    errors: Annotated[int, "Those that failed."]
    p50_ms: Annotated[float | None, "Their median latency."]
    p99_ms: Annotated[float | None, "Their 99th percentile."]
    max_ms: Annotated[float | None, "Their highest latency."]
    offered: Annotated[int | None, "The operations that were due in it, whenever they ended. A closed loop has none."]


class MachineFacts(TypedDict):
    name: Annotated[str, "The worker's name."]
    host: Annotated[str, "Its host."]
    clock_offset_ms: Annotated[float, "Its time of day, minus the runner's."]
    clock_uncertainty_ms: Annotated[float, "How far off that may be, drift included."]


class MachineRow(MachineFacts, Counts, Effort):
    """One machine's part of a load."""

    ops_per_s: Annotated[float | None, "Its successes that ended in the window, per second."]
    latency_ms: Annotated[Latency, "The latency of its operations."]
    lost: Annotated[bool, "Whether a generator of it went away before the end."]


class Figures(Counts):
    """What a load and a trial of a search both have."""

    ops_per_s: Annotated[float | None, "The successes that ended in the window, per second."]
    latency_ms: Annotated[Latency, "From when an operation was due, failures included. With no success it is no data."]
    ok_latency_ms: Annotated[Latency, "The same, of the successes alone."]
    service_time_ms: Annotated[Latency, "From the actual send, without the wait for a worker."]
    generator: Annotated[GeneratorHealth, "Whether the generators kept up."]
    window: Annotated[Window, "When it measured, on the cell's clock."]
    hlog: Annotated[str, "The path of an HdrHistogram interval log, in nanoseconds."]
    histograms: Annotated[str, "The path of the file behind `between`, `windows` and the percentiles not listed here."]


class Trial(Figures):
    """One load of a search."""

    rate: Annotated[float, "The rate that was tried."]
    held: Annotated[bool, "Whether it passed."]
    confirming: Annotated[bool, "Whether this rate had held once before."]
    reason: Annotated[str | None, "Why it did not hold."]
    observed: Annotated[dict[str, object], "The values that `while` read."]


class NamedResult(Counts):
    """The requests or operations that have one name."""

    error_kinds: Annotated[dict[str, int], "The errors by kind."]
    ops_per_s: Annotated[float | None, "Its successes that ended in the window, per second."]
    latency_ms: Annotated[Latency, "Of all of them, failures included. With no success it is no data."]


class RecentFigures(Counts):
    """What the `if` of an `abort` reads: the operations that ended in its last `over`."""

    error_kinds: Annotated[dict[str, int], "The errors by kind."]
    ops_per_s: Annotated[float | None, "The successes, per second."]
    latency_ms: Annotated[Latency, "Of all of them, failures included. With no success it is no data."]
    by_status: Annotated[dict[str, int], "How many replies had each status."]
    by_name: Annotated[dict[str, NamedResult], "As the load's own."]


# `from` is a keyword of Python's.
Ramp = TypedDict(
    "Ramp", {"from": Annotated[float, "At the stage's start."], "to": Annotated[float, "At its planned end."]}
)
Ramp.__doc__ = "What a stage asked for. The two are equal unless it is a ramp."


class StageShape(TypedDict, total=False):
    rate: Annotated[Ramp, "In an open loop: the operations per second."]
    concurrency: Annotated[Ramp, "In a closed loop: the workers."]


class StageResult(Counts, StageShape):
    """The operations that were due in one stage, whenever they ended."""

    error_kinds: Annotated[dict[str, int], "The errors by kind."]
    ops_per_s: Annotated[float | None, "The successes that ended in the stage, whenever they were due, per second."]
    offered_per_s: Annotated[float | None, "The operations that were due, per second. A closed loop has none."]
    latency_ms: Annotated[Latency, "Of all of them, failures included. With no success it is no data."]
    start_s: Annotated[float, "When it began, on the cell's clock."]
    end_s: Annotated[float, "When it ended. For a stage that the load never reached, both are the window's end."]
    by_name: Annotated[dict[str, NamedResult], "As the load's own, for this stage."]


class Stretch(Counts):
    """What `between` and `windows` give: the operations that were due in some whole seconds, whenever they ended."""

    start_s: Annotated[float, "Its start, on the cell's clock."]
    end_s: Annotated[float, "Its end."]
    ops_per_s: Annotated[float | None, "The successes that ended in it, whenever they were due, per second."]
    latency_ms: Annotated[Latency, "Of all of them, failures included. With no success it is no data."]


class Measurement(Figures):
    """The keys that every load has."""

    error_kinds: Annotated[dict[str, int], "The errors by cause, the most frequent first."]
    error_examples: Annotated[dict[str, str], "The first message of each cause."]
    by_target: Annotated[dict[str, Counts], "The operations by target."]
    by_status: Annotated[dict[str, int], "How many replies had each HTTP or gRPC status, such as `'200'` or `'OK'`."]
    by_name: Annotated[
        dict[str, NamedResult], "For each entry of a `mix`, request of a flow that has an `id`, and `op.timed`."
    ]
    by_stage: Annotated[dict[str, StageResult], "For each of the `stages`, in their order."]
    measures: Annotated[dict[str, Measure], "For each name that a Python driver gave to `op.measure`."]
    records: Annotated[int, "The records that the successes carried."]
    bytes: Annotated[int, "The payload that the successes moved, both ways together."]
    ended_in_window: Annotated[Ended, "The counts behind the rates. `ok`, `records` and `bytes` include the drain."]
    duration_s: Annotated[float, "The window's length."]
    offered_per_s: Annotated[float | None, "The operations that were due, per second. A closed loop has none."]
    throughput_mibps: Annotated[float | None, "The MiB per second of the successes that ended in the window."]
    percentiles: Annotated[list[Percentile], "The curve of `latency_ms`, denser towards the tail."]
    longest_gap_s: Annotated[float | None, "The longest time without a success, up to the window's edges."]
    gap_open: Annotated[bool, "Whether the window ended in such a gap."]
    faults: Annotated[list[FaultRow], "A row for each step that caused a fault while the load ran."]
    timeline: Annotated[Sequence[TimelineRow], "A row for each second."]
    warnings: Annotated[list[str], "Reasons to doubt the numbers."]


class ClusterKeys(TypedDict, total=False):
    machines: Annotated[list[MachineRow], "On a cluster: a row for each machine."]


class SearchKeys(TypedDict, total=False):
    max_rate: Annotated[
        float | None, "After a search: the highest rate that held twice. The other numbers are those of its last trial."
    ]
    limited_by: Annotated[Limit, "What ended the search. Unless it was the server, `max_rate` is a lower bound."]
    trials: Annotated[list[Trial], "A row for each rate that the search tried."]


class SubscriberKeys(TypedDict, total=False):
    lag_ms: Annotated[Latency, "Of a subscriber or a watch: the time from a timestamp, or `sent_at`, to the arrival."]


class MessageKeys(TypedDict, total=False):
    first_message_ms: Annotated[Latency, "Of replies in parts: from when a request was due to its first message."]
    message_gap_ms: Annotated[Latency, "Of replies in parts: from each message to the next."]


class HistoryKeys(TypedDict, total=False):
    history: Annotated[str, "With `history`: the path of that file, which has the warmup too."]


class WorkloadPart(TypedDict):
    """An entry of a `mix`, or a request or a sleep of a flow."""

    name: Annotated[str | None, "The entry's name, or the request's `id`."]
    entry: Annotated[str | None, "The entry of the `mix` whose flow it is in."]
    request: Annotated[str, "What it sends, such as the method and the URL."]
    when: Annotated[str, "Its share of the operations, its condition or its loop."]


class Workload(TypedDict):
    """In words, with secrets masked. What differs from one operation to the next stays as it was written."""

    driver: Annotated[str, "Such as `http` or `flow`."]
    request: Annotated[str, "What each operation sends, such as the method and the URL. Empty if it has `parts`."]
    shape: Annotated[str, "How hard and how long, such as `at 500/s for 9s`."]
    parts: Annotated[list[WorkloadPart], "Of a flow or a `mix`, in the order written."]
    has_flow: Annotated[bool, "Whether an operation may be a pass of a flow."]


class WorkloadKeys(TypedDict, total=False):
    workload: Annotated[Workload, "What the load was to send, for the reports."]


class LoadResult(Measurement, ClusterKeys, SearchKeys, SubscriberKeys, MessageKeys, HistoryKeys, WorkloadKeys):
    """What a load measured. One that never started has only `workload`; a search with no answer, also its own keys."""
