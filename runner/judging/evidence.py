"""Gathering what a check needs to be judged again: its text, and the value of every path that it could read."""

from collections import ChainMap
from collections.abc import Mapping

from runner.expr import ExprError, Scope, bare, expressions_in, has_expression
from runner.expr.marks import Mark, MarkedDict, Watcher, unmarked
from runner.expr.operators import read
from runner.expr.paths import Path
from runner.expr.summaries import percentiles_in
from runner.masking.secrets import current_secrets
from runner.results.evidence import Evidence, NotKept, StoredValue, ValueEncoder
from runner.results.secrets import Data, plain
from runner.spec.environment import Variables

# For each value. Only another threshold can change a verdict, so a check that reads none is given less room: it may
# stand in a loop of 10,000 passes.
MAX_BYTES = 16 * 2**10
MAX_BYTES_WITHOUT_THRESHOLDS = 2**10


def gather(assertion: Mapping[str, object], scope: Scope) -> Evidence:
    """The paths come from the text and not from the evaluation, so `a or b` has the values of b when a is true."""
    that = bare(assertion["that"])
    evidence: Evidence = {"that": that.source}
    if gap := assertion.get("known_gap"):
        evidence["known_gap"] = gap
    if _reads_values(assertion.get("name")):
        evidence["name"] = assertion["name"]
    if _would_be_masked(list(evidence.values())):
        return secret_evidence(gap)
    paths = set(that.paths)
    for text in filter(_reads_values, (gap, evidence.get("name"))):
        paths.update(path for each in expressions_in(text) for path in each.paths)
    names = {path[0] for path in paths}
    room = MAX_BYTES if "thresholds" in names else MAX_BYTES_WITHOUT_THRESHOLDS
    if "env" in names:
        scope = _with_unwatched_env(scope)
    outermost = [path for path in paths if not any(path[:n] in paths for n in range(1, len(path)))]
    percentiles = percentiles_in(" ".join(map(str, evidence.values())))
    evidence["readings"] = [
        _reading(path, scope, ValueEncoder(room, percentiles))
        for path in sorted(outermost, key=repr)
        if path[0] in scope
    ]
    return evidence


def secret_evidence(known_gap: object) -> Evidence:
    return {"secret": True, "gap_reads_thresholds": True} if "thresholds" in str(known_gap) else {"secret": True}


def final_reading(path: Path, scope: Scope) -> StoredValue:
    """One of a cell's names at its end, for the new expressions of `runner judge`."""
    with Watcher() as seen:
        reading = _reading(path, scope, ValueEncoder(MAX_BYTES))
    if Mark.PROFILED in seen.marks:
        reading["profiled"] = True
    return reading


def _reads_values(text: object) -> bool:
    try:
        return has_expression(text)
    except ExprError:
        return False


def _with_unwatched_env(scope: Scope) -> Scope:
    """`env` notes each variable that is read, for `--resume`. One that the check never reached must not count."""
    env = scope.get("env")
    if not isinstance(env, MarkedDict):
        return scope
    copy = MarkedDict(dict.items(env))
    copy.marks_by_key = env.marks_by_key
    return ChainMap({"env": copy}, dict(scope))


def _reading(path: Path, scope: Scope, encoder: ValueEncoder) -> StoredValue:
    with Watcher() as seen:
        path, value = _follow(path, scope)
        reading: StoredValue = {"path": list(path)}
        try:
            if isinstance(value, Variables):  # a `let` may hold it under another name
                raise NotKept("secret")
            reading["value"] = encoder.encode(value)
        except NotKept as error:
            reading["withheld"] = error.why
    # The whole environment is never written down, since not every secret in it has a name that says so.
    if seen.secret or path == ("env",) or _would_be_masked({str(path[-1]): reading.get("value")}):
        reading = {"path": list(path), "withheld": "secret"}
    if Mark.DNF in seen.marks:
        reading["dnf"] = True
    return reading


def _follow(path: Path, scope: Scope) -> tuple[Path, object]:
    """As much of the path as can be read, and the value there. From that value the rest fails again in the same way."""
    value = unmarked(scope[str(path[0])])
    for n, key in enumerate(path[1:], 1):
        try:
            value = read(value, key)
        except ExprError:
            return path[:n], value
    return path, value


def _would_be_masked(data: object) -> bool:
    """A value with a mask in it could give another verdict than the true one, so it is not kept at all."""
    return bool(plain(Data(data), current_secrets()) != data)
