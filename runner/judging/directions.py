"""Which way is better for a recorded value, as far as its name says."""

import re
from collections.abc import Iterable, Mapping, Sequence

from runner.results.comparisons import Direction

_FAILURES = re.compile(
    r"err(or)?s?|errored|fail(s|ed|ing|ures?)?|lost|loss(es)?|drop(s|ped)?|timeouts?|timedout|retr(y|ies|ied)"
    r"|reject(s|ed|ions?)|refus(ed|als?)|miss(es|ed|ing)|duplicate[sd]?|reordered|unsent|corrupt(ed|ions?)?"
    r"|crash(es|ed)?|aborted|throttled|[45]xx"
)
# A word of failure that follows one of these is not what the value counts: `ops_after_failure_per_s`.
_SETS_ASIDE = ("after", "before", "during", "under", "until", "between", "despite", "without", "no", "non", "not")
_STATISTICS = re.compile(r"p\d+|\d+|mean|median|avg|min|max|peak|total|count")
_SUCCESSES = re.compile(r"ok|success(es|ful)?|succeeded")
_DELAYS = re.compile(r"p\d{2,}|latency|lag|outage|downtime")

_ACHIEVED = ("_ok", "_max_rate", "_throughput")
_RATES = ("_per_s", "_per_ms", "_per_us", "_per_ns", "_per_cpu_s", "_mibps", "_rps", "_qps", "_ops")
_COSTS = ("_s", "_ms", "_us", "_ns", "_bytes")
_CALLS = ("_requests", "_calls")


def direction(name: str) -> Direction | None:
    """A word of failure decides first, then the unit at the name's end, and last a percentile."""
    snake_case = re.sub(r"(?<=[a-z])(?=[A-Z][a-z\d])", "_", name).lower()
    words = re.findall(r"[a-z\d]+", snake_case.replace("timed_out", "timeout"))
    ending = _ending(words)
    if ending.endswith(_ACHIEVED):
        return "higher"
    if _counts_failures(words):
        return "lower"
    if ending.endswith(_RATES):
        return "higher"
    if ending.endswith(_CALLS):
        return "higher" if any(map(_SUCCESSES.fullmatch, words)) else "lower"
    if ending.endswith(_COSTS) or any(map(_DELAYS.fullmatch, words)):
        return "lower"
    return None


def undirected(names: Iterable[str], better: Mapping[str, object]) -> list[str]:
    """The names for which neither `better` nor the name itself gives a direction."""
    return [name for name in names if name not in better and not direction(name)]


def _ending(words: Sequence[str]) -> str:
    """The name without a statistic at its end: `ops_per_s_p50` is still a rate."""
    kept = list(words)
    while kept and _STATISTICS.fullmatch(kept[-1]):
        kept.pop()
    return "".join(f"_{word}" for word in kept)


def _counts_failures(words: Sequence[str]) -> bool:
    padded = [None, *words, None]
    return any(
        _FAILURES.fullmatch(word) and before not in _SETS_ASIDE and after != "free"
        for before, word, after in zip(padded, words, padded[2:], strict=False)
    )
