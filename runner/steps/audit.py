"""`audit`: read an append load's streams back, and compare them with what was acknowledged."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

from runner.expr import to_text
from runner.expr.errors import suggest
from runner.expr.shapes import BOOLEAN, NUMBER, Shape, mapping_of, record
from runner.load.drivers.stream.backend import StreamError
from runner.load.drivers.stream.ledger import NAME_BYTES, Appended, AuditCounts, Auditor, Payloads
from runner.load.drivers.stream.readback import read_back
from runner.results.failures import Failure
from runner.spec.names import UNKNOWN, Names
from runner.steps.base import Context, Progress, Verb

COUNTS = tuple(count.name for count in fields(AuditCounts))


class Audit(Verb[dict[str, Any]]):
    """It counts and does not judge. What cannot be read is an error, and never a loss."""

    schema = """
        doc: >
          The id of a finished `stream` append load, whose streams are read back. The result counts records, those of
          the warmup too: `acked`; `lost` (acknowledged and absent); `duplicated` (present more than once); `reordered`
          (acknowledged, and behind one that was issued later); `unacked_present`; `corrupt` (not as written); `records`
          (all that was read); and the same in `by_stream`, with `missing` for a stream that is gone.
        is: identifier
        literal: true
    """
    reported = True

    @classmethod
    def result_shape(cls) -> Shape:
        counts = record(**dict.fromkeys(COUNTS, NUMBER))
        return counts.plus(by_stream=mapping_of(counts.plus(missing=BOOLEAN)))

    def check(self, names: Names) -> Shape:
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

    async def run(self, ctx: Context[dict[str, Any]]) -> None:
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
