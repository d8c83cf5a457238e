"""The generator's half of the `sql` driver."""

import asyncio
from typing import ClassVar

from runner.clients.sql.keys import Statement
from runner.clients.sql.session import ERRORS, ReadOnly, explain, sqlstate
from runner.expr import ExprError
from runner.expr.values import brief, is_list
from runner.load.drivers.base import Generator
from runner.load.drivers.simple import CoroutineDriver, Moved, OpFailed
from runner.load.drivers.sql.plan import SqlSettings
from runner.load.drivers.sql.pool import Lease, ServerPool
from runner.load.op import Op, kind_of
from runner.load.template import value_maker

_READ_ONLY_TRANSACTION = "25006"


class SqlDriver(CoroutineDriver):
    settings: SqlSettings
    _pools: ClassVar[dict[object, ServerPool]] = {}

    def __init__(self, settings: SqlSettings, generator: Generator) -> None:
        super().__init__(settings, generator)
        self._statements = [(query, value_maker(args)) for query, args in settings.statements]
        self._key = id(generator), settings.servers, settings.primary
        self._pool = self._pools.setdefault(
            self._key, ServerPool(settings.servers, generator, primary=settings.primary)
        )

    async def open(self) -> None:
        await self._pool.open()

    async def perform(self, op: Op) -> Moved:
        """Every await here ends in CancelledError once `op` has been given up, so it is still this operation's."""
        settings, pool = self.settings, self._pool
        op.never_sent = True
        statements = [Statement(query, _listed(args(op))) for query, args in self._statements]
        try:
            lease = await pool.take(op)
        except ERRORS as error:
            raise OpFailed(_kind(error), explain(error), unreachable=True) from None
        op.never_sent = False
        try:
            answer = await lease.session.run(statements, as_transaction=settings.as_transaction)
        except asyncio.CancelledError:
            pool.discard(lease)
            raise
        except Exception as error:
            self._release(lease, op, is_read_only=sqlstate(error) == _READ_ONLY_TRANSACTION)
            if isinstance(error, ERRORS):
                raise OpFailed(_kind(error), explain(error)) from None
            raise
        self._release(lease, op)
        if settings.reads_value:
            op.reply = {"value": answer.rows()}
        return 0, answer.count

    async def close(self) -> None:
        if self._pools.pop(self._key, None):
            await self._pool.close()

    def _release(self, lease: Lease, op: Op, *, is_read_only: bool = False) -> None:
        if is_read_only and self.settings.primary:
            self._pool.discard(lease)
            self._pool.forget(lease.target)
        elif not lease.session.is_usable:
            self._pool.discard(lease)
        elif self.settings.in_flow:
            self._pool.kept[op] = lease
        else:
            self._pool.give_back(lease)


def _listed(args: object) -> list[object]:
    if not is_list(args):
        raise ExprError(f"`args` must be a list, not {brief(args)}")
    return list(args)


def _kind(error: BaseException) -> str:
    if code := sqlstate(error):
        return f"sql_{code}"
    if isinstance(error, ReadOnly):
        return "read_only"
    is_lost = getattr(error, "sqlstate", "") == "08003"  # as asyncpg says that a connection closed under it
    return "connection_reset" if is_lost else kind_of(error)
