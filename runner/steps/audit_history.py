"""`audit` with a `model`: hold the histories of loads, or one from a file, to it."""

import asyncio
import heapq
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from runner.expr import seconds, to_text
from runner.expr.values import brief
from runner.judging.histories import register, sets
from runner.judging.histories.anomaly import UNKNOWN, Anomaly, sentence
from runner.judging.histories.operations import (
    NEVER,
    HistoryLine,
    MalformedHistory,
    Operation,
    describe,
    events,
    identity,
    operations,
)
from runner.load.control.history import RecordedHistory
from runner.load.template import plain
from runner.results.audit import RegisterAudit, SetAudit, ShownAnomaly, ShownOperation
from runner.results.failures import Failure
from runner.spec.nodes import listed
from runner.steps.base import Context

WITHIN = "60s"
MAX_ANOMALIES = 10
_INCOMPLETE = "a generator was lost or cut off, so the history lacks operations"

HasTime = Callable[[], bool]
Warn = Callable[[str], None]


async def audit_history(keys: Mapping[str, Any], folder: Path, ctx: Context[object]) -> RegisterAudit | SetAudit:
    """The check runs on a thread, so that the cell's other steps go on."""
    if "file" in keys:
        histories = [RecordedHistory(folder / keys["file"], ctx.epoch)]
    else:
        histories = [_recorded(to_text(load_id), ctx) for load_id in dict.fromkeys(listed(keys["of"]))]
    deadline = time.monotonic() + seconds(keys.get("within", WITHIN))
    warnings: list[str] = []
    try:
        check = partial(_audit, plain(keys), histories, ctx.epoch, lambda: time.monotonic() < deadline, warnings.append)
        return await asyncio.to_thread(check)
    except MalformedHistory as error:
        raise Failure(str(error)) from None
    finally:
        deadline = 0  # which ends the thread, if the step was cancelled
        for warning in list(warnings):
            ctx.warn(f"In an audit, {warning}")


def _recorded(load_id: str, ctx: Context[object]) -> RecordedHistory:
    if not isinstance(history := ctx.kept(load_id), RecordedHistory):
        raise Failure(f"'{load_id}' is not a finished load with a `history`: `join` it first")
    return history


def _audit(
    keys: Mapping[str, Any], histories: Sequence[RecordedHistory], epoch: float, has_time: HasTime, warn: Warn
) -> RegisterAudit | SetAudit:
    with ExitStack() as files:
        each = [_events(history, epoch, files, warn) for history in histories]
        merged = heapq.merge(*each, key=lambda event: event.time or 0) if len(each) > 1 else each[0]
        is_complete = all(history.complete for history in histories)
        if keys["model"] == "set":
            return _set(operations(merged, sets.FUNCTIONS), keys["present"], has_time, is_complete=is_complete)
        initial = UNKNOWN if keys.get("initial") == "unknown" else identity(keys.get("initial"))
        findings = register.check_registers(operations(merged, register.FUNCTIONS), initial, has_time)
    for warning in findings.warnings:
        warn(warning)
    if not is_complete:  # the write that would explain an anomaly may be among those that are missing
        findings.anomalies, findings.why_no_data = [], _INCOMPLETE
    return {
        "model": "register",
        "valid": findings.valid,
        "reason": findings.why_no_data if findings.valid is None else None,
        "ops": findings.ops,
        "unknown": findings.unknown,
        "ok_by_f": {f: findings.ok_by_f[f] for f in register.FUNCTIONS},
        "invalid_keys": len(findings.anomalies),
        "anomalies": [_shown(anomaly) for anomaly in findings.anomalies[:MAX_ANOMALIES]],
    }


def _events(history: RecordedHistory, epoch: float, files: ExitStack, warn: Warn) -> Iterator[HistoryLine]:
    """On this cell's clock, which a load of `setup` was not."""
    lines = files.enter_context(closing(_lines(history.path)))
    found, shift_ns = events(lines, history.path.name, warn), round((history.epoch - epoch) * 1e9)
    return (event._replace(time=(event.time or 0) + shift_ns) for event in found) if shift_ns else found


def _lines(path: Path) -> Generator[str, None, None]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from file
    except UnicodeDecodeError:
        raise MalformedHistory(f"{path.name} is not UTF-8 text: save it as that") from None


class _OutOfTime(Exception):
    pass


def _set(history: Iterator[Operation], present: Sequence[object], has_time: HasTime, *, is_complete: bool) -> SetAudit:
    def in_time() -> Iterator[Operation]:
        for operation in history:
            if not has_time():
                raise _OutOfTime
            yield operation

    try:
        findings = sets.check_set(in_time(), present)
    except _OutOfTime:
        return _set_without_data("the time ran out while the history was read")
    if not is_complete and not (findings.lost or findings.duplicated):
        return _set_without_data(_INCOMPLETE)
    why = "{} was acknowledged, and {} is not present."
    lost = [
        Anomaly(sentence(why.format(describe(add), brief(add.value))), (add,)) for add in findings.lost[:MAX_ANOMALIES]
    ]
    return {
        "model": "set",
        "valid": findings.valid,
        "reason": findings.why_no_data if findings.valid is None else None,
        "acked": findings.acked,
        "lost": len(findings.lost),
        "duplicated": len(findings.duplicated),
        "unacked_present": findings.unacked_present,
        "unexpected": len(findings.unexpected),
        "anomalies": [_shown(anomaly) for anomaly in lost],
    }


def _set_without_data(reason: str) -> SetAudit:
    """Its counts are null too, or `lost == 0` would pass."""
    counts: Any = dict.fromkeys(("acked", "lost", "duplicated", "unacked_present", "unexpected"))
    result: SetAudit = {"model": "set", "valid": None, "reason": reason, "anomalies": []} | counts
    return result


def _shown(anomaly: Anomaly) -> ShownAnomaly:
    shown = [_shown_operation(each) for each in anomaly.operations]
    return {"key": anomaly.operations[0].key, "why": anomaly.why, "operations": shown}


def _shown_operation(operation: Operation) -> ShownOperation:
    return {
        "process": operation.process,
        "f": operation.f,
        "value": operation.value,
        "type": operation.outcome,
        "start_s": None if operation.began_ns is None else operation.began_ns / 1e9,
        "end_s": None if operation.ended_ns is None else operation.ended_ns / 1e9,
        "start_rank": operation.began,
        "end_rank": None if operation.ended == NEVER else int(operation.ended),
    }
