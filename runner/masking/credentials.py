"""Credentials that are known by where they stand: in a URL, a header or an `env`. Nobody has to mark them."""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import unquote

from runner.masking.secret_names import is_secret_in_query
from runner.masking.secret_names import is_secret_name as is_secret_name

Span = tuple[int, int]

SHORTEST = 8  # a shorter credential is masked where it stands, and not looked for in other text

_KEYS = frozenset({"authorization", "proxy-authorization", "cookie", "set-cookie"})
_URL_PASSWORD = re.compile(
    r"""://(?:
        (?: [^\s/:@"'\[]*: | [^\s/:@"'\[]+ @ [^\s/:"'\[?\#,]+ : (?!\d+[,?\#]) )  # a user may be an e-mail address
        (?P<password> [^\s/"]+ | (?!\d*[/?\#]) [^\s@"'<>]+ )  # a slash after a port begins the path
        | (?P<token> [\w.~%-]{16,} )
    )@""",
    re.VERBOSE,
)
_QUERY_NAME = re.compile(r"(?:[?&]|&amp;|;)([\w.\[\]-]{1,64})=")
_QUERY_VALUE = re.compile(r"""[^\s&#"'<>\\]*[^\s&#"'<>\\.,:;)]""")  # the punctuation after it is a sentence's
_HEADER = re.compile(
    r"""\b(?:authorization|cookie) (?: \\?["']\s*:\s*\\?["'] | :[ \t]* ) (?P<value> [^\s"'\\] [^\r\n"'\\]* )""",
    re.IGNORECASE | re.VERBOSE,
)
_PLACEHOLDER = re.compile(r"\$\{[{A-Za-z_]|\$\(|(?:^|[ =])\$[A-Z][A-Z_]*[0-9]?\b")


def secret_variables(env: Mapping[str, object]) -> dict[str, str]:
    """The credentials among the variables that a scenario gives to a program.

    A bare KEY is most often what the program looks up. A password that is also the user's name, or a word of the
    variable's own, hides nothing, and masking `postgres` everywhere would garble a report.
    """
    texts = {str(name): str(value) for name, value in env.items() if isinstance(value, str | int | float)}
    secret = {name: text for name, text in texts.items() if is_secret_name(name) and name.upper() != "KEY"}
    public = {"", "True", "False", *(text for name, text in texts.items() if name not in secret)}
    return {name: text for name, text in secret.items() if text not in public and text not in name.lower().split("_")}


def is_credential_key(key: object) -> bool:
    """Whether a mapping's value under this key is a credential, as under `Authorization`."""
    return isinstance(key, str) and key.lower() in _KEYS


def is_placeholder(text: str) -> bool:
    """Whether an expression or a shell variable stands where the credential will."""
    return _PLACEHOLDER.search(text) is not None


def password_spans(text: str) -> list[Span]:
    """The passwords and tokens of a text's URLs, before the host and in the query."""
    found = [match.span(match.lastgroup or 0) for match in _URL_PASSWORD.finditer(text)] if "@" in text else []
    if "=" in text:
        found += _query_spans(text)
    return [(start, end) for start, end in found if not is_placeholder(text[start:end])]


def _query_spans(text: str) -> Iterator[Span]:
    for name in _QUERY_NAME.finditer(text):
        if is_secret_in_query(name[1]) and (value := _QUERY_VALUE.match(text, name.end())):
            yield value.span()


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
