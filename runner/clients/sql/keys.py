"""The keys of an `sql`: its servers and its statements."""

import importlib.util
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import parse_qs, urlsplit

from runner.expr import ExprError, to_text
from runner.results.failures import SetupFailure
from runner.spec.names import UNKNOWN, Names
from runner.spec.nodes import key_of, listed

_FORM = "postgresql://user:password@host:port/database"


@dataclass(frozen=True)
class Server:
    """`name` is for messages and `by_target`, and has no credentials. `password` is for a URL that has none."""

    url: str
    name: str
    password: str | None = None

    @classmethod
    def at(cls, url: str, env: Mapping[str, str]) -> Self:
        """No message quotes the URL: in one that is malformed, the masker cannot tell where the password is."""
        if not url.startswith(("postgres://", "postgresql://")):
            raise ExprError(f"an sql `url` is for PostgreSQL: write it as {_FORM}")
        try:
            parts = urlsplit(url)
            is_sound = url.count("@") == parts.netloc.count("@") <= 1 and parts.port != 0
        except ValueError:
            is_sound = False
        if not is_sound:
            raise ExprError(
                f"an sql `url` is not of the form {_FORM}. Percent-encode any / ? # @ [ ] in a password, "
                "and give several servers as a list"
            )
        options = {name: values[-1] for name, values in parse_qs(parts.query).items()}
        if parts.hostname:
            place = parts.netloc.rpartition("@")[2]
        elif "host" in options:
            place = ":".join(options[key] for key in ("host", "port") if key in options)
        else:
            raise ExprError("an sql `url` needs a host, or for a Unix socket `?host=FOLDER`")
        has_password = parts.password or "password" in options
        return cls(url, place + parts.path, None if has_password else env.get("PGPASSWORD"))


@dataclass(frozen=True)
class Statement:
    query: str
    args: Sequence[object] = ()


def servers_of(keys: Mapping[str, Any], env: Mapping[str, str]) -> tuple[Server, ...]:
    return tuple(Server.at(str(url), env) for url in dict.fromkeys(listed(keys["url"])))


def statements_in(keys: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Each with `query`, and perhaps `args`."""
    if "transaction" not in keys:
        return [keys]
    if "args" in keys:
        raise ExprError("in a `transaction`, `args` stand beside each `query`").at(key_of(dict(keys), "args"))
    return list(keys["transaction"]) if isinstance(keys["transaction"], list) else []


def check(node: object, names: Names) -> None:
    if not isinstance(node, Mapping):
        return
    with names.reporting(node):
        statements_in(node)
    for written in listed(node["url"]) if names.certain else ():
        if (known := names.known(written)) is not UNKNOWN:
            with names.reporting(written):
                servers_of({"url": known}, {})


def describe(node: object) -> str:
    if not isinstance(node, Mapping):
        return to_text(node)
    return " ".join(to_text(node.get("query", "transaction")).split())


def require_extra() -> None:
    if importlib.util.find_spec("asyncpg") is None:
        raise SetupFailure("`sql` needs runner's `postgres` extra: in its checkout, pip install '.[postgres]'")
