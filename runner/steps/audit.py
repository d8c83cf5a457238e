"""`audit`: read an append load's streams back, and compare them with what was acknowledged."""

from collections.abc import Mapping
from dataclasses import asdict, fields

from runner.expr import to_text
from runner.expr.errors import suggest
from runner.expr.shapes import BOOLEAN, NUMBER, Shape, mapping_of, record
from runner.load.drivers.stream.backend import StreamError
from runner.load.drivers.stream.ledger import NAME_BYTES, Appended, AuditCounts, Auditor, Payloads
from runner.load.drivers.stream.readback import read_back
from runner.results.failures import Failure
from runner.spec.names import UNKNOWN, Names
from runner.steps.base import Context, Progress, Step

COUNTS = tuple(count.name for count in fields(AuditCounts))


class Audit(Step[object]):
    """It counts and does not judge. What cannot be read is an error, and never a loss."""

    shape = record(
        **dict.fromkeys(COUNTS, NUMBER), by_stream=mapping_of(record(**dict.fromkeys(COUNTS, NUMBER), missing=BOOLEAN))
    )
    reported = True

    def check(self, names: Names) -> Shape:
        step = names.steps.get(self.value)
        if step is None:
            if self.value not in names.shapes:
                names.problem(self.value, f"there is no earlier step '{self.value}'{suggest(self.value, names.steps)}")
            return self.shape
        stream = step.value.get("stream") if step.verb == "load" and isinstance(step.value, Mapping) else None
        if stream is None or (
            isinstance(stream, Mapping) and names.known(stream.get("verb")) not in ("append", UNKNOWN)
        ):
            names.problem(self.value, f"'{self.value}' is not a `stream` load with `verb: append`, so it has no acks")
        elif isinstance(stream, Mapping) and names.known(stream.get("discard")) is True:
            names.problem(self.value, f"'{self.value}' has `discard`, so its streams are gone before the audit")
        return self.shape

    async def run(self, ctx: Context) -> None:
        appended = ctx.kept(to_text(self.value))
        if not isinstance(appended, Appended):
            raise Failure(
                f"'{self.value}' is not a finished append load with its streams: `join` it first, and drop `discard`"
            )
        if appended.size < NAME_BYTES:
            raise Failure(f"records under {NAME_BYTES} bytes cannot be told apart: raise the `size` of '{self.value}'")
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
            ctx.warn(f"'{self.value}' had no record acknowledged, so the audit shows nothing")
        if ctx.result["corrupt"]:
            ctx.warn(f"{ctx.result['corrupt']:,} records are not as '{self.value}' wrote them, or are another writer's")
