"""All generators' intervals, merged second by second. Its memory does not grow with the load's length."""

import math
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from runner.load.control.gaps import Gaps
from runner.load.histogram import Histogram
from runner.load.names import MAX_NAMES, too_many_names
from runner.load.plan import LoadPlan
from runner.load.protocol import Finished, SecondTally
from runner.load.stages import is_rest
from runner.load.tally import Tally
from runner.results.failures import Failure

STRETCH = 5  # seconds over which a generator's use of its core is judged, besides the whole window
SLIVER_S = 0.1


@dataclass
class GeneratorState:
    next_second: float
    cpu_s: float = 0.0
    recent_cpu_s: deque[float] = field(default_factory=lambda: deque(maxlen=STRETCH))
    peak_share: float = 0.0
    finished: Finished | None = None
    lost: bool = False


@dataclass
class MachineTotal:
    latency: Histogram = field(default_factory=Histogram)
    errors: int = 0
    succeeded: int = 0


class Ledger:
    """`passed(second, tally)` is told of each second once all have reported it.

    `row(start_s, span_s, tally)` follows a second later, so that a last sliver (the usual drain of a few
    milliseconds) can join the row before it, and not look like a second in which next to nothing succeeded.
    """

    def __init__(
        self, plan: LoadPlan, passed: Callable[[int, Tally], None], row: Callable[[float, float, Tally], None]
    ) -> None:
        self.plan = plan
        self.total = Tally()
        self.gaps = Gaps([(stage.start_s, stage.end_s) for stage in plan.stages if is_rest(stage)])
        self._second = math.floor(-plan.warmup_s)
        self.generators = [GeneratorState(self._second) for _ in range(plan.generators)]
        self.machines: defaultdict[int, MachineTotal] = defaultdict(MachineTotal)  # by generator // processes
        self._passed, self._row = passed, row
        self._pending: defaultdict[int, Tally] = defaultdict(Tally)
        self._held: deque[tuple[int, Tally]] = deque()
        self._names, self._measures = set(plan.work.names), set[str]()

    def add(self, generator: int, interval: SecondTally) -> None:
        """Raises Failure if the generators together have too many names."""
        self._limit_names(interval.tally)
        state, tally = self.generators[generator], interval.tally
        self._pending[interval.second].add(tally)
        self._pending[interval.second].add_moments(tally)
        if interval.waits is not None:
            self.gaps.waits.add(interval.waits)
        state.next_second = interval.second + 1
        if interval.second >= 0:
            state.cpu_s += tally.cpu_s
            state.recent_cpu_s.append(tally.cpu_s)
            state.peak_share = max(state.peak_share, sum(state.recent_cpu_s) / STRETCH)
            machine = self.machines[generator // self.plan.processes]
            machine.latency.merge(tally.ok_latency)
            machine.latency.merge(tally.failed_latency)
            machine.errors += tally.errors
            machine.succeeded += tally.succeeded
        self._advance()

    def finish(self, generator: int, finished: Finished | None) -> None:
        """With None, the generator was lost."""
        state = self.generators[generator]
        state.finished, state.lost, state.next_second = finished, finished is None, math.inf
        self._advance()

    def close(self, end_s: float | None) -> float:
        """Take in all that has arrived, and give the window's length.

        If a generator did not finish, the window ends at `end_s`, or else with the last second that was reported.
        """
        for state in self.generators:
            state.next_second = math.inf
        self._advance()
        ends = [state.finished for state in self.generators if state.finished]
        if len(ends) == len(self.generators):
            closed_s, drained_s = max(end.closed_s for end in ends), max(end.drained_s for end in ends)
        else:
            drained_s = max(self._second, 0)
            closed_s = min(drained_s, self.plan.duration_s or math.inf)
            if end_s is not None:
                closed_s = min(closed_s, max(end_s, 0))
        if len(self._held) == 2:
            (_, previous), (last_second, last) = self._held
            if drained_s - last_second < SLIVER_S:
                previous.add(last)
                self._held.pop()
        while self._held:
            second, tally = self._held.popleft()
            self._row(second, 1.0 if self._held else max(drained_s - second, 0.0), tally)
        return closed_s

    def _limit_names(self, tally: Tally) -> None:
        named = [name for _, name in tally.by_stage_and_name]
        for known, names in ((self._names, named), (self._measures, list(tally.measures))):
            for name in names:
                if name not in known and len(self._names) + len(self._measures) >= MAX_NAMES:
                    raise Failure(too_many_names(name))
                known.add(name)

    def _advance(self) -> None:
        while self._second in self._pending and all(state.next_second > self._second for state in self.generators):
            second, tally = self._second, self._pending.pop(self._second)
            self._second += 1
            if second >= 0:
                self.total.add(tally)
            self._passed(second, tally)
            if second >= 0:
                self.gaps.add(tally.busy, tally.newest, tally.failed_at)
                self._held.append((second, tally))
            if len(self._held) > 2:
                second, tally = self._held.popleft()
                self._row(second, 1.0, tally)
