"""Credentials that are known by where they stand: in a URL, or in a header. Nobody has to mark them."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

Span = tuple[int, int]

SHORTEST = 8  # a shorter credential is masked where it stands, and not looked for in other text

_KEYS = frozenset({"authorization", "proxy-authorization", "cookie", "set-cookie"})
_SECRET_NAME = re.compile("PASSWORD|TOKEN|SECRET|KEY", re.IGNORECASE)
_URL_PASSWORD = re.compile(
    r"""://(?:
        [^\s/:@"'\[]*: (?P<password> [^\s/"]+ | (?!\d*[/?\#]) [^\s@"'<>]+ )  # a slash after a port begins the path
        | (?P<token> [\w.~%-]{16,} )
    )@""",
    re.VERBOSE,
)
_HEADER = re.compile(
    r"""\b(?:authorization|cookie) (?: \\?["']\s*:\s*\\?["'] | :[ \t]* ) (?P<value> [^\s"'\\] [^\r\n"'\\]* )""",
    re.IGNORECASE | re.VERBOSE,
)
_PLACEHOLDER = re.compile(r"\$\{[{A-Za-z_]|\$\(|(?:^|[ =])\$[A-Z][A-Z_]*[0-9]?\b")


def is_secret_name(variable: str) -> bool:
    """Whether an environment variable's name says that its value is a credential."""
    return _SECRET_NAME.search(variable) is not None


def is_credential_key(key: object) -> bool:
    """Whether a mapping's value under this key is a credential, as under `Authorization`."""
    return isinstance(key, str) and key.lower() in _KEYS


def is_placeholder(text: str) -> bool:
    """Whether an expression or a shell variable stands where the credential will."""
    return _PLACEHOLDER.search(text) is not None


def password_spans(text: str) -> list[Span]:
    found = [match.span(match.lastgroup or 0) for match in _URL_PASSWORD.finditer(text)] if "@" in text else []
    return [(start, end) for start, end in found if not is_placeholder(text[start:end])]


def header_spans(text: str) -> list[Span]:
    """The values of credential headers that are written out in a text, as in a `curl` command or a log."""
    lowered = text.lower()
    if "authorization" not in lowered and "cookie" not in lowered:
        return []
    return [match.span("value") for match in _HEADER.finditer(text) if not is_placeholder(match["value"])]


def passwords_in(text: str) -> Iterator[str]:
    """The passwords of a text's URLs that are long enough to look for elsewhere."""
    for start, end in password_spans(text):
        if end - start >= SHORTEST:
            yield from (text[start:end], unquote(text[start:end]))


def parts_of_header(value: str) -> list[str]:
    """The header's value, and the token or each cookie in it, if they are long enough to look for elsewhere."""
    cookies = re.findall(r"([^\s;,=]+)=([^\s;,]+)", value)
    parts = [text for name, text in cookies if name.lower() not in ("path", "domain", "expires", "max-age")]
    if scheme := re.fullmatch(r"\w+ +(\S+)", value):
        parts.append(scheme[1])
    return [part for part in (value, *parts) if len(part) >= SHORTEST]
