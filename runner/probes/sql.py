"""The `sql` source: the rows of a PostgreSQL query."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from runner.clients.sql import keys
from runner.clients.sql.keys import Server, Statement
from runner.probes.source import Reading, Source, Surroundings, Unreadable
from runner.spec.names import Names

if TYPE_CHECKING:
    from runner.clients.sql.session import SqlSession

PATIENCE_S = 2.0  # for a server that does not answer, when there is another to try


class SqlSource(Source[list[dict[str, Any]]]):
    """Each reading connects anew, since which server is the primary may have changed."""

    schema = """
        doc: Run a PostgreSQL statement, on the first server that will do. `value` is a list of rows, each a mapping.
        is: sql
    """

    def check(self, names: Names) -> None:
        keys.check(self.node, names)

    def describe(self) -> str:
        return keys.describe(self.node)

    async def read(self, around: Surroundings) -> Reading[list[dict[str, Any]]]:
        keys.require_extra()
        from runner.clients.sql.session import ERRORS, explain

        value = self.evaluated(around)
        statements = [Statement(str(each["query"]), each.get("args", ())) for each in keys.statements_in(value)]
        server, session = await _first(keys.servers_of(value, around.env), primary=value.get("primary", False))
        try:
            answer = await session.run(statements, as_transaction="transaction" in value)
        except ERRORS as error:
            raise Unreadable(f"{server.name}: {explain(error)}") from None
        finally:
            await session.close()
        return Reading(answer.rows())


async def _first(servers: Sequence[Server], *, primary: bool) -> tuple[Server, "SqlSession"]:
    from runner.clients.sql.session import CONNECT_TIMEOUT_S, ERRORS, SqlSession, explain

    reasons = []
    for server in servers:
        timeout_s = CONNECT_TIMEOUT_S if server is servers[-1] else PATIENCE_S
        try:
            return server, await SqlSession.open(server, primary=primary, timeout_s=timeout_s)
        except ERRORS as error:
            reasons.append(f"{server.name}: {explain(error)}")
    raise Unreadable(f"cannot connect to {'; '.join(reasons)}")
