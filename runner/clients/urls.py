"""How the value of an expression is escaped for its place in a URL. Probes and loads share this rule.

A value keeps the punctuation that it could have been meant to supply in its place, and the rest is escaped:

    ${{ v }}/x   http://${{ v }}/x   http://host${{ v }}    a URL, an address or all after the host: as it is
    http://user:${{ v }}@host                               data, which keeps `:`
    /a/${{ v }}                                             a path, perhaps with a query: it keeps `/` and `?`
    /a/${{ v }}/b   /a/${{ v }}?b                           a path: it keeps `/`
    ?${{ v }}   ?a=1&${{ v }}                               a query: it keeps `&`, `=` and `+`
    ?a=${{ v }}   ?${{ v }}=1                               data

A `%` with two hex digits is an escape already, so that nothing is escaped twice. The exception is data that also has
what escaping would have removed, such as a space.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar
from urllib.parse import quote_from_bytes

from runner.expr import ExprError, Expression, Scope, split, to_text
from runner.expr.values import present

Escape = Callable[[bytes], bytes]
Later = TypeVar("Later")  # stands for a value that is not known yet

_BEFORE_THE_PATH = re.compile(r"[^/?#]*(/|//[^/?#]*)?")
_MORE_PAIRS = re.compile(rb"&[\w.\[\]%-]+(=|&|$)")
_NEVER_ESCAPED = re.compile(rb"[^\w.~!$'()*+,;=:@/?\[\]%-]|%(?![0-9A-Fa-f]{2})")
_FORM_ENCODED = re.compile(rb"(?=.*%)([\w.~*+-]|%[0-9A-Fa-f]{2})+")


def _keeping(punctuation: str) -> Escape:
    """The result can be pickled, as a load's plan must."""
    unsafe = re.compile(rf"[^A-Za-z0-9._~%{re.escape(punctuation)}-]|%(?![0-9A-Fa-f]{{2}})".encode())
    return partial(_escape_all, unsafe)


def _escape_all(unsafe: re.Pattern[bytes], value: bytes) -> bytes:
    return unsafe.sub(_escape, value)


def _escape(match: re.Match[bytes]) -> bytes:
    return quote_from_bytes(match[0], safe="").encode()


def _as_data(escape: Escape, value: bytes) -> bytes:
    if b"%" in value and _NEVER_ESCAPED.search(value):
        value = value.replace(b"%", b"%25")
    return escape(value)


as_target = _keeping("!$&'()*+,;=:@/?[]")
_as_path = _keeping("!$&'()*+,;=:@/[]")
_as_query_data = partial(_as_data, _keeping("!$'()*,:@/?"))
_as_credentials = partial(_as_data, _keeping(":"))


@dataclass(frozen=True)
class Filled:
    """What an expression gave, as opposed to the text that was written around it."""

    data: bytes

    @classmethod
    def of(cls, expression: Expression, scope: Scope) -> "Filled":
        value = present(expression.evaluate(scope), expression.source)
        return cls(value if isinstance(value, bytes) else to_text(value).encode(errors="surrogateescape"))

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")


def render_url(written: str, scope: Scope) -> tuple[str, str]:
    """The URL to ask, and the URL to show. Raises ExprError."""
    try:
        parts = [part if isinstance(part, str) else Filled.of(part, scope) for part in split(written)]
    except ExprError as error:
        raise error.at(written) from None
    return "".join(escaped(parts)), shown(parts)


def whole_url(url: str) -> tuple[str, str]:
    """As `render_url`, for a URL that was not put together here."""
    return url, shown([url])


def escaped(parts: Sequence[str | Filled | Later]) -> list[str | Later]:
    """A URL's parts with each Filled as its escaped text. What is not known yet is passed on."""
    done: list[str | Later] = []
    before = ""
    for n, part in enumerate(parts):
        if isinstance(part, Filled):
            # A command's output ends in a line break, which is no part of a URL that ends with it.
            value = Filled(part.data.rstrip(b"\r\n")) if n == len(parts) - 1 else part
            follows_name = n > 0 and not isinstance(parts[n - 1], Filled) and before.endswith("=")
            text = _escaped(value, before, written_in(parts[n + 1 :]), follows_name)
            done.append(text)
            before += text
        else:
            done.append(part)
            before += part if isinstance(part, str) else "x"
    return done


def target_of(url: str) -> bytes:
    """What follows the method in a request for `url`. A segment such as `..` is the user's text, and stays."""
    target = re.sub(r"^[^/?#]*//[^/?#]*", "", url).partition("#")[0]
    return as_target((target if target.startswith("/") else f"/{target}").encode(errors="surrogateescape"))


def shown(parts: Sequence[str | Filled]) -> str:
    """A URL for messages and results: without credentials, and unescaped, so that a secret in it can be masked."""
    texts = [part.text if isinstance(part, Filled) else part for part in parts]
    exact = escaped(parts)
    if not (credentials := re.match(r"([^/?#]*//)[^/?#]*@", "".join(exact))):
        return "".join(texts).strip()
    rest, skip = "", credentials.end()
    for text, sent in zip(texts, exact, strict=True):
        rest += sent[skip:] if skip else text
        skip = max(skip - len(sent), 0)
    return (credentials[1] + rest).strip()


def written_in(parts: Sequence[object]) -> str:
    return "".join(part for part in parts if isinstance(part, str))


def escape_between(before: str, after: str) -> Escape:
    """For a value in the path or the query. `before` is all that precedes it, and `after` what is written after it."""
    if "?" not in before:
        path_goes_on = re.match(r"[^&=#]*[/?]", after)
        return _as_path if path_goes_on else as_target
    starts_a_pair = before.endswith("&") or before.index("?") == len(before) - 1
    is_a_name = after.startswith("=")
    return as_target if starts_a_pair and not is_a_name else _as_query_data


def _escaped(value: Filled, before: str, after: str, follows_name: bool) -> str:
    if _BEFORE_THE_PATH.fullmatch(before):
        starts_the_path = value.data.startswith(b"/") and not before.endswith((":", "/"))
        in_credentials = "//" in before and re.match(r"[^/?#]*@", after) and not starts_the_path
        return _as_credentials(value.data).decode() if in_credentials else value.text
    adds_pairs = "?" in before and not follows_name and _MORE_PAIRS.match(value.data)  # as in ?a=1${{ '&b=2' }}
    if adds_pairs or _FORM_ENCODED.fullmatch(value.data):  # in which `+` is a space that is escaped already
        return as_target(value.data).decode()
    return escape_between(before, after)(value.data).decode()
