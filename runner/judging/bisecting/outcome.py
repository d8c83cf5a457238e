"""A bisect's result, as bisect.json has it. Its keys are a public contract."""

from typing import TypedDict

from runner.judging.bisecting.failures import NewFailure
from runner.judging.bisecting.question import Change
from runner.judging.bisecting.replay import Replay
from runner.judging.bisecting.search import Answer, Status

_REASONS = {
    "confirmed": "it is worse than its parent, in interleaved cells",
    "skipped": "the change lies among commits that could not all be measured",
    "spread": "no single commit could be shown to make the change, which may be gradual",
    "better": "the bad commit is better than the good one: are the two swapped?",
    "same": "the bad commit is no worse than the good one",
    "unsure": "the bad commit could not be shown to be worse than the good one, through the noise",
    "no_end": "the good or the bad commit could not be measured",
}


class Outcome(TypedDict):
    """docs/bisect.md describes each key."""

    status: Status
    commit: str | None
    candidates: list[str]
    skipped: list[str]
    cells: int
    ratio: float | None
    interval: list[float] | None
    difference: float | None
    failures: dict[str, int] | None
    overall_ratio: float | None
    reason: str
    finished: bool
    good: str | None
    bad: str | None
    value: str | None
    symptom: str | None


def outcome(replay: Replay) -> Outcome:
    """One that is not finished has the status `none`, whatever it suspected."""
    shas, question = [commit["sha"] for commit in replay.commits], replay.search.question
    answer = replay.answer or Answer("none", "unsure")
    change = answer.change or Change(0)
    candidates = shas[answer.span[0] + 1 : answer.span[1] + 1] if answer.span else []
    failures = change.failures and {"before": change.failures[0], "after": change.failures[1], "of": change.pairs}
    return {
        "status": answer.status,
        "commit": candidates[0] if answer.status == "found" else None,
        "candidates": candidates,
        "skipped": [shas[place] for place in sorted(replay.search.skipped)],
        "cells": sum(map(len, replay.cells.values())),
        "ratio": change.ratio,
        "interval": list(change.interval) if change.interval else None,
        "difference": change.difference,
        "failures": failures or None,
        "overall_ratio": answer.whole.ratio if answer.whole else None,
        "reason": _REASONS[answer.cause] if replay.answer else replay.history.results.reason or "it was broken off",
        "finished": replay.answer is not None,
        "good": shas[0],
        "bad": shas[-1],
        "value": replay.task["value"],
        "symptom": question.symptom if isinstance(question, NewFailure) else None,
    }


def not_begun(value: str | None, reason: str | None) -> Outcome:
    """Of a bisect that ended before it had its two ends. It has the same keys as any other."""
    return {
        "status": "none",
        "commit": None,
        "candidates": [],
        "skipped": [],
        "cells": 0,
        "ratio": None,
        "interval": None,
        "difference": None,
        "failures": None,
        "overall_ratio": None,
        "reason": reason or "it was broken off",
        "finished": False,
        "good": None,
        "bad": None,
        "value": value,
        "symptom": None,
    }
