"""What a scenario uses as a password, a token or a cookie. That is secret, whether or not it says so."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from runner.expr import ExprError, Expression, split
from runner.expr.credentials import (
    header_spans,
    is_credential_key,
    is_placeholder,
    parts_of_header,
    password_spans,
    passwords_in,
)
from runner.expr.expression import Path

_HOLE = "\0{}\0"  # stands for the expression of that number, while the text around it is searched


@dataclass
class Credentials:
    """`texts` are written out in the scenario. `paths` are read by the expressions that give the others."""

    texts: list[str] = field(default_factory=list)
    paths: set[Path] = field(default_factory=set)

    @classmethod
    def used_in(cls, root: object) -> "Credentials":
        found = cls()
        for key, text in _entries(root):
            if is_credential_key(key) or ":" in text:
                with suppress(ExprError):  # validation reports it
                    found._search(key, text)
        return found

    def names_under(self, root: str) -> set[str]:
        """Such as the params, for the root `params`."""
        return {str(path[1]) for path in self.paths if path[0] == root and len(path) > 1}

    def _search(self, key: str, text: str) -> None:
        parts = split(text)
        flat = "".join(part if isinstance(part, str) else _HOLE.format(n) for n, part in enumerate(parts))
        headers = [flat] if is_credential_key(key) else [flat[start:end] for start, end in header_spans(flat)]
        passwords = [flat[start:end] for start, end in password_spans(flat)]
        self.texts += [each for each in passwords_in(flat) if "\0" not in each]
        for header in headers:
            if "\0" not in header and not is_placeholder(header):
                self.texts += parts_of_header(header)
        is_cookie = "cookie" in f"{key} {flat}".lower()
        for number in re.findall(_HOLE.format(r"(\d+)"), " ".join([*headers, *passwords])):
            expression = parts[int(number)]
            assert isinstance(expression, Expression)
            self.paths.update(_sources(expression, is_cookie=is_cookie))


def _sources(expression: Expression, *, is_cookie: bool) -> Iterator[Path]:
    """The reads that give the credential. The matrix often only picks one, or a cookie that selects a variant."""
    for path in expression.paths:
        is_all_of_it = path == expression.path
        if path[0] in ("params", "env") or (is_all_of_it and not (is_cookie and path[0] == "matrix")):
            yield path


def _entries(node: object, key: str = "") -> Iterator[tuple[str, str]]:
    """Each text in a document, with the key that it stands under."""
    if isinstance(node, str):
        yield key, node
    elif isinstance(node, Mapping):
        for name, item in node.items():
            yield from _entries(item, str(name))
    elif isinstance(node, list):
        for item in node:
            yield from _entries(item, key)
