"""One connection to PostgreSQL, on which each statement is sent once.

Statements are prepared here and not in asyncpg's cache, which runs one again when the schema has changed under it.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import asyncpg
from asyncpg.prepared_stmt import PreparedStatement

from runner.clients.sql import values
from runner.clients.sql.keys import Server, Statement
from runner.expr import ExprError
from runner.expr.values import brief
from runner.results.failures import Failure

CONNECT_TIMEOUT_S = 10.0
CLOSE_TIMEOUT_S = 1.0

ERRORS = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)
"""What a server or the way to it can cause. A scenario's own mistakes are ExprErrors and Failures."""

_STALE = (asyncpg.InvalidCachedStatementError, asyncpg.OutdatedSchemaCacheError)


class ReadOnly(ConnectionError):
    """The server is not the primary that was asked for."""


@dataclass(frozen=True)
class Answer:
    """`count` is of the rows that all the statements gave or changed."""

    records: Sequence[asyncpg.Record]
    count: int

    def rows(self) -> list[dict[str, object]]:
        names = list(self.records[0].keys()) if self.records else []
        if len(set(names)) < len(names):
            raise Failure(f"two of the query's columns have one name ({', '.join(names)}): name them with AS")
        return [dict(zip(names, map(values.plain, record), strict=True)) for record in self.records]


class _Prepared:
    def __init__(self, statement: "PreparedStatement[Any]") -> None:
        self.statement = statement
        self.has_columns = bool(statement.get_attributes())
        self._parameters = [(each.name, values.converter(each.name)) for each in statement.get_parameters()]

    def bind(self, args: Sequence[object]) -> list[object]:
        if len(args) != len(self._parameters):
            raise ExprError(f"the query takes {len(self._parameters)} `args`, and has {len(args)}")
        bound = []
        for number, (arg, (type_name, convert)) in enumerate(zip(args, self._parameters, strict=True), 1):
            try:
                bound.append(convert(arg))
            except (ValueError, TypeError, ArithmeticError):
                raise ExprError(f"${number} is of the type {type_name}, which {brief(arg)} is not") from None
        return bound


class SqlSession:
    def __init__(self, connection: "asyncpg.Connection[Any]") -> None:
        self._connection = connection
        self._prepared: dict[str, _Prepared] = {}

    @classmethod
    async def open(cls, server: Server, *, primary: bool, timeout_s: float = CONNECT_TIMEOUT_S) -> Self:
        """Raises one of ERRORS, or a Failure for an option of the URL."""
        async with asyncio.timeout(timeout_s):
            try:
                connection = await asyncpg.connect(server.url, password=server.password, timeout=timeout_s)
            except OSError:  # a certificate's error is a ValueError too
                raise
            except ValueError as error:
                raise Failure(f"the URL of {server.name} has a bad option: {error}") from None
            try:
                if primary and await connection.fetchval("SHOW transaction_read_only") == "on":
                    raise ReadOnly("it is read-only")
                for name, (encoder, decoder) in values.CODECS.items():
                    await connection.set_type_codec(
                        name, schema="pg_catalog", encoder=encoder, decoder=decoder, format="binary"
                    )
            except BaseException:
                connection.terminate()
                raise
        return cls(connection)

    @property
    def is_usable(self) -> bool:
        return not self._connection.is_closed() and not self._connection.is_in_transaction()

    async def run(self, statements: Sequence[Statement], *, as_transaction: bool) -> Answer:
        """After a cancellation, or an error that leaves it not `is_usable`, close it."""
        if as_transaction:
            return await self._transaction(statements)
        answer = await self._execute(statements[0])
        if self._connection.is_in_transaction():  # later writes would be acknowledged, and never committed
            raise Failure("the query left a transaction open: list its statements under `transaction`")
        return answer

    async def close(self) -> None:
        """The server is first asked to cancel a statement that was given up, or it would keep its place there."""
        try:
            with suppress(*ERRORS):
                async with asyncio.timeout(CLOSE_TIMEOUT_S):
                    await self._connection.close()
        finally:
            self._connection.terminate()

    async def _transaction(self, statements: Sequence[Statement]) -> Answer:
        records: Sequence[asyncpg.Record] = ()
        count = 0
        await self._connection.execute("BEGIN")
        try:
            for statement in statements:
                answer = await self._execute(statement)
                if not self._connection.is_in_transaction():
                    raise Failure("a `transaction` is committed for you: take out its COMMIT or ROLLBACK")
                count += answer.count
                if self._prepared[statement.query].has_columns:
                    records = answer.records
        except Exception:
            with suppress(*ERRORS):
                await self._connection.execute("ROLLBACK")
            raise
        await self._connection.execute("COMMIT")
        return Answer(records, count)

    async def _execute(self, statement: Statement) -> Answer:
        query = statement.query
        if query not in self._prepared:
            self._prepared[query] = _Prepared(await self._connection.prepare(query))
        prepared = self._prepared[query]
        try:
            records = await prepared.statement.fetch(*prepared.bind(statement.args))
        except _STALE:
            del self._prepared[query]
            raise
        except asyncpg.DataError as error:
            if error.severity is None:  # asyncpg's own, for an argument that it cannot encode
                raise ExprError(str(error)) from None
            raise
        status = prepared.statement.get_statusmsg()
        if not status:
            raise Failure("the query has no statement")
        changed = status.rpartition(" ")[2]
        return Answer(records, int(changed) if changed.isdecimal() else len(records))


def sqlstate(error: BaseException) -> str | None:
    """The code of an error that the server sent."""
    return error.sqlstate if isinstance(error, asyncpg.PostgresError) and error.severity else None


def explain(error: BaseException) -> str:
    if code := sqlstate(error):
        return f"{error.args[0]} (SQLSTATE {code})"
    return (isinstance(error, OSError) and error.strerror) or str(error) or "no answer"
