"""The search for the highest rate at which a condition holds: which rate to try next, and what the trials mean."""

import math
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from runner.expr import Expression, NoData, Scope
from runner.expr.bounds import Bound, Side

Result = Mapping[str, Any]

KEPT_UP_SHARE = 0.95
UNHURRIED = 1.25  # a server whose median service time has grown by less than this is not under strain
_IN_A_TRIAL = ("ops", "ok", "errors", "ops_per_s", "latency_ms", "ok_latency_ms", "service_time_ms", "generator")
_READS_ERRORS = frozenset({"errors", "ok", "error_kinds"})


def _split() -> float:
    """Off centre at random. On one grid, repetitions would agree exactly, which a comparison takes for proof."""
    return random.uniform(0.35, 0.65)


@dataclass
class Bracket:
    """Doubles the rate until it fails, bisects, and tries the answer once more.

    An answer that fails its second trial counts as a failure like any other, and the search goes on below it.
    """

    lowest: float
    highest: float
    precision: float
    held: list[float] = field(default_factory=list)  # ascending
    failed: float = math.inf  # the lowest that has
    confirmed: bool = False
    split: float = field(default_factory=_split)

    def next(self) -> float | None:
        if not self.held:
            return self.lowest if self.failed > self.lowest else None
        best = self.held[-1]
        if self.confirmed:
            return None
        if best >= self.highest or self.failed <= best * (1 + self.precision):
            return best
        if self.failed == math.inf:
            return min(best * 2, self.highest)
        middle = best * (self.failed / best) ** self.split
        return next(rate for digits in range(3, 17) if best < (rate := float(f"{middle:.{digits}g}")) < self.failed)

    def note(self, rate: float, held: bool) -> None:
        again, self.split = rate in self.held, _split()
        if not held:
            self.failed = rate
            self.held = [each for each in self.held if each < rate]
        elif again:
            self.confirmed = True
        else:
            self.held.append(rate)


class Search:
    """Call `judge` with the result of a load at each `bracket.next()`, and then read `conclusion`."""

    def __init__(self, bracket: Bracket, condition: Expression, *, allow_errors: bool, allow_saturated: bool) -> None:
        self.bracket = bracket
        self.trials: list[dict[str, Any]] = []
        self._condition = condition
        # A server that refuses quickly would else pass any condition on latency.
        self._errors_fail = not (allow_errors or condition.names & _READS_ERRORS)
        self._allow_saturated = allow_saturated

    def judge(self, rate: float, result: Result, scope: Scope) -> None:
        observed: dict[str, Any] = {}
        try:
            reason = (
                None
                if self._condition.holds({**scope, **result, "rate": rate}, observed)
                else "the condition was false"
            )
        except NoData as error:
            reason = f"the condition had no data: {error}"
        if result["generator"]["saturated"] and not self._allow_saturated:
            reason = "a generator was saturated"
        elif result["errors"] and self._errors_fail:
            reason = reason or f"{result['errors']:,} operations failed"
        elif not result["ok"]:
            reason = reason or "no operation succeeded"
        verdict = {"held": not reason, "confirming": rate in self.bracket.held, "reason": reason, "observed": observed}
        numbers = {key: result[key] for key in (*_IN_A_TRIAL, "window", "hlog")}
        self.trials.append({"rate": rate, **verdict, **numbers})
        self.bracket.note(rate, not reason)

    def doomed(self, result: Result) -> bool:
        """Whether the errors of a trial that was cut short already show that even the lowest rate does not hold."""
        return not self.trials and (self._errors_fail or not result["ok"])

    def conclusion(self) -> dict[str, Any]:
        limit = self._limit()
        rate = self.bracket.held[-1] if self.bracket.confirmed else None
        if rate is not None and limit != "server":
            rate = Bound(rate, Side.AT_LEAST)
        return {"max_rate": rate, "limited_by": limit}

    def warnings(self) -> Iterator[str]:
        limit, last = self._limit(), self.trials[-1] if self.trials else {}
        if limit == "stopped":
            yield "The search was stopped before it had an answer."
        elif limit == "to":
            yield f"The search reached its `to` of {self.bracket.highest:,g}/s, so the capacity may be higher."
        elif limit == "generator":
            yield "The search was limited by the generator, not the server: raise `processes`, or give it `cpus`."
        elif limit == "concurrency":
            yield "The search was limited by the operations allowed in flight, not the server: raise `concurrency`."
        if any(trial["confirming"] and not trial["held"] for trial in self.trials):
            yield "A rate held once and then failed, so the search went lower. A longer `duration` steadies the answer."
        if self.bracket.confirmed and _fell_behind(last):
            yield (
                f"At {last['rate']:,g}/s only {last['ops_per_s']:,.0f}/s succeeded, though the condition held: "
                "add a limit on `latency_ms` to find a rate that can be sustained."
            )

    def _limit(self) -> str:
        if self.bracket.next() is not None:
            return "stopped"
        if self.bracket.failed == math.inf:
            return "to"
        trial = next(each for each in reversed(self.trials) if each["rate"] == self.bracket.failed)
        generator, p99_ms = trial["generator"], trial["latency_ms"]["p99"]
        late = not trial["errors"] and p99_ms and (generator["lateness_ms"]["p99"] or 0) > p99_ms / 2
        if generator["saturated"] or late:
            return "generator"
        strained_ms, calm_ms = (each["service_time_ms"]["p50"] for each in (trial, self.trials[0]))
        unhurried = trial is not self.trials[0] and strained_ms and calm_ms and strained_ms < calm_ms * UNHURRIED
        steady = unhurried and trial["service_time_ms"]["p99"] < p99_ms / UNHURRIED
        return "concurrency" if generator["concurrency_limited"] and steady else "server"


def _fell_behind(trial: Result) -> bool:
    """Those in flight when the window closed are no shortfall."""
    window_s = trial["window"]["end_s"] - trial["window"]["start_s"]
    in_flight_s = min((trial["service_time_ms"]["p50"] or 0) / 1000, window_s / 2)
    return bool(trial["ops_per_s"] * window_s < KEPT_UP_SHARE * trial["rate"] * (window_s - in_flight_s) - 1)
