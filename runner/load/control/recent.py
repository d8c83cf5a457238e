"""The operations that ended in a load's last few seconds, for its `abort`."""

from collections import deque

from runner.load.control.breakdown import by_name, per_second
from runner.load.histogram import Histogram
from runner.load.plan import LoadPlan
from runner.load.statuses import text_of_status
from runner.load.tally import Tally
from runner.results.load import RecentFigures


class RecentSeconds:
    def __init__(self, plan: LoadPlan, over_s: int) -> None:
        self._plan, self._over_s = plan, over_s
        self._seconds: deque[Tally] = deque(maxlen=over_s)

    def add(self, tally: Tally) -> RecentFigures | None:
        """Takes the window's next second. Gives the figures once there are enough."""
        self._seconds.append(
            Tally(
                ok_latency=tally.ok_latency,
                failed_latency=tally.failed_latency,
                succeeded=tally.succeeded,
                kinds=tally.kinds,
                by_status=tally.by_status,
                by_stage_and_name=tally.by_stage_and_name,
            )
        )
        if len(self._seconds) < self._over_s:
            return None
        total = Tally()
        for second in self._seconds:
            total.add(second)
        return {
            "ops": total.ok + total.errors,
            "ok": total.ok,
            "errors": total.errors,
            "error_kinds": dict(total.kinds.most_common()),
            "ops_per_s": per_second(total.succeeded, self._over_s),
            "latency_ms": (total.latency() if total.ok else Histogram()).summary(),
            "by_status": {text_of_status(status): count for status, count in sorted(total.by_status.items())},
            "by_name": by_name(self._plan, total, self._over_s),
        }
