"""What was measured in some stretch of a load, by any number of generators."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from runner.load.distribution import Distribution
from runner.load.histogram import Floats, Histogram, Whole

MAX_KINDS = 50
EXAMPLE_CHARS = 300
GAP_RESOLUTION_S = 0.001
NO_TARGET = -1  # of an operation that was never sent


@dataclass
class Outcomes:
    """Of the operations or requests of one name, stage or second.

    `succeeded` counts the successes that ended there and in the window, whenever they were due.
    """

    ok_latency: Histogram = field(default_factory=Histogram)
    failed_latency: Histogram = field(default_factory=Histogram)
    kinds: Counter[str] = field(default_factory=Counter)
    succeeded: int = 0

    @property
    def ok(self) -> int:
        return self.ok_latency.count

    @property
    def errors(self) -> int:
        return self.failed_latency.count

    def latency(self) -> Histogram:
        return _merged(self.ok_latency, self.failed_latency)

    def record(self, latencies: Floats, error_kind: str | None, times: Whole | None = None) -> None:
        if error_kind is None:
            self.ok_latency.record(latencies, times)
        else:
            self.failed_latency.record(latencies, times)
            self.kinds[_within_limit(error_kind, self.kinds)] += len(latencies) if times is None else int(times.sum())

    def add(self, other: "Outcomes") -> None:
        self.succeeded += other.succeeded
        self.ok_latency.merge(other.ok_latency)
        self.failed_latency.merge(other.failed_latency)
        for kind, count in other.kinds.items():
            self.kinds[_within_limit(kind, self.kinds)] += count


@dataclass
class Tally:
    """Counts and histograms are of measured operations: those scheduled in the window, and those that failed after it
    had opened.

    `succeeded`, with its records and bytes, `busy` and `newest` are of the successes that ended in the window (or, in a
    second of the warmup, in that second), whenever they were issued. `busy`, `newest`, `failed_at` and `by_due_second`
    are kept for one second. Stages go by their index, and the names of a load without stages are in stage 0.
    """

    ok_latency: Histogram = field(default_factory=Histogram)
    failed_latency: Histogram = field(default_factory=Histogram)
    service_time: Histogram = field(default_factory=Histogram)
    lateness: Histogram = field(default_factory=Histogram)
    lag: Histogram = field(default_factory=Histogram)
    first_message: Histogram = field(default_factory=Histogram)
    message_gap: Histogram = field(default_factory=Histogram)
    records: int = 0
    bytes: int = 0
    succeeded: int = 0
    succeeded_records: int = 0
    succeeded_bytes: int = 0
    waited: int = 0  # for a free worker
    from_warmup: int = 0  # errors of operations that were scheduled before the window
    cpu_s: float = 0.0  # in the window
    kinds: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    ok_by_target: Counter[int] = field(default_factory=Counter)
    errors_by_target: Counter[int] = field(default_factory=Counter)
    by_status: Counter[int] = field(default_factory=Counter)
    by_stage: defaultdict[int, Outcomes] = field(default_factory=lambda: defaultdict(Outcomes))
    by_stage_and_name: defaultdict[tuple[int, str], Outcomes] = field(default_factory=lambda: defaultdict(Outcomes))
    by_due_second: defaultdict[int, Outcomes] = field(default_factory=lambda: defaultdict(Outcomes))
    measures: defaultdict[str, Distribution] = field(default_factory=lambda: defaultdict(Distribution))
    busy: list[Floats] = field(default_factory=list)  # rows of (first, last): successes under a millisecond apart
    newest: list[Floats] = field(default_factory=list)  # rows of (sent, ended), as `newest_sent` picks them
    failed_at: Counter[int] = field(default_factory=Counter)  # by millisecond

    @property
    def ok(self) -> int:
        return self.ok_latency.count

    @property
    def errors(self) -> int:
        return self.failed_latency.count

    def latency(self) -> Histogram:
        return _merged(self.ok_latency, self.failed_latency)

    def by_name(self) -> defaultdict[str, Outcomes]:
        """Over all stages."""
        by_name: defaultdict[str, Outcomes] = defaultdict(Outcomes)
        for (_, name), outcomes in self.by_stage_and_name.items():
            by_name[name].add(outcomes)
        return by_name

    def count_errors(self, kind: str, count: int, example: str) -> None:
        kind = _within_limit(kind, self.kinds)
        self.kinds[kind] += count
        if len(example) > EXAMPLE_CHARS:
            example = example[: EXAMPLE_CHARS - 1] + "…"  # by this mark the runner masks a secret that was cut
        if example:
            self.examples.setdefault(kind, example)

    def count_statuses(self, statuses: Floats) -> None:
        self.by_status.update(counted(statuses))
        del self.by_status[0]

    def add(self, other: "Tally") -> None:
        """Add all but the moments, so that a total stays small."""
        self.ok_latency.merge(other.ok_latency)
        self.failed_latency.merge(other.failed_latency)
        self.service_time.merge(other.service_time)
        self.lateness.merge(other.lateness)
        self.lag.merge(other.lag)
        self.first_message.merge(other.first_message)
        self.message_gap.merge(other.message_gap)
        self.records += other.records
        self.bytes += other.bytes
        self.succeeded += other.succeeded
        self.succeeded_records += other.succeeded_records
        self.succeeded_bytes += other.succeeded_bytes
        self.waited += other.waited
        self.from_warmup += other.from_warmup
        self.cpu_s += other.cpu_s
        self.ok_by_target.update(other.ok_by_target)
        self.errors_by_target.update(other.errors_by_target)
        self.by_status.update(other.by_status)
        for stage, outcomes in other.by_stage.items():
            self.by_stage[stage].add(outcomes)
        for key, outcomes in other.by_stage_and_name.items():
            self.by_stage_and_name[key].add(outcomes)
        for name, numbers in other.measures.items():
            self.measures[name].merge(numbers)
        for kind, count in other.kinds.items():
            self.count_errors(kind, count, other.examples.get(kind, ""))

    def add_moments(self, other: "Tally") -> None:
        self.busy += other.busy
        self.newest += other.newest
        self.failed_at.update(other.failed_at)
        for second, outcomes in other.by_due_second.items():
            self.by_due_second[second].add(outcomes)


def _merged(first: Histogram, second: Histogram) -> Histogram:
    both = Histogram()
    both.merge(first)
    both.merge(second)
    return both


def _within_limit(kind: str, kinds: Counter[str]) -> str:
    """Kinds can come from a server or a user's code, so there is a limit to them."""
    return kind if kind in kinds or len(kinds) < MAX_KINDS else "other"


def counted(numbers: Floats | Whole) -> dict[int, int]:
    """How often each small whole number occurs."""
    counts = np.bincount(numbers.astype(np.int64))
    found = np.flatnonzero(counts)
    return dict(zip(found.tolist(), counts[found].tolist(), strict=True))


def newest_sent(sent: Floats, ended: Floats) -> Floats:
    """Of successes in the order of their end, each that was sent in a later millisecond than all before it.

    These few rows tell, for any moment, when an operation that was sent after it first succeeded.
    """
    reach = np.maximum.accumulate(np.floor(sent / GAP_RESOLUTION_S))
    picked = np.flatnonzero(np.diff(reach, prepend=-np.inf))
    return np.column_stack([sent[picked], ended[picked]])


def union(firsts: Floats, lasts: Floats) -> Floats:
    """Stretches of time, in order of their start, joined where they are less than a millisecond apart."""
    reach = np.maximum.accumulate(lasts)
    breaks = np.flatnonzero(firsts[1:] - reach[:-1] >= GAP_RESOLUTION_S)
    joined = np.empty((len(breaks) + 1, 2))
    joined[0, 0], joined[1:, 0] = firsts[0], firsts[breaks + 1]
    joined[:-1, 1], joined[-1, 1] = reach[breaks], reach[-1]
    return joined
