"""Which names say that their value is a credential. Whole words decide: API_KEY does, and KEYCLOAK_HOST does not."""

import functools
import re

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_KINDS = "api|access|secret|private|auth|app|client|master|session|signing|encryption|license|refresh|bearer"
_ACCOUNTS = "db|database|pg|postgres|mysql|redis|mongo|rabbitmq|smtp|ssh|proxy|admin|root|user|default|auth"
# These match a name's words, in lower case and with a space between them. A word may be glued on, as in PGPASSWORD.
_CERTAIN = re.compile(
    rf"(password|passwd|passphrase|secret)s?\b|\b({_KINDS}) ?(key|token)s?\b|\b({_ACCOUNTS}) ?(pass|pwd)$"
)
_TOKEN = re.compile(r"(?<!page )(?<!next )(?<!continuation )(?<!page)(?<!next)token\b")
_KEY = re.compile(r"(^|\w )key$|\w key ")
_KEY_OF_DATA = re.compile(r"\b(sort|partition|shard|routing|cache|object|row|hot|start|end|foreign|public) key\b")
_ABOUT_ONE = re.compile(
    r"^(num|max|min|use|enable)\b"
    r"| (count|size|bytes|bits|length|len|ttl|timeout|seconds|ms|rate|limit|prefix|space|type|name|header|enabled"
    r"|file|path|dir|host|port|endpoint)$"
)


def is_secret_name(variable: str) -> bool:
    """For an environment variable."""
    words = _words(variable)
    is_key = _KEY.search(words) and not _KEY_OF_DATA.search(words) and not _ABOUT_ONE.search(words)
    return bool(is_key) or is_secret_in_query(variable)


@functools.lru_cache(1024)
def is_secret_in_query(name: str) -> bool:
    """In a URL a key is most often what is looked up, so its name must say more, as `api_key` does."""
    words = _words(name)
    return bool(_CERTAIN.search(words) or _TOKEN.search(words)) and not _ABOUT_ONE.search(words)


def _words(name: str) -> str:
    return " ".join(_WORD.findall(name)).lower()
