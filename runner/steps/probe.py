"""`request`, `scrape` and `wait`."""

import asyncio
import math
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Annotated, Any, TypedDict

from runner.expr import NeverRan, NoData, bare
from runner.expr.deadline import OutOfTime, check_time, current_deadline
from runner.expr.library.parsers import ParseError
from runner.expr.marks import Mark, MarkedDict
from runner.expr.shapes import ANY, NUMBER, Shape, list_of, mapping_of, record
from runner.masking.credentials import is_credential_key, parts_of_header
from runner.masking.secrets import Secrets
from runner.probes.probe import EVERY, Probe, Reader, duration, source_for
from runner.probes.source import Unreadable
from runner.results.failures import Failure
from runner.results.rows import Rows
from runner.spec.extension import Extension, R
from runner.spec.names import Names
from runner.spec.nodes import key_of
from runner.spec.step import Step
from runner.steps.base import Context, Verb
from runner.steps.targets import surroundings

WAIT_S = 60.0


class Response(TypedDict):
    value: Annotated[object, "The reply, after `parse` and `select`."]
    status_code: Annotated[int | None, "The reply's status."]
    headers: Annotated[Mapping[str, str], "The reply's headers."]


class Scraped(TypedDict, total=False):
    value: Annotated[object, "What was read. Under `of`, by instance."]
    samples: Annotated[Rows, "With `every`, in place of `value`: rows of `t_s`, `value` and `error`."]


class Awaited(TypedDict):
    met: Annotated[bool, "Whether the condition held in time."]
    value: Annotated[object, "The last reading."]
    instance: Annotated[object, "Under `of`, the first instance for which it held."]
    error: Annotated[object, "Why it was not met."]


class _Probing(Verb[R]):
    bare_keys = ("select", "until")

    def __init__(self, step: Step) -> None:
        super().__init__(step)
        self.probe = Probe(self.arguments, self.folder)

    def parts(self) -> Sequence[Extension[Any]]:
        source = source_for(self.arguments, self.folder)
        return [source] if source else []

    def describe(self) -> str:
        return self.probe.describe()

    @asynccontextmanager
    async def readers(self, ctx: Context[object], *, once: bool = False) -> AsyncIterator[list[Reader]]:
        around, bounded = surroundings(ctx), not (once and self.step.modifiers.timeout)
        async with AsyncExitStack() as stack:
            yield [
                await stack.enter_async_context(Reader(self.probe, around, subject, bounded=bounded))
                for subject in self.probe.subjects(around)
            ]


async def _first(tasks: Sequence["asyncio.Future[Any]"], timeout: float | None = None) -> None:
    """Wait for one to finish, and end the rest."""
    try:
        await asyncio.wait(tasks, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


class SendRequest(_Probing[Response]):
    schema = """
        doc: >
          One `http` or `grpc` call. An HTTP error status ends the cell, unless `ok` lists it or a step reads
          `ID.status_code`.
        is: probe
        literal: true
    """

    def check(self, names: Names) -> Shape:
        for key in self.arguments:
            if key == "of" or (key in self.probe.sources and key not in ("http", "grpc")):
                names.problem(key, f"a `request` is one `http` or `grpc` call: for `{key}`, use `scrape`")
        return self.result_shape().plus(value=self.probe.check(names))

    async def run(self, ctx: Context[Response]) -> None:
        async with self.readers(ctx, once=True) as (reader,):
            ctx.proceed()
            reading = await reader.read(refusals=True)
        ctx.result.update(
            {"value": reading.value, "status_code": reading.status_code, "headers": reading.headers or {}}
        )
        if reading.refusal and not ctx.is_read("status_code"):
            raise Failure(f"{reading.refusal}; if that is expected, list it in `ok`")
        if reading.refusal:
            ctx.warn(f"request '{self.step.id}' got status {reading.status_code}; if that is expected, list it in `ok`")

    def find_secrets(self, result: Response, secrets: Secrets, *, secret_step: bool) -> None:
        """Cookies and tokens, and any long header of a secret step."""
        if "headers" not in result:
            return
        headers = MarkedDict(result["headers"])
        for name, text in result["headers"].items():
            if is_credential_key(name):
                headers.put(name, text, Mark.SECRET)
                secrets.add(parts_of_header(text))
            elif secret_step and len(text) > 32:
                secrets.add([text])
        result["headers"] = headers


class Scrape(_Probing[Scraped]):
    schema = """
        doc: Read a probe once, or with `every` as a series.
        is: scrape
        literal: true
    """

    def check(self, names: Names) -> Shape:
        shape = self.probe.check(names)
        shape = mapping_of(shape) if "of" in self.arguments else shape
        if "every" not in self.arguments:
            return record(value=shape)
        if names.known(self.step.modifiers.background) is False:
            names.problem(key_of(self.arguments, "every"), "a series runs until it is stopped: add `background: true`")
        return record(samples=list_of(record(t_s=NUMBER, value=shape, error=ANY)))

    async def run(self, ctx: Context[Scraped]) -> None:
        async with self.readers(ctx, once="every" not in self.arguments) as readers:
            if "every" in self.arguments:
                return await self._series(ctx, readers)
            ctx.proceed()
            value, errors = await self._read(readers)
            if errors:
                raise errors[0]
            ctx.result["value"] = value
        return None

    def find_secrets(self, result: Scraped, secrets: Secrets, *, secret_step: bool) -> None:
        if secret_step:
            secrets.learn(list(result.get("samples") or ()))

    async def _read(self, readers: list[Reader]) -> tuple[Any, list[Exception]]:
        """The value, which under `of` has the instances that answered, and why the others did not."""
        readers = [reader for reader in readers if reader.subject is None or reader.subject.running]
        if not readers:
            return None, [Unreadable("no instance is running")]
        values, errors = {}, list[Exception]()
        outcomes = await asyncio.gather(*(reader.read() for reader in readers), return_exceptions=True)
        for reader, outcome in zip(readers, outcomes, strict=True):
            name = reader.subject.name if reader.subject else ""
            if isinstance(outcome, Unreadable | ParseError | NoData) and not isinstance(outcome, NeverRan):
                errors.append(type(outcome)(f"{name}: {outcome}") if name else outcome)
            elif isinstance(outcome, BaseException):
                raise outcome
            else:
                values[name] = outcome.value
        return values.get("", values or None), errors

    async def _series(self, ctx: Context[Scraped], readers: list[Reader]) -> None:
        if not ctx.background:
            raise Failure("a series runs until it is stopped: add `background: true`")
        every = duration(self.arguments, "every", EVERY, ctx.scope)
        ctx.result["samples"] = samples = ctx.rows(".samples.jsonl")
        tally: Counter[str] = Counter()
        first_error = None

        async def sample() -> None:
            nonlocal first_error
            start = ctx.now()
            while True:
                t_s = ctx.now()
                value, errors = await self._read(readers)
                error = "; ".join(map(str, errors)) or None
                samples.append({"t_s": round(t_s, 6), "value": value, "error": error})
                tally.update(failed=bool(error), empty=bool(error) and value is None)
                first_error = first_error or error
                ctx.proceed(endless=True)  # only now, so that the first sample is from before the next step
                await asyncio.sleep(start + (math.floor((ctx.now() - start) / every) + 1) * every - ctx.now())

        sampling = asyncio.ensure_future(sample())
        await _first([sampling, asyncio.ensure_future(ctx.stopping.wait())])
        if not sampling.cancelled():
            sampling.result()
        if tally["empty"] == len(samples) > 0:  # a check on it would pass on nothing
            ctx.fail(f"every sample failed, the first with: {first_error}")
        elif count := tally["failed"]:
            name = self.step.id or self.describe()
            ctx.warn(f"{count:,} of the {len(samples):,} samples of '{name}' failed, the first with: {first_error}")


class Wait(_Probing[Awaited]):
    schema = """
        doc: >
          Read a probe until a condition holds, for at most the step's `timeout` (60s). What cannot be read yet means
          "not yet".
        is: wait
        literal: true
    """

    def check(self, names: Names) -> Shape:
        value = self.probe.check(names, optional=True)
        return self.result_shape().plus(value=value)

    def describe(self) -> str:
        return (
            f"until {bare(self.arguments['until']).source}"
            if "until" in self.arguments
            else f"for {super().describe()}"
        )

    def default_timeout(self) -> float | None:
        return None if "within" in self.arguments else WAIT_S

    async def run(self, ctx: Context[Awaited]) -> None:
        every = duration(self.arguments, "every", EVERY, ctx.scope)
        within = duration(self.arguments, "within", EVERY, ctx.scope) if "within" in self.arguments else None
        result = ctx.result
        result.update({"met": False, "value": None, "instance": None, "error": None})

        async def poll(reader: Reader) -> None:
            subject = reader.subject
            while (subject and not subject.running) or not await reader.met():
                if subject and not subject.running:
                    reader.obstacle = "it is not running"
                await asyncio.sleep(every)
            if not result["met"]:
                result.update({"met": True, "value": reader.value, "instance": subject and subject.view})

        async with self.readers(ctx) as readers:
            if not readers:
                raise Failure("`of` names no instance")
            ctx.proceed()
            # Each instance has its own turn, so that one which hangs does not hide another.
            deadline = current_deadline().within(within)
            with deadline.in_use():
                tasks = [asyncio.ensure_future(poll(reader)) for reader in readers]
            try:
                await _first([*tasks, asyncio.ensure_future(ctx.stopping.wait())], within)
            except asyncio.CancelledError:
                self._give_up(ctx, readers, always_warn=True)
                raise
        for task in tasks:
            with suppress(asyncio.CancelledError, OutOfTime):
                task.result()
        check_time()  # it may be the step's own time that ran out
        if not result["met"]:
            self._give_up(ctx, readers, always_warn=False)

    def _give_up(self, ctx: Context[Awaited], readers: list[Reader], *, always_warn: bool) -> None:
        why = "; ".join(f"{each.subject.name}: {each.obstacle}" if each.subject else each.obstacle for each in readers)
        ctx.result.update({"value": readers[0].value if len(readers) == 1 else None, "error": why})
        unnoticed = always_warn or not ctx.is_read("met") or not any(reader.was_read for reader in readers)
        if unnoticed and not self.step.modifiers.secret:
            ctx.warn(f"the wait {repr(self.step.id) if self.step.id else self.describe()} was not met: {why}")
