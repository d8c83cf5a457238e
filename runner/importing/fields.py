"""The named values in a text, whether it is a query, a form, JSON or multipart, and which of them are credentials."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from urllib.parse import unquote_plus

from runner.masking.secret_names import is_secret_in_query

_PAIR = re.compile(r"(?:^|(?<=[?&#;]))([\w.\[\]%$:+-]{1,100})=([^&]+)")
_PAIR_IN_A_URL = re.compile(r"(?<=[?&#;])([\w.\[\]%$:+-]{1,100})=([^&#]+)")
_JSON_TOKEN = re.compile(r'"(?P<text>(?:[^"\\]|\\.)*+)(?:"(?P<colon>\s*:)?|$)|(?P<number>-?\d[\d.eE+-]*)|[\[\]{}]')
_URL_WITH_A_PASSWORD = re.compile(r"://[^\s/:@]*:[^\s/@]+@")
_PART = re.compile(r'; name="([^"\r\n]*)"\r?\n(?:[^\r\n]+\r?\n)*\r?\n(.*?)(?:\r?\n--|\Z)', re.DOTALL)
_ELEMENT = re.compile(r"<([\w:.-]{1,100})(?: [^<>]*)?>([^<>]+)</")
_ARGUMENT = re.compile(r'\b(\w{1,100}): *"([^"\\]+)"')  # as in GraphQL
_MORE_NAMES = re.compile(
    r"csrf|xsrf|jwt|credential|assertion|saml(response|request)|code.?verifier|subscription.?key|(functions|api).?key"
    r"|(session|sess).?(id)?$|(^|[^a-z])(auth|authorization|authentication|cookie|pass|pwd|pw|otp|pin|sid|sig"
    r"|signature|nonce|cvv|cvc)]?$",
    re.IGNORECASE,
)
_ONLY_IF_LONG = ("key", "code", "ticket")  # a short one is what is looked up
_NO_CREDENTIAL = ("", "true", "false", "null", "undefined")


class Spelling(Enum):
    PLAIN = "p"
    URL = "u"
    JSON = "j"

    def read(self, text: str) -> str:
        if self is Spelling.URL:
            return unquote_plus(text)
        try:
            return json.loads(f'"{text}"', strict=False) if self is Spelling.JSON else text
        except ValueError:
            return text


@dataclass(frozen=True)
class Field:
    name: str
    value: str
    span: tuple[int, int]
    spelling: Spelling


def is_credential(name: str, value: str) -> bool:
    if value in _NO_CREDENTIAL:
        return False
    if _URL_WITH_A_PASSWORD.search(value) and "\n" not in value:
        return True
    if name.lower() in _ONLY_IF_LONG:
        return len(value) >= 20 and " " not in value
    return is_secret_in_query(name) or _MORE_NAMES.search(name) is not None


def spelling_of(text: str) -> Spelling:
    """How values are written in it. The text decides, since JSON is often sent under another Content-Type."""
    if re.match(r'\s*(\{\s*"|\[)', text):
        return Spelling.JSON
    is_form = re.match(r'(?!--)[^=\n<{"]+=', text)
    return Spelling.URL if is_form or re.match(r"https?://|/", text) else Spelling.PLAIN


def fields_in(text: str) -> Iterator[Field]:
    """In order, and none within another."""
    spelling = spelling_of(text)
    if spelling is Spelling.JSON:
        yield from _in_json(text)
        return
    if spelling is Spelling.URL:
        pattern = _PAIR_IN_A_URL if re.match(r"https?://|/", text) else _PAIR
    else:
        pattern = {"--": _PART}.get(text[:2], _ELEMENT if text.lstrip().startswith("<") else _ARGUMENT)
    for found in pattern.finditer(text):
        yield Field(spelling.read(found[1]), spelling.read(found[2]), found.span(2), spelling)


def _in_json(text: str) -> Iterator[Field]:
    """All that is within a credential has its name, and so has the `value` beside a `name` that says one."""
    outer, name, last = [""], "", ""
    for token in _JSON_TOKEN.finditer(text):
        if token["colon"]:
            name = Spelling.JSON.read(token["text"])
            name = last if name == "value" and last else name
        elif token[0] in "[{":
            outer.append(outer[-1] or (name if is_credential(name, "any") else ""))
        elif token[0] in "]}":
            outer, name, last = outer[:-1] or [""], "", ""
        else:
            group, spelling = ("number", Spelling.PLAIN) if token["number"] else ("text", Spelling.JSON)
            value = spelling.read(token[group])
            yield Field(outer[-1] or name, value, token.span(group), spelling)
            last = value if name == "name" else last


def credentials_in(text: str, depth: int = 3) -> Iterator[Field]:
    """Also those in a value that is itself a URL or JSON."""
    for field in fields_in(text):
        if is_credential(field.name, field.value):
            yield field
        elif depth:
            yield from credentials_in(field.value, depth - 1)
