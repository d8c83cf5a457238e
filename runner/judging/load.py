"""Whether a load's result can be trusted and passes, and what the trials of a search mean.

A function whose name begins with `why` gives the reason, or None when there is none.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from runner.expr import Expression, NoData, Scope, to_text
from runner.expr.bounds import Bound, Side
from runner.load.op import ABANDONED, UNSENT
from runner.results.load import Limit, LoadResult, SearchKeys, Trial

# A step that reads one of these keys can see that nothing arrived, and so is the judge of that.
SHOWS_SILENCE = ("ops", "ok", "records", "bytes")
# Likewise, a search's condition that reads one of these is the judge of a trial's errors.
SHOWS_ERRORS = frozenset({"errors", "ok", "error_kinds"})
NAMED_KINDS = 5
KEPT_UP_SHARE = 0.95
STRAIN = 1.25  # a server whose median service time has grown by less than this is not under strain


@dataclass(frozen=True)
class Allowed:
    """A load's `allow_errors` and `allow_saturated`. With `errors` any number may fail, and with `share` so many."""

    errors: bool = False
    saturated: bool = False
    share: str | None = None  # as written, such as `1%`

    @classmethod
    def of(cls, keys: Mapping[str, object]) -> "Allowed":
        errors = keys.get("allow_errors")
        return cls(errors is True, bool(keys.get("allow_saturated")), errors if isinstance(errors, str) else None)

    def excuses(self, errors: int, ops: int) -> bool:
        """In exact arithmetic, so that 7 of 100 are within 7%."""
        percent = Fraction(self.share.rstrip("%\n")) if self.share else 0
        return self.errors or 100 * errors <= percent * ops


def why_invalid(result: LoadResult, allowed: Allowed, *, open_loop: bool, watch: bool = False) -> str | None:
    """A saturated generator lowers a closed loop's ceiling, which gets a warning, but falsifies any other load."""
    generator = result["generator"]
    if not ((open_loop or watch) and generator["saturated"]) or allowed.saturated:
        return None
    return (
        f"a generator used {round(100 * generator['cpu_share'], 1):g}% of a core, so the latencies are partly its own: "
        f"raise `processes`, lower `{'concurrency' if watch else 'rate'}`, or set `allow_saturated: true`"
    )


def why_failed(result: LoadResult, allowed: Allowed, is_read: Callable[[str], bool], *, pushed: bool) -> str | None:
    """`is_read` says whether a step reads a key of the result. A `pushed` load issues nothing, and takes what comes."""
    if not allowed.excuses(result["errors"], result["ops"]):
        return _describe_errors(result, result["error_kinds"], allowed)
    if result["ops"]:
        return None
    if not pushed:
        return (
            f"no operation began in its window of {result['duration_s']:.3g} s, so nothing was measured: "
            "let it run for longer than an operation takes"
        )
    if any(map(is_read, SHOWS_SILENCE)):
        return None
    return (
        "nothing arrived in its window, so nothing was measured; "
        "if that is expected, give the load an `id` and assert that its `records` is 0"
    )


def why_cancelled_load_failed(result: LoadResult, allowed: Allowed) -> str | None:
    """What was in flight or waiting when the load was cut off is no fault of the system's. All other errors are."""
    kinds = {kind: count for kind, count in result["error_kinds"].items() if kind not in (ABANDONED, UNSENT)}
    errors = sum(kinds.values())
    return None if allowed.excuses(errors, result["ok"] + errors) else _describe_errors(result, kinds, allowed)


def _describe_errors(result: LoadResult, kinds: Mapping[str, int], allowed: Allowed) -> str:
    """`kinds` has the most frequent first."""
    counts = ", ".join(f"{count:,} {kind}" for kind, count in list(kinds.items())[:NAMED_KINDS])
    example = result["error_examples"].get(next(iter(kinds)))
    causes = f"({counts}): {example}" if example else f"({counts})"
    errors = sum(kinds.values())
    advice = "if that is expected, set `allow_errors: true`"
    if allowed.share:
        advice = _beyond_share(errors, result["ok"] + errors, allowed)
    return f"{errors:,} of {result['ops']:,} operations failed {causes}; {advice}"


def _beyond_share(errors: int, ops: int, allowed: Allowed) -> str:
    return f"that is {100 * errors / ops:.4g}%, beyond the {allowed.share} of `allow_errors`"


@dataclass(frozen=True)
class TrialRule:
    """What a trial of a search must meet. `condition` is its `while`."""

    condition: Expression
    allowed: Allowed

    def judge(self, rate: float, result: LoadResult, scope: Scope, earlier: Sequence[Trial]) -> Trial:
        """The row of `trials` for a load at `rate`. Raises ExprError if the condition is wrong."""
        observed: dict[str, object] = {}
        reason = self._why_not_held(result, {**scope, **result, "rate": rate}, observed)
        return {
            "rate": rate,
            "held": reason is None,
            "confirming": any(trial["held"] and trial["rate"] == rate for trial in earlier),
            "reason": reason,
            "observed": observed,
            "ops": result["ops"],
            "ok": result["ok"],
            "errors": result["errors"],
            "ops_per_s": result["ops_per_s"],
            "latency_ms": result["latency_ms"],
            "ok_latency_ms": result["ok_latency_ms"],
            "service_time_ms": result["service_time_ms"],
            "generator": result["generator"],
            "window": result["window"],
            "hlog": result["hlog"],
            "histograms": result["histograms"],
        }

    def why_cancelled_search_failed(self, result: LoadResult, earlier: Sequence[Trial]) -> str | None:
        """`result` is of the trial that was cut short. Errors are expected of any but the first, at the lowest rate."""
        if earlier or (result["ok"] and not self._errors_fail()):
            return None
        return why_cancelled_load_failed(result, self.allowed)

    def _errors_fail(self) -> bool:
        """A server that refuses quickly would else pass any condition on latency. A share holds whatever is read."""
        return bool(self.allowed.share) or not (self.allowed.errors or self.condition.names & SHOWS_ERRORS)

    def _why_not_held(self, result: LoadResult, scope: Scope, observed: dict[str, object]) -> str | None:
        try:
            unmet = None if self.condition.holds(scope, observed) else "the condition was false"
        except NoData as error:
            unmet = f"the condition had no data: {error}"
        if result["generator"]["saturated"] and not self.allowed.saturated:
            return "a generator was saturated"
        if unmet:
            return unmet
        errors, ops = result["errors"], result["ops"]
        if self._errors_fail() and not self.allowed.excuses(errors, ops):
            failed = f"{errors:,} operations failed"
            return f"{failed}: {_beyond_share(errors, ops, self.allowed)}" if self.allowed.share else failed
        return None if result["ok"] else "no operation succeeded"


def search_answer(trials: Sequence[Trial]) -> SearchKeys:
    """`max_rate` and `limited_by`."""
    limit = _limit(trials)
    if not is_confirmed(trials):
        return {"max_rate": None, "limited_by": limit}
    return {"max_rate": capacity(trials[-1]["rate"], limit), "limited_by": limit}


def capacity(rate: float, limit: Limit | None) -> float:
    """Unless the server was the limit, it may do more, so the highest rate that held is only a bound."""
    return rate if limit == "server" else Bound(rate, Side.AT_LEAST)


def is_confirmed(trials: Sequence[Trial]) -> bool:
    """Whether the search has its answer, which is then the last trial."""
    return bool(trials) and trials[-1]["confirming"] and trials[-1]["held"]


def why_search_failed(trials: Sequence[Trial]) -> str | None:
    if not trials:
        return "the search was stopped before its first trial had ended, so nothing was measured"
    if not _lowest_failed(trials):
        return None
    last = trials[-1]
    read = "".join(f", {name} = {to_text(value)}" for name, value in last["observed"].items() if value is not None)
    return f"even the lowest rate, {last['rate']:,g}/s, did not hold ({last['reason']}{read})"


def search_warnings(trials: Sequence[Trial], *, poisson: bool = False) -> Iterator[str]:
    limit = _limit(trials)
    if limit == "stopped":
        yield "The search was stopped before it had an answer."
    elif limit == "to":
        yield f"The search reached its `to` of {trials[-1]['rate']:,g}/s, so the capacity may be higher."
    elif limit == "generator":
        yield "The search was limited by the generator, not the server: raise `processes`, or give it `cpus`."
    elif limit == "concurrency":
        yield "The search was limited by the operations allowed in flight, not the server: raise `concurrency`."
    if any(trial["confirming"] and not trial["held"] for trial in trials):
        yield "A rate held once and then failed, so the search went lower. A longer `duration` steadies the answer."
    if is_confirmed(trials) and _fell_behind(last := trials[-1], poisson):
        yield (
            f"At {last['rate']:,g}/s only {last['ops_per_s']:,.0f}/s succeeded, though the condition held: "
            "add a limit on the whole operation's `latency_ms` to find a rate that can be sustained."
        )


def _lowest_failed(trials: Sequence[Trial]) -> bool:
    """A search begins at its lowest rate, and ends as soon as that fails."""
    return bool(trials) and not trials[-1]["held"] and trials[-1]["rate"] == trials[0]["rate"]


def _limit(trials: Sequence[Trial]) -> Limit:
    if not (is_confirmed(trials) or _lowest_failed(trials)):
        return "stopped"
    failures = [trial for trial in trials if not trial["held"]]
    if not failures:
        return "to"
    nearest = failures[-1]  # a search never goes back above a rate that failed
    if nearest["generator"]["saturated"] or _generator_ran_late(nearest):
        return "generator"
    if nearest is not trials[0] and _only_waited_for_workers(nearest, calm=trials[0]):
        return "concurrency"
    return "server"


def _generator_ran_late(trial: Trial) -> bool:
    """Whether the generator's own lateness is most of the latency's tail. Errors are always the server's."""
    late_ms, p99_ms = trial["generator"]["lateness_ms"]["p99"], trial["latency_ms"]["p99"]
    if trial["errors"] or not (late_ms and p99_ms):
        return False
    return late_ms > p99_ms / 2


def _only_waited_for_workers(trial: Trial, calm: Trial) -> bool:
    """Whether the latency grew in the wait for a worker, while the server answered as fast as in the `calm` trial."""
    median_ms, calm_median_ms = trial["service_time_ms"]["p50"], calm["service_time_ms"]["p50"]
    service_p99_ms, p99_ms = trial["service_time_ms"]["p99"], trial["latency_ms"]["p99"]
    if not (trial["generator"]["concurrency_limited"] and median_ms and calm_median_ms and service_p99_ms and p99_ms):
        return False
    return median_ms < calm_median_ms * STRAIN and service_p99_ms < p99_ms / STRAIN


def _fell_behind(trial: Trial, poisson: bool) -> bool:
    """Those in flight when the window closed are no shortfall, and nor are those that chance never offered."""
    window_s = trial["window"]["end_s"] - trial["window"]["start_s"]
    in_flight_s = min((trial["service_time_ms"]["p50"] or 0) / 1000, window_s / 2)
    succeeded = (trial["ops_per_s"] or 0) * window_s
    offered = trial["ops"] / window_s if poisson else trial["rate"]
    return succeeded < KEPT_UP_SHARE * offered * (window_s - in_flight_s) - 1
