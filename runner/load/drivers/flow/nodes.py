"""Reading the YAML of a flow, which the schema has passed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from runner.expr import ExprError, Expression, bare, expressions_in
from runner.load.drivers.base import Planner
from runner.load.drivers.flow.script import REPLY_NAMES
from runner.load.drivers.table import DRIVERS
from runner.load.names import MAX_NAMES, too_many_names
from runner.masking.credentials import is_credential_key
from runner.masking.secret_names import is_secret_name
from runner.spec.nodes import folder_of, listed

Node = Mapping[str, Any]

MESSAGE_RULES = ("until", "sent_at")  # expressions beside a driver, which only a reply in parts can have

_OF_A_SESSION = re.compile(r"^(auth|jwt|sid|session(_?id)?)$|[cx]srf", re.IGNORECASE)


def driver_of(node: Node) -> str | None:
    """The key of the driver in a load, an entry of a `mix` or a step."""
    return next((str(key) for key in node if key in DRIVERS), None)


def planner_of(node: Node, load: Node, folder: Path) -> Planner[Any]:
    driver = driver_of(node)
    assert driver
    return DRIVERS[driver](node[driver], load, folder_of(node, folder))


def all_steps(steps: Sequence[Node]) -> Iterator[Node]:
    """With those inside loops."""
    for step in steps:
        yield step
        if "for_each" in step:
            yield from all_steps(step["for_each"]["steps"])


def steps_of(flow: Node) -> list[Node]:
    return list(all_steps([*flow.get("open", ()), *flow["steps"]]))


def expectations(node: Node) -> list[Node]:
    """What stands under `expect`, each in the long form."""
    return [each if isinstance(each, Mapping) else {"that": each} for each in listed(node.get("expect"))]


def reply_expressions(request: Node) -> list[Expression]:
    """Those beside a driver that read its reply."""
    of_history = [source for key, source in request.get("history", {}).items() if key in ("read", "applied")]
    of_messages = [request[key] for key in MESSAGE_RULES if key in request]
    return [bare(source) for source in (*(each["that"] for each in expectations(request)), *of_history, *of_messages)]


def key_for_parts(request: Node) -> str | None:
    """The first key beside a driver that needs a reply in parts."""
    return next((key for key in ("watch", *MESSAGE_RULES) if request.get(key)), None)


def not_in_parts(key: str) -> str:
    return f"`{key}` is for a reply in parts, such as `http` with `events: true`, and this reply comes whole"


def value_expressions(source: object) -> list[Expression]:
    """Of a `let`'s value, which is an expression or a document that holds some."""
    return list(expressions_in(source)) if isinstance(source, Mapping | list) else [bare(source)]


def step_expressions(step: Node) -> Iterator[Expression]:
    """All that a step evaluates, less the steps inside it."""
    for key, node in step.items():
        if key in ("if", *MESSAGE_RULES):
            yield bare(node)
        elif key == "expect":
            yield from (bare(each["that"]) for each in expectations(step))
        elif key == "history":
            yield from (bare(source) for sources in node.values() for source in listed(sources))
        elif key == "let":
            yield from (expression for source in node.values() for expression in value_expressions(source))
        else:
            yield from expressions_in(node["in"] if key == "for_each" else node)


def reply_reads(request: Node, flow_steps: Sequence[Node]) -> frozenset[str]:
    """The parts of a request's reply that its `expect` or `history`, or any step of its flow, reads."""
    reads = {name for expression in reply_expressions(request) for name in expression.names}
    for step in flow_steps if "id" in request else ():
        for path in (path for each in step_expressions(step) for path in each.paths if path[0] == request["id"]):
            reads.update(map(str, path[1:2] or REPLY_NAMES))
    return frozenset(reads.intersection(REPLY_NAMES))


def credential_sources(flow_steps: Sequence[Node]) -> frozenset[str]:
    """The ids and `let`s whose values reach a place for a credential, directly or through other `let`s."""
    names = {name for step in flow_steps if driver_of(step) for each in _in_credentials(step) for name in each.names}
    lets = [(name, source) for step in flow_steps for name, source in step.get("let", {}).items()]
    for _ in lets:  # no chain of them is longer
        names |= {read for name, source in lets if name in names for e in value_expressions(source) for read in e.names}
    return frozenset(names)


def is_secret_key(key: object) -> bool:
    return is_credential_key(key) or (isinstance(key, str) and bool(_OF_A_SESSION.search(key) or is_secret_name(key)))


def _in_credentials(node: object) -> Iterator[Expression]:
    if isinstance(node, Mapping):
        for key, item in node.items():
            if key not in ("expect", "history", "if", *MESSAGE_RULES):
                yield from expressions_in(item) if is_secret_key(key) else _in_credentials(item)
    elif isinstance(node, list):
        for item in node:
            yield from _in_credentials(item)


def require_unique(names: Sequence[str], name: str) -> None:
    if name in names:
        raise ExprError(f"the name '{name}' stands twice in this load: `by_name` needs each to differ").at(name)
    if len(names) == MAX_NAMES:
        raise ExprError(too_many_names(name)).at(name)
