"""What a scenario uses as a password, a token or a cookie. That is secret, whether or not it says so."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from runner.expr import ExprError, Expression, has_expression, split, to_text
from runner.expr.paths import Path
from runner.masking.credentials import (
    SHORTEST,
    header_spans,
    is_credential_key,
    is_placeholder,
    parts_of_header,
    password_spans,
    passwords_in,
    secret_variables,
)
from runner.masking.secret_names import is_secret_in_query
from runner.masking.secrets import SHORTEST_LEARNED
from runner.spec.schema.secret_arguments import secret_arguments

_HOLE = "\0{}\0"  # stands for the expression of that number, while the text around it is searched
_ASSIGNMENT = re.compile(r"""(?<![^\s;])([A-Z][A-Z0-9_]*)=(["']?)([^\s"'$;&|`]+)\2(?![^\s;])""")  # in a command


@dataclass
class Credentials:
    """`texts` are written out in the scenario. `paths` are read by the expressions that give the others."""

    texts: list[str] = field(default_factory=list)
    paths: set[Path] = field(default_factory=set)

    @classmethod
    def used_in(cls, root: object) -> "Credentials":
        found = cls()
        for key, text in _entries(root):
            if is_credential_key(key) or ":" in text or "=" in text:
                with suppress(ExprError):  # validation reports it
                    found._search(key, text)
        for env in _environments(root):
            for text in secret_variables(env).values():
                with suppress(ExprError):
                    found._take_variable(text)
        for text in _secret_fields(root):
            with suppress(ExprError):
                found._take_field(text)
        for value in secret_arguments(root):
            with suppress(ExprError):
                found._take_argument(to_text(value))
        return found

    def names_under(self, root: str) -> set[str]:
        """Such as the params, for the root `params`."""
        return {str(path[1]) for path in self.paths if path[0] == root and len(path) > 1}

    def _take_argument(self, text: str) -> None:
        parts = split(text)
        expressions = [part for part in parts if isinstance(part, Expression)]
        if not expressions and len(text) >= SHORTEST_LEARNED:
            self.texts.append(text)
        for expression in expressions:
            self.paths.update(_sources(expression, is_cookie=False))

    def _take_field(self, text: str) -> None:
        """As in a URL's query, a short text is not looked for elsewhere."""
        if has_expression(text) or len(text) >= SHORTEST:
            self._take_argument(text)

    def _take_variable(self, text: str) -> None:
        parts = split(text)
        expressions = [part for part in parts if isinstance(part, Expression)]
        if not expressions and len(text) >= SHORTEST:
            self.texts.append(text)
        elif expressions and len(parts) == 1 and expressions[0].path:
            self.paths.add(expressions[0].path)

    def _search(self, key: str, text: str) -> None:
        parts = split(text)
        flat = "".join(part if isinstance(part, str) else _HOLE.format(n) for n, part in enumerate(parts))
        headers = [flat] if is_credential_key(key) else [flat[start:end] for start, end in header_spans(flat)]
        passwords = [flat[start:end] for start, end in password_spans(flat)]
        self.texts += [each for each in passwords_in(flat) if "\0" not in each]
        assigned = secret_variables({name: value for name, _, value in _ASSIGNMENT.findall(flat)}).values()
        self.texts += [each for each in assigned if "\0" not in each and len(each) >= SHORTEST]
        passwords += assigned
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


def _environments(node: object) -> Iterator[Mapping[str, object]]:
    """Each `export`, and each `env` of a step, a service or a build."""
    if isinstance(node, Mapping):
        yield from (node[key] for key in ("env", "export") if isinstance(node.get(key), Mapping))
        node = list(node.values())
    if isinstance(node, list):
        for item in node:
            yield from _environments(item)


def _secret_fields(node: object) -> Iterator[str]:
    """The texts under a name such as `password` in the `query`, `form` or `multipart` of each `http`."""
    if isinstance(node, Mapping):
        request = node.get("http")
        for fields in map(request.get, ("query", "form", "multipart")) if isinstance(request, Mapping) else ():
            for name, value in fields.items() if isinstance(fields, Mapping) else ():
                if isinstance(value, str) and is_secret_in_query(str(name)):
                    yield value
        node = list(node.values())
    if isinstance(node, list):
        for item in node:
            yield from _secret_fields(item)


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
