"""`sleep`."""

import asyncio
from contextlib import suppress

from runner.expr import seconds
from runner.steps.base import Context, NoKeys, Progress, Verb


class Sleep(Verb[NoKeys]):
    schema = """
        doc: Do nothing for this long. Prefer `wait` for a condition.
        is: duration
    """

    async def run(self, ctx: Context[NoKeys]) -> None:
        total = seconds(self.evaluated(ctx))
        ctx.proceed()
        start = ctx.now()
        while (left := start + total - ctx.now()) > 0 and not ctx.stopping.is_set():
            ctx.progress(Progress("sleep", total - left, total))
            with suppress(TimeoutError):
                await asyncio.wait_for(ctx.stopping.wait(), min(left, 1))
