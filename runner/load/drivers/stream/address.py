"""The `addr` of a stream load: which backend, where, and with what options."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

from runner.expr import ExprError, to_text
from runner.expr.errors import suggest
from runner.spec.nodes import listed

DEFAULT_PORTS = {"grpc": 7780, "redis": 6379, "nats": 4222}
OPTIONS = {"grpc": (), "redis": ("maxlen",), "nats": ("replicas", "storage", "max_bytes")}
_FORMS = "write host:port, grpc://host:port, redis://host:port, nats://host:port or path.py:Class"


@dataclass(frozen=True)
class StoreAddress:
    """`seeds` are `[user:password@]host:port[/db]`, or for the kind `python` the one `path.py:Class`."""

    kind: str
    seeds: tuple[str, ...] = field(repr=False)
    options: Mapping[str, str] = field(repr=False)

    @classmethod
    def parse(cls, value: object) -> "StoreAddress":
        """From text with commas, or a list. Raises ExprError, which never shows a password."""
        text = ",".join(to_text(item).strip() for item in listed(value))
        try:
            return cls._parse(text)
        except ExprError:
            if "@" not in text:
                raise
        # A password with a separator in it falls into pieces, which a message would quote as hosts or options.
        cls._parse(without_credentials(text))
        raise ExprError(
            "`addr` is not valid before its last @: a gRPC address has no password, Redis has one server, "
            "and in a password , / ? # [ ] and % are percent-encoded, as %2C is for a comma"
        )

    @classmethod
    def _parse(cls, text: str) -> "StoreAddress":
        if own := re.fullmatch(r"([^?]+\.py:[^\W\d]\w*)(?:\?(.*))?", text):
            return cls("python", (own[1],), dict(parse_qsl(own[2] or "", keep_blank_values=True)))
        if text.endswith(".py"):
            raise ExprError(f"`addr` needs the backend's class too: {text}:ClassName")
        kind, seeds = "", []
        options: dict[str, str] = {}
        for part in filter(None, map(str.strip, text.split(","))):
            scheme, rest = kind or "grpc", part
            if "://" in part:
                scheme, rest = part.split("://", 1)
            if scheme not in DEFAULT_PORTS:
                hint = "for TLS keep the plain scheme and add `tls`" if scheme in ("grpcs", "rediss", "tls") else _FORMS
                raise ExprError(f"`addr` has the unknown scheme {scheme}://: {hint}")
            if kind not in ("", scheme):
                raise ExprError(f"`addr` mixes {kind} and {scheme}: a load has one store")
            kind = scheme
            seed, _, query = rest.partition("?")
            seeds.append(_seed(kind, seed))
            options |= dict(parse_qsl(query, keep_blank_values=True))
        if not seeds:
            raise ExprError(f"`addr` is empty: {_FORMS}")
        if kind == "redis" and len(seeds) > 1:
            raise ExprError("`addr` has several Redis servers: give one, since Redis Cluster is not supported")
        for name, given in options.items():
            _check_option(kind, name, given)
        return cls(kind, tuple(seeds), options)

    def __str__(self) -> str:
        """Without passwords and options."""
        if self.kind == "python":
            return self.seeds[0]
        hosts = ",".join(seed.rpartition("@")[2] for seed in self.seeds)
        return hosts if self.kind == "grpc" else f"{self.kind}://{hosts}"


def without_credentials(text: str) -> str:
    """Drop all between the scheme and the last @. It is for an address that cannot be parsed."""
    return re.sub(r"^(\w+://)?.*@", r"\1", text, flags=re.DOTALL)


def _seed(kind: str, text: str) -> str:
    try:
        url = urlsplit(f"//{text}")
        port, path = url.port, url.path.rstrip("/")
        has_host = url.hostname and " " not in url.hostname and port != 0
        misplaced_login = "@" in (text if kind == "grpc" else url.fragment)
        is_database = kind == "redis" and path[1:].isdecimal()
        if has_host and not misplaced_login and (not path or is_database):
            return f"{url.netloc}{path}" if port else f"{url.netloc.rstrip(':')}:{DEFAULT_PORTS[kind]}{path}"
    except ValueError:
        pass
    raise ExprError(f"'{text.rpartition('@')[2]}' in `addr` is not an address: {_FORMS}")


def _check_option(kind: str, name: str, value: str) -> None:
    if name not in OPTIONS[kind]:
        raise ExprError(f"a {kind} address has no option '{name}'{suggest(name, OPTIONS[kind])}")
    if name == "storage":
        if value not in ("file", "memory"):
            raise ExprError(f"the option `storage` must be file or memory, not '{value}'")
    elif not value.isdecimal() or int(value) == 0:
        raise ExprError(f"the option `{name}` must be a whole number above 0, not '{value}'")
