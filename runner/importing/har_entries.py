"""A HAR file's entries, as far as a load needs them."""

import base64
import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote_plus, urlencode

from runner.importing.request import Pairs, Reply, Request, header
from runner.spec.problems import BadInput

MAX_HAR_BYTES = 128 << 20
_LONGEST_REPLY = 1 << 20  # that is searched for tokens


@dataclass
class Entry:
    request: Request
    reply: Reply
    status: int
    start_s: float
    end_s: float
    kind: str  # what the browser wanted it for, if it says
    reply_type: str
    location: str
    is_cached: bool
    lacks_content: bool  # of its body, or of a file in it


def entries_of(path: Path) -> list[Entry]:
    """In the order of their starts. Raises BadInput."""
    entries = []
    for number, raw in enumerate(_raw_entries(path), 1):
        try:
            entries.append(_entry(raw))
        except KeyError as error:
            raise BadInput(f"{path} is no valid HAR file: entry {number} lacks {error}") from None
        except (TypeError, ValueError, AttributeError, OverflowError):
            raise BadInput(f"{path} is no valid HAR file: entry {number} has a value of the wrong form") from None
    return sorted(entries, key=lambda entry: entry.start_s)


def _raw_entries(path: Path) -> list[Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_HAR_BYTES + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_HAR_BYTES:
        raise BadInput(f"{path} is beyond the limit of {MAX_HAR_BYTES >> 20} MiB for a HAR file: record less")
    if data.startswith((b"PK\3\4", b"\x1f\x8b")):
        raise BadInput(f"{path} is compressed: unpack it, and give the HAR file in it")
    try:
        document = json.loads(data)
    except UnicodeDecodeError:
        raise BadInput(f"{path} is no HAR file: it is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        raise BadInput(f"{path} is no HAR file: it is not JSON, at line {error.lineno} ({error.msg})") from None
    except (ValueError, RecursionError):
        raise BadInput(f"{path} is no HAR file: its JSON is nested too deeply, or has too long a number") from None
    match document:
        case {"log": {"entries": list() as entries}}:
            return entries
    raise BadInput(f"{path} is no HAR file: it has no list at log.entries")


def _entry(raw: Any) -> Entry:
    sent, got = raw["request"], raw.get("response") or {}
    content = got.get("content") or {}
    reply = Reply(_pairs(got.get("headers")), _reply_text(content))
    headers = [(name, value) for name, value in _pairs(sent.get("headers")) if not name.startswith(":")]
    request = Request(_text(sent["url"]), _text(sent["method"]), headers, reply=reply)
    if header(headers, "cookie") is None and (cookies := _pairs(sent.get("cookies"))):
        headers.append(("Cookie", "; ".join(f"{name}={value}" for name, value in cookies)))
    is_whole = _take_body(sent.get("postData") or {}, request)
    start_s = datetime.fromisoformat(raw["startedDateTime"]).timestamp()
    return Entry(
        request,
        reply,
        status=int(got.get("status") or 0),
        start_s=start_s,
        end_s=start_s + max(0, int(float(raw.get("time") or 0))) / 1000,
        kind=_text(raw.get("_resourceType") or ""),
        reply_type=_text(content.get("mimeType") or ""),
        location=header(reply.headers, "location") or _text(got.get("redirectURL") or ""),
        is_cached=bool(raw.get("_fromCache")) or raw.get("_fetchType") in ("Memory Cache", "Disk Cache"),
        lacks_content=not is_whole,
    )


def _take_body(posted: Any, request: Request) -> bool:
    """Whether the recording has all of it."""
    recorded_type = _text(posted.get("mimeType") or "")
    content_type = header(request.headers, "content-type") or recorded_type
    params = posted.get("params") or []
    if text := _text(posted.get("text") or ""):
        request.body = base64.b64decode(text).decode(errors="surrogateescape") if posted.get("encoding") else text
    elif params and content_type.startswith("multipart/"):
        request.multipart = _pairs([param for param in params if not param.get("fileName")])
        return len(request.multipart) == len(params)
    elif params:  # Chrome leaves them escaped, and Firefox does not
        request.body = urlencode([(_unescaped(name), _unescaped(value)) for name, value in _pairs(params)])
    else:
        return header(request.headers, "content-length") in (None, "0")
    if recorded_type and header(request.headers, "content-type") is None:
        request.headers.append(("Content-Type", recorded_type))
    return not (content_type.startswith("multipart/") and "filename=" in text)


def _unescaped(text: str) -> bytes:
    is_escaped = "%" in text and " " not in text
    return (unquote_plus(text) if is_escaped else text).encode(errors="replace")


def _reply_text(content: Any) -> str:
    text = _text(content.get("text") or "")
    if len(text) > _LONGEST_REPLY:
        return ""
    try:
        return base64.b64decode(text).decode() if content.get("encoding") == "base64" else text
    except ValueError:
        return ""


def _pairs(items: Any) -> Pairs:
    return [(_text(item["name"]), _text(item.get("value") or "")) for item in items or ()]


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value
