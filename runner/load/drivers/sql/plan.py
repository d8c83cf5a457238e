"""The runner's half of the `sql` driver."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from runner.clients.sql import keys
from runner.clients.sql.keys import Server
from runner.expr import ExprError
from runner.load.drivers.base import Planner, PlannerContext
from runner.load.plan import Work
from runner.load.template import reads_any, varies
from runner.spec.names import Names

_READ_ONCE = "a transaction's statements are read once, and only their `args` can vary: write `$1` in the `query`"


@dataclass(frozen=True)
class SqlSettings:
    """A statement is its query and its `args`, a bound document."""

    servers: tuple[Server, ...]
    primary: bool
    statements: tuple[tuple[str, object], ...]
    as_transaction: bool
    reads_value: bool
    in_flow: bool


class SqlPlanner(Planner[object]):
    schema = """
        doc: >
          A PostgreSQL statement or transaction, sent once. `args` may read `op`. `records` counts the rows that were
          returned or changed, and a server's error is of the kind `sql_` and its SQLSTATE.
        is: sql
    """
    driver = "runner.load.drivers.sql.driver:SqlDriver"
    preload = ("runner.clients.sql.session",)
    places = ("load", "mix_entry", "flow_step")
    reply_keys = ("value",)

    def check(self, names: Names) -> None:
        keys.check(self.node, names)
        transaction = self.node.get("transaction") if isinstance(self.node, Mapping) else None
        if reads_any(_queries(transaction), {"op"}):
            names.problem(transaction, _READ_ONCE)

    def describe(self) -> str:
        return keys.describe(self.node)

    def per_operation(self) -> Sequence[str]:
        return ("args", "transaction")

    async def prepare(self, value: Any, ctx: PlannerContext) -> Work:
        keys.require_extra()
        if varies(_queries(value.get("transaction"))):
            raise ExprError(_READ_ONCE).at(self.node)
        settings = SqlSettings(
            servers=keys.servers_of(value, ctx.env),
            primary=value.get("primary", False),
            statements=tuple((each["query"], each.get("args", [])) for each in keys.statements_in(value)),
            as_transaction="transaction" in value,
            reads_value="value" in self.use.reads,
            in_flow=self.use.in_flow,
        )
        return Work(settings, tuple(server.name for server in settings.servers))


def _queries(transaction: object) -> object:
    """All of it but its `args`. Any part may still be an expression."""
    if not isinstance(transaction, list):
        return transaction
    return [each["query"] if isinstance(each, Mapping) else each for each in transaction]
