"""`audit`. It reads an append load's streams back here, and checks a history in audit_history.py."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

from runner.expr import to_text
from runner.expr.errors import suggest
from runner.expr.result_types import shape_of_type
from runner.expr.shapes import BOOLEAN, NUMBER, Shape, mapping_of, record
from runner.load.drivers.stream.backend import StreamError
from runner.load.drivers.stream.ledger import NAME_BYTES, Appended, AuditCounts, Auditor, Payloads
from runner.load.drivers.stream.readback import read_back
from runner.results.audit import RegisterAudit, SetAudit
from runner.results.failures import Failure
from runner.spec.names import UNKNOWN, Names
from runner.spec.nodes import has_key_within, key_of, listed, texts_under
from runner.steps.base import Context, Progress, Verb

COUNTS = tuple(count.name for count in fields(AuditCounts))


class Audit(Verb[dict[str, Any]]):
    """It counts and does not judge. What cannot be read is an error, and never a loss."""

    schema = """
        doc: >
          The long form, to check a history, or the id of a finished `stream` append load, whose streams are read back.
          That result counts records, those of the warmup too: `acked`; `lost` (acknowledged and absent); `duplicated`
          (present more than once); `reordered` (acknowledged, and behind one that was issued later);
          `unacked_present`; `corrupt` (not as written); `records` (all that was read); and the same in `by_stream`,
          with `missing` for a stream that is gone.
        literal: true
        forms: {string: {is: identifier}, object: {is: audit}}
    """
    definitions = """
        audit:
          doc: Hold a history to a model. histories.md has the result's keys.
          required: [model]
          one_of: [of, file]
          properties:
            of:
              doc: The id of a finished load that has a `history`, or a list of them.
              literal: true
              forms: {string: {is: identifier}, array: {minItems: 1, items: {is: identifier, literal: true}}}
            file: {doc: A history in JSON Lines., type: string}
            model:
              doc: "`register`: each key is linearizable. `set`: what was added is present, once."
              enum: [register, set]
              literal: true
            initial: {doc: "For `register`: each key's first value, or `unknown`. The default is null."}
            present: {doc: "For `set`: the values that are there now.", type: array}
            within: {doc: The limit on the check. Beyond it `valid` is no data., is: positive_duration, default: 60s}
    """
    reported = True

    @classmethod
    def result_shape(cls) -> Shape:
        counts = record(**dict.fromkeys(COUNTS, NUMBER))
        return counts.plus(by_stream=mapping_of(counts.plus(missing=BOOLEAN)))

    def input_files(self) -> list[str]:
        return texts_under(self.arguments, "file")

    def describe(self) -> str:
        return _subject(self.arguments) if isinstance(self.arguments, Mapping) else super().describe()

    def check(self, names: Names) -> Shape:
        return self._check_history(names) if isinstance(self.arguments, Mapping) else self._check_streams(names)

    async def run(self, ctx: Context[dict[str, Any]]) -> None:
        if not isinstance(self.arguments, Mapping):
            return await self._audit_streams(ctx)
        from runner.steps.audit_history import audit_history

        keys = self.evaluated(ctx)
        ctx.result.update(found := await audit_history(keys, self.folder, ctx))
        if found["valid"] is None:
            ctx.warn(f"The audit of {_subject(keys)} has no data: {found['reason']}")
        elif not found["valid"] and not ctx.is_read("valid"):
            ctx.warn(f"The audit of {_subject(keys)} is not valid, and no check reads its `valid`")
        return None

    def _check_history(self, names: Names) -> Shape:
        keys, is_set = self.arguments, self.arguments["model"] == "set"
        names.text(keys)
        if is_set and "present" not in keys:
            names.problem(keys, "the `set` model needs `present`, the list of values that are there now")
        if (other := "initial" if is_set else "present") in keys:
            names.problem(key_of(keys, other), f"the `{keys['model']}` model takes no `{other}`")
        for load_id in listed(keys.get("of")):
            if (step := names.steps.get(load_id)) is None:
                names.problem(load_id, f"there is no earlier step '{load_id}'{suggest(load_id, names.steps)}")
            elif not has_key_within(step.arguments, "history"):
                names.problem(load_id, f"'{load_id}' is not a load with a `history`")
        return shape_of_type(SetAudit if is_set else RegisterAudit)

    def _check_streams(self, names: Names) -> Shape:
        step = names.steps.get(self.arguments)
        if step is None:
            if self.arguments not in names.shapes:
                names.problem(
                    self.arguments, f"there is no earlier step '{self.arguments}'{suggest(self.arguments, names.steps)}"
                )
            return self.result_shape()
        stream = step.arguments.get("stream") if step.verb == "load" and isinstance(step.arguments, Mapping) else None
        if stream is None or (
            isinstance(stream, Mapping) and names.known(stream.get("verb")) not in ("append", UNKNOWN)
        ):
            names.problem(
                self.arguments, f"'{self.arguments}' is not a `stream` load with `verb: append`, so it has no acks"
            )
        elif isinstance(stream, Mapping) and names.known(stream.get("discard")) is True:
            names.problem(self.arguments, f"'{self.arguments}' has `discard`, so its streams are gone before the audit")
        return self.result_shape()

    async def _audit_streams(self, ctx: Context[dict[str, Any]]) -> None:
        load_id = to_text(self.arguments)
        appended = ctx.kept(load_id)
        if not isinstance(appended, Appended):
            raise Failure(
                f"'{load_id}' is not a finished append load with its streams: `join` it first, and drop `discard`"
            )
        if appended.size < NAME_BYTES:
            raise Failure(f"records under {NAME_BYTES} bytes cannot be told apart: raise the `size` of '{load_id}'")
        began, by_stream = ctx.now(), {}
        payloads = Payloads(appended.size, appended.seed)
        try:
            async with appended.store.opened(patient=True) as backend:
                for number, (stream, written) in enumerate(appended.streams.items(), 1):
                    ctx.progress(Progress(f"stream {number} of {len(appended.streams)}", ctx.now() - began))
                    auditor = Auditor(written, payloads)
                    missing = not await read_back(appended, backend, stream, auditor)
                    by_stream[stream] = asdict(auditor.findings()) | {"missing": missing}
        except StreamError as error:
            raise Failure(f"cannot read the streams back from {appended.store.address}: {error}") from None
        ctx.result.update({count: sum(row[count] for row in by_stream.values()) for count in COUNTS})
        ctx.result["by_stream"] = by_stream
        if not ctx.result["acked"]:
            ctx.warn(f"'{load_id}' had no record acknowledged, so the audit shows nothing")
        if ctx.result["corrupt"]:
            ctx.warn(f"{ctx.result['corrupt']:,} records are not as '{load_id}' wrote them, or are another writer's")


def _subject(keys: Mapping[str, Any]) -> str:
    return f"{', '.join(map(to_text, listed(keys.get('of') or keys['file'])))} as a {keys['model']}"
