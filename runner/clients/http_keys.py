"""The keys of every `http`: which of them go together, and what the plain ones mean. Probes and loads share this."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from runner.clients import redirects
from runner.expr import ExprError, has_expression, to_text
from runner.expr.values import is_list
from runner.spec.names import UNKNOWN, Names
from runner.spec.nodes import folder_of, key_of, listed, texts_under

Keys = Mapping[str, Any]

BODY_KEYS = ("body", "json", "form", "multipart", "body_file")
MAX_FILE_BYTES = 64 << 20
CONNECTION_HEADERS = frozenset({"connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade"})

_HAS_A_USER = re.compile(r"[^/?#]*//[^/?#]*@")


def long_form(value: object) -> Keys:
    return value if isinstance(value, Mapping) else {"url": value}


def default_method(keys: Keys) -> str:
    return "POST" if any(key in keys for key in BODY_KEYS) else "GET"


def is_http2(keys: Keys) -> bool:
    return keys.get("version") in (2, "2")


def not_in_http2(name: str, value: object) -> str | None:
    """Why HTTP/2 cannot carry a request's header, whose name is in lower case."""
    if name in CONNECTION_HEADERS:
        hint = "; for a new connection each time, set `keep_alive: false`" if name == "connection" else ""
        return f"HTTP/2 has no header {name.title()}: leave it out{hint}"
    if name == "te" and not has_expression(value) and to_text(value).strip().lower() != "trailers":
        return "in HTTP/2 the header TE can only be `trailers`"
    return None


def statuses(ok: object) -> frozenset[int]:
    """Those that an evaluated `ok` lists, by number or by class."""
    found: set[int] = set()
    for each in ok if is_list(ok) else [ok]:
        if isinstance(each, int | float):
            found.add(int(each))
        elif of_class := re.fullmatch(r"(\d)xx", to_text(each)):
            first = int(of_class[1]) * 100
            found.update(range(first, first + 100))
    return frozenset(found)


def socket_path(keys: Keys, folder: Path) -> str | None:
    return str((folder / to_text(keys["unix"])).absolute()) if "unix" in keys else None


def files_of(written: object) -> list[str]:
    """The paths of the files that a request sends, as they are written."""
    return [*texts_under(written, "body_file"), *files_of_parts(written)]


def files_of_parts(written: object) -> list[str]:
    parts = long_form(written).get("multipart")
    return [path for part in parts.values() for path in texts_under(part, "file")] if isinstance(parts, Mapping) else []


def read_file(path: Path) -> bytes:
    """Raises ExprError."""
    _require_sendable(path)
    try:
        return path.read_bytes()
    except OSError as error:
        raise ExprError(f"cannot read {path}: {error.strerror}") from None


def check(written: object, names: Names, folder: Path) -> None:
    """Report what `validate` can tell is wrong."""
    keys = long_form(written)
    settled = {key: value if key in BODY_KEYS else _settled(value, names) for key, value in keys.items()}
    for key, problem in _contradictions(settled):
        names.problem(key_of(dict(keys), key), problem)
    for file in files_of(written):
        if names.certain and isinstance(path := names.known(file), str):
            with names.reporting(file):
                _require_sendable(folder_of(file, folder) / path)


def require_consistent(keys: Keys) -> None:
    """For evaluated keys. Raises ExprError."""
    for _, problem in _contradictions(keys):
        raise ExprError(problem)


def _settled(value: object, names: Names) -> object:
    known = names.known(value) if names.certain else UNKNOWN
    return value if known is UNKNOWN else known


def _contradictions(keys: Keys) -> Iterator[tuple[str, str]]:
    """Each with the key to blame. A value that is still an expression contradicts nothing."""
    given = keys.get("headers")
    headers = {name.lower(): value for name, value in given.items()} if isinstance(given, Mapping) else {}
    bodies = [key for key in BODY_KEYS if key in keys]
    if len(bodies) > 1:
        yield bodies[1], f"a request has both `{bodies[0]}` and `{bodies[1]}`: keep one"
    if "multipart" in keys and "content-type" in headers:
        yield "multipart", "`multipart` names its boundary in Content-Type: leave out that header"
    if "auth" in keys:
        if "authorization" in headers:
            yield "auth", "a request has both `auth` and the header Authorization: keep one"
        if any(isinstance(url, str) and _HAS_A_USER.match(url) for url in listed(keys["url"])):
            yield "auth", "a request has both `auth` and a user in its URL: keep one"
        if isinstance(auth := keys["auth"], Mapping) and ("user" in auth) != ("password" in auth):
            yield "auth", "`auth` takes `bearer` alone, or `user` and `password`"
    if "keep_alive" in keys and "connection" in headers:
        yield "keep_alive", "a request has both `keep_alive` and the header Connection: keep one"
    if is_http2(keys):
        yield from (("headers", problem) for name, value in headers.items() if (problem := not_in_http2(name, value)))
    if keys.get("follow_redirects") is True and "ok" in keys and not has_expression(keys["ok"]):
        accepted = statuses(keys["ok"])
        if accepted and accepted <= redirects.STATUSES:
            yield "ok", "`ok` lists only redirects, and `follow_redirects` never ends at one: list the last status"


def _require_sendable(path: Path) -> None:
    try:
        size = path.stat().st_size if path.is_file() else None
    except OSError as error:
        raise ExprError(f"cannot read {path}: {error.strerror}") from None
    if size is None:
        hint = "a path is relative to the scenario, and a file that a step writes belongs in ${{ cell.dir }}"
        raise ExprError(f"there is no file {path} to send; {hint}")
    if size > MAX_FILE_BYTES:
        raise ExprError(f"{path} is beyond the limit of {MAX_FILE_BYTES >> 20} MiB for a file that a request sends")
