"""The generator's half of the `http` driver with `version: 2`."""

import asyncio
import math
from contextlib import suppress
from typing import cast

from runner.load.drivers.base import Generator
from runner.load.drivers.http.browser import BrowserDriver
from runner.load.drivers.http.driver import FILL_S, HttpDriver, OriginPool
from runner.load.drivers.http.h2_connection import Exchange
from runner.load.drivers.http.h2_pool import Http2Pool
from runner.load.drivers.http.plan import HttpSettings
from runner.load.drivers.http.request import Origin
from runner.load.op import Op


class Http2Driver(HttpDriver):
    """`Op.state` is the worker's Exchange."""

    def __init__(self, settings: HttpSettings, generator: Generator) -> None:
        super().__init__(settings, generator)
        self._links = [
            (pool.link.send, constant and (pool.frame(constant[0]), constant[1]), make, pool.frame)
            for pool, (_, constant, make) in zip(cast(list[Http2Pool], self._pools), self._routes, strict=True)
        ]

    def send(self, op: Op) -> None:
        if self._pick:
            op.target = self._pick()
        send, constant, make, frame = self._links[op.target]
        exchange = op.state
        if exchange is None:
            exchange = op.state = Exchange(op, op, self.settings.ok, self.quote)
            exchange.targets = self._targets
        if constant:
            (exchange.block, exchange.body, exchange.is_head), exchange.size = constant
        else:
            request, exchange.size = make(op)
            exchange.block, exchange.body, exchange.is_head = frame(request)
        send(exchange)

    def abort(self, op: Op) -> None:
        op.state.drop()

    def _pool(self, origin: Origin) -> OriginPool:
        return Http2Pool(origin, self.settings, self.generator)

    def _pools_of_targets(self) -> list[OriginPool]:
        """A URL that is listed twice has two connections."""
        return [self._pool(origin) for origin in self.settings.origins]

    async def _fill(self, pools: list[OriginPool]) -> None:
        if self.settings.keep_alive:
            each = math.ceil(self._expected_at_once() / len(pools))
            links = [cast(Http2Pool, pool).link for pool in pools]
            with suppress(TimeoutError):  # as to other errors, an operation will meet them again, and count them
                async with asyncio.timeout(FILL_S):
                    await asyncio.gather(*(link.make_room(each) for link in links), return_exceptions=True)


class Http2BrowserDriver(BrowserDriver, Http2Driver):
    """For requests whose replies matter. Only in a flow does each user have connections of its own."""

    async def _fill(self, pools: list[OriginPool]) -> None:
        await (BrowserDriver if self.settings.in_flow else Http2Driver)._fill(self, pools)
