"""`query`, `form`, `multipart`, `body_file` and `auth` as bytes. Probes and loads share this.

Each becomes a run of constant bytes and Slots. A probe fills every Slot at once. A load fills those that are constant
once, and the others for each operation, so a Slot's `encode` can be pickled.
"""

import base64
import mimetypes
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote_from_bytes

from runner.clients.http_keys import Keys, read_file
from runner.expr import ExprError, to_text
from runner.expr.values import is_list, kind

_UNRESERVED = re.compile(rb"[A-Za-z0-9._~-]*").fullmatch
_CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")
_ENDS_A_NAME = re.compile(rb'["\x00-\x1f\x7f]')


@dataclass(frozen=True)
class Slot:
    """A value, and what makes it safe in its place. `encode` raises ExprError."""

    value: object
    encode: Callable[[Any], bytes]


@dataclass(frozen=True)
class Body:
    content_type: str | None
    run: tuple[bytes | Slot, ...]


def filled(run: Iterable[bytes | Slot]) -> bytes:
    return b"".join(each if isinstance(each, bytes) else each.encode(each.value) for each in run)


def body_of(keys: Keys, written: Keys, folder: Path) -> Body | None:
    """That of `form`, `multipart` or `body_file`. Files are read here. Raises ExprError."""
    if "form" in keys:
        return Body("application/x-www-form-urlencoded", tuple(fields(keys["form"])))
    if "multipart" in keys:
        boundary = uuid.uuid4().hex
        run = _multipart(keys["multipart"], written.get("multipart"), boundary.encode(), folder)
        return Body(f"multipart/form-data; boundary={boundary}", tuple(run))
    if "body_file" in keys:
        return Body(None, (read_file(folder / to_text(keys["body_file"])),))
    return None


def fields(given: object) -> Iterator[bytes | Slot]:
    """A `query` or a `form`."""
    if not isinstance(given, Mapping):  # only an operation will tell its names
        yield Slot(given, _all_fields)
        return
    for n, (name, value) in enumerate((name, value) for name, value in given.items() if value != []):
        if n > 0:
            yield b"&"
        if isinstance(name, str):
            yield Slot(value, partial(_field, _escaped(name) + b"="))
        else:
            yield Slot({name: value}, _all_fields)


def before_a_query(target: bytes) -> bytes:
    """A URL's path and query, ready for more fields."""
    if b"?" not in target:
        return target + b"?"
    return target if target.endswith(b"&") or target.index(b"?") == len(target) - 1 else target + b"&"


def authorization(auth: object) -> Slot:
    """The header's value."""
    if isinstance(auth, Mapping) and "bearer" in auth:
        return Slot(auth["bearer"], _bearer)
    return Slot(auth, _any_authorization)


def credentials(auth: Mapping[str, object]) -> list[bytes]:
    """What a reply must not be quoted with, of an evaluated `auth`."""
    sent = _any_authorization(auth).partition(b" ")[2]
    return [sent, _bytes(auth["password"])] if "password" in auth else [sent]


def header_value(name: str, value: object) -> bytes:
    data = _bytes(value)
    if _CONTROL.search(data):
        raise ExprError(f"the header {name} has a line break or a control character in it: try `| trim`")
    return data


def _bytes(value: object) -> bytes:
    return value if isinstance(value, bytes) else to_text(value).encode(errors="replace")


def _escaped(value: object) -> bytes:
    data = _bytes(value)
    return data if _UNRESERVED(data) else quote_from_bytes(data, safe="").encode()


def _field(start: bytes, value: object) -> bytes:
    if type(value) is not str and is_list(value):
        return b"&".join([start + _escaped(item) for item in value])
    return start + _escaped(value)


def _all_fields(given: object) -> bytes:
    if not isinstance(given, Mapping):
        raise ExprError(f"a `query` or a `form` must be a mapping, not {kind(given)}")
    return b"&".join(filter(None, [_field(_escaped(name) + b"=", value) for name, value in given.items()]))


def _bearer(token: object) -> bytes:
    if not (data := _bytes(token).strip()):
        raise ExprError("`auth.bearer` is empty")
    return b"Bearer " + header_value("Authorization", data)


def _any_authorization(auth: object) -> bytes:
    if not isinstance(auth, Mapping) or set(auth) not in ({"bearer"}, {"user", "password"}):
        raise ExprError("`auth` takes `bearer` alone, or `user` and `password`")
    if "bearer" in auth:
        return _bearer(auth["bearer"])
    if b":" in (user := _bytes(auth["user"])):
        raise ExprError("`auth.user` has a colon, which the server would take for the start of the password")
    return b"Basic " + base64.b64encode(user + b":" + _bytes(auth["password"]))


def _multipart(parts: object, written: object, boundary: bytes, folder: Path) -> Iterator[bytes | Slot]:
    if not isinstance(parts, Mapping):
        raise ExprError("`multipart` must be a mapping as written: only its names and values may read `op`")
    as_written = list(written.values()) if isinstance(written, Mapping) else [None] * len(parts)
    for (name, part), written_part in zip(parts.items(), as_written, strict=True):
        yield from (b'--%b\r\nContent-Disposition: form-data; name="' % boundary, Slot(name, _quoted), b'"')
        if not isinstance(part, Mapping):
            yield from (b"\r\n\r\n", Slot(part, partial(_content, boundary)))
        elif isinstance(written_part, Mapping):
            yield from _file_part(part, folder)
        else:  # else a reply could choose a file of this machine to be sent
            raise ExprError("a value cannot make a part of `multipart` a file: write `{file: …}` in the scenario")
        yield b"\r\n"
    yield b"--%b--\r\n" % boundary


def _file_part(part: Keys, folder: Path) -> Iterator[bytes | Slot]:
    path = folder / to_text(part["file"])
    guessed, compression = mimetypes.MimeTypes().guess_type(path.name)  # Python's own table, not this machine's
    usual_type = guessed if guessed and not compression else "application/octet-stream"
    yield from (b'; filename="', Slot(part.get("name", path.name), _quoted), b'"\r\nContent-Type: ')
    yield from (Slot(part.get("type", usual_type), partial(header_value, "Content-Type")), b"\r\n\r\n")
    yield read_file(path)


def _quoted(name: object) -> bytes:
    """As browsers escape a name, and with a backslash doubled, since most servers read one as an escape."""
    return _ENDS_A_NAME.sub(lambda found: b"%%%02X" % found[0][0], _bytes(name).replace(b"\\", b"\\\\"))


def _content(boundary: bytes, value: object) -> bytes:
    """The boundary is random, so a value has it only if the server has given an earlier request back."""
    if boundary in (data := _bytes(value)):
        raise ExprError("a part of `multipart` holds this request's own boundary, which would end it early")
    return data
