"""A step's end in the journal: its result, small enough for results.json, or its checks as skipped."""

import json
from collections.abc import Sequence
from typing import Any

from runner.engine.running.step_run import StepRun
from runner.expr import Missing, NeverRan
from runner.expr.marks import Mark, Marked
from runner.judging.checks import unjudged
from runner.results.secrets import Written, plain
from runner.results.step_result import COMMON_KEYS, ReadableResult
from runner.spec.step import Step

MAX_FIELD_BYTES = 16 * 2**10


def record_step(run: StepRun, *, reported: bool) -> None:
    common = {key: run.result.get(key) for key in COMMON_KEYS}
    fields: dict[str, Any] = {key: common[key] for key in ("status", "started_s", "ended_s")}
    if run.step.id or reported:
        result = ReadableResult()
        result.fill(run.result, run.marks)
        own = plain(result, run.journal.secrets)
        stored = common | {key: _stored(run, key, own[key]) for key in own if key not in common}
        if Mark.PROFILED in run.marks:
            stored.setdefault("profiled", True)
        fields["result"] = Written(stored)
    run.write("step", name=run.name, verb=run.step.verb, description=run.description, **fields)


def _stored(run: StepRun, key: str, value: Any) -> Any:
    text = json.dumps(value)
    if len(text) <= MAX_FIELD_BYTES:
        return value
    path = run.artifact(f".{key}.json")
    try:
        path.write_text(text)
    except OSError as error:
        run.journal.error = error
        return None
    return {"file": run.journal.folder.link(path), "bytes": len(text)}


def record_skipped(run: StepRun, why: str) -> None:
    run.result.clear()
    run.end("skipped")
    record_step(run, reported=False)
    skip_checks(run, [run.step], why)
    for name in run.step.contents.variables:
        if name not in run.scope:
            run.frame.names[str(name)] = Marked(Missing(f"the `let` of '{name}' did not run", exc=NeverRan), Mark.NONE)


def skip_checks(run: StepRun, steps: Sequence[Step], why: str) -> None:
    """List the checks in steps that never ran, so that no report lets them pass unnoticed."""
    for step in run.cell.session.tree.reached(steps):
        for assertion in step.contents.checks:
            check = unjudged(assertion, run.scope, gate=step.contents.gate)
            run.write("check", **vars(check) | {"reason": why})
