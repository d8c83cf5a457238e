"""A stored cell's checks under the changed thresholds, and its outcome from them."""

from runner.engine.rejudging.attempts import Attempt, Entry, check_in
from runner.engine.rejudging.limits import Changes, judge_event
from runner.judging.cell import Outcome, Trouble
from runner.results.records import SETUP, Check

_WHEN_IT_RAN = " when the cell ran"


def judge_cell(attempt: Attempt, changes: Changes) -> None:
    """A failure is lifted only if it was a check's, that check no longer fails so, and it cut nothing short."""
    lifted: dict[str, Trouble | None] = {}  # by its reason, each with what stays in its place
    storms: set[str] = set()
    fails_anew = False
    for entry in attempt.entries:
        event = entry.event
        if event["event"] == "step_started" and event["verb"] == "chaos":
            storms.add(event["name"])
        elif event["event"] == "step":
            storms.discard(event["name"])
        elif event["event"] == "check":
            before = check_in(event)
            judge_event(event, changes)
            after = check_in(event)
            if before.failed and _trouble(after) != Trouble.of_check(before):
                reason = Trouble.of_check(before).reason
                lifted[reason] = lifted.get(reason) or _remainder(before, attempt, in_storm=bool(storms))
            if after.failed and _trouble(after) != _trouble(before):
                fails_anew = True
                note_failure(attempt, entry, Trouble.of_check(after))
    if (lifted or fails_anew) and attempt.end and attempt.status != "interrupted":
        _settle(attempt, lifted)


def _trouble(check: Check) -> Trouble | None:
    return Trouble.of_check(check) if check.failed else None


def _remainder(before: Check, attempt: Attempt, *, in_storm: bool) -> Trouble | None:
    trouble = Trouble.of_check(before)
    if before.gate:
        return Trouble("invalid", f"{trouble.reason}{_WHEN_IT_RAN}, which ended it")
    if in_storm:
        return Trouble("failed", f"{trouble.reason}{_WHEN_IT_RAN}, which stopped its `chaos`")
    if attempt.superseded or attempt.key == SETUP:
        return Trouble("failed", trouble.reason + _WHEN_IT_RAN)
    return None


def _settle(attempt: Attempt, lifted: dict[str, Trouble | None]) -> None:
    failing = [Trouble.of_check(c) for c in (check_in(each.event) for each in attempt.of_kind("check")) if c.failed]
    still = {trouble.reason for trouble in failing}
    troubles = attempt.troubles()
    assert attempt.end
    if "troubles" in attempt.end.event:  # an older journal does not say what else was wrong, so nothing is lifted
        gone = lifted.keys() - still
        troubles = [each for each in troubles if not (each.is_check and each.reason in gone)]
    troubles += filter(None, lifted.values())
    for entry in attempt.of_kind("failure"):
        reason = entry.event["reason"]
        if reason in lifted and reason not in still:
            remainder = lifted[reason]
            entry.dropped = remainder is None
            entry.event["reason"] = remainder.reason if remainder else reason
    conclude(attempt, troubles + failing)


def note_failure(attempt: Attempt, at: Entry, trouble: Trouble) -> None:
    """So that it counts even if the cell was broken off and then done again."""
    at.before.append({"event": "failure", "time": at.event.get("time"), "cell": attempt.key, "reason": trouble.reason})


def conclude(attempt: Attempt, troubles: list[Trouble]) -> None:
    assert attempt.end
    ended = attempt.end.event
    if ended["status"] == "error":  # it has no numbers to withhold, and stays what it is
        troubles = [Trouble("error", each.reason) if each.status == "invalid" else each for each in troubles]
    outcome = Outcome(list(dict.fromkeys(troubles)))
    log_tail = ended.get("log_tail", "") if outcome.troubles else ""
    ended |= outcome.fields() | {"log_tail": log_tail, "troubles": outcome.written()}


def withhold(attempt: Attempt, setup: Attempt) -> None:
    """Under a setup that fails, no cell would have run."""
    assert setup.end
    if attempt.status in ("passed", "failed", "dnf"):
        conclude(attempt, [Trouble("invalid", f"in setup, {setup.end.event['reason']}"), *attempt.troubles()])
