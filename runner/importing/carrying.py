"""Finding a credential in an earlier reply, so that each user of a flow gets its own."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote_plus

from runner.importing.request import Reply, Request
from runner.masking.credentials import SHORTEST

_PLAIN_KEY = re.compile(r"[\w.:@ -]+", re.ASCII)
_TAG = re.compile(r"<(?:input|meta)\s[^<>]*>")
_TAG_NAME = re.compile(r'\sname="([\w\[\]:-]+)"')
_TAG_VALUE = re.compile(r'\s(value|content)="([^"&]+)"')


@dataclass(frozen=True)
class Given:
    """A value in a reply. `expression` reads it, and `parse` is the form in which that needs the body, if it does."""

    name: str
    value: str
    step: str
    expression: str
    parse: str | None = None


class Carrier:
    """It is told of the requests in order, so it knows only the replies so far."""

    def __init__(self) -> None:
        self.used: list[Given] = []
        self._given: dict[str, Given] = {}
        self._sent: list[str] = []
        self._sent_before: dict[str, int] = {}  # for each value, how much had been sent when it came

    def passed(self, step: str, request: Request) -> None:
        sent = [request.url, request.body or "", *(value for _, value in [*request.headers, *request.multipart])]
        self._sent += [*sent, *map(unquote_plus, sent)]
        for given in given_in(step, request.reply):
            self._given.setdefault(given.value, given)
            self._sent_before.setdefault(given.value, len(self._sent))

    def expression_for(self, value: str) -> str | None:
        """A reply that only repeats what the client had sent is not where that value comes from."""
        given = self._given.get(value)
        if not given or any(value in text for text in self._sent[: self._sent_before[value]]):
            return None
        if given not in self.used:
            self.used.append(given)
        return given.expression


def given_in(step: str, reply: Reply | None) -> Iterator[Given]:
    if reply:
        found = [*_in_json(step, reply.text), *_in_html(step, reply.text), *_in_headers(step, reply)]
        yield from (given for given in found if len(given.value) >= SHORTEST)


def _in_json(step: str, text: str) -> Iterator[Given]:
    """Not in a list, whose order may differ from one reply to the next."""
    try:
        waiting = [(f"{step}.value", json.loads(text))]
    except (ValueError, RecursionError):
        return
    for path, node in waiting:
        for key, item in node.items() if isinstance(node, dict) else ():
            if _PLAIN_KEY.fullmatch(key):
                further = f"{path}.{key}" if key.isidentifier() else f"{path}['{key}']"
                if isinstance(item, str):
                    yield Given(key, item, step, further, "json")
                else:
                    waiting.append((further, item))


def _in_html(step: str, text: str) -> Iterator[Given]:
    """A form's hidden field, or a `meta` tag."""
    for tag in _TAG.findall(text) if text.lstrip().startswith("<") else ():
        if (name := _TAG_NAME.search(tag)) and (value := _TAG_VALUE.search(tag)):
            spelled = name[1].replace("[", ".").replace("]", ".")
            pattern = f'<(?=[^<>]*name="{spelled}")[^<>]*{value[1]}="(?P<it>[^"]+)"'
            if (first := re.search(pattern, text)) and first[1] == value[2]:
                yield Given(name[1], value[2], step, _first_match(f"{step}.value", pattern), "text")


def _in_headers(step: str, reply: Reply) -> Iterator[Given]:
    for name, value in reply.headers:
        if name.lower() == "set-cookie":
            if cookie := re.match(r"([\w.-]+)=([^;,\s]+)", value):
                pattern = f"(?:^|[^A-Za-z0-9_.-]){cookie[1]}=(?P<it>[^;, ]+)"
                yield Given(cookie[1], cookie[2], step, _first_match(f"{step}.headers['set-cookie']", pattern))
        elif _PLAIN_KEY.fullmatch(name):
            yield Given(name, value, step, f"{step}.headers['{name.lower()}']")


def _first_match(source: str, pattern: str) -> str:
    return f"({source} | parse(regex='{pattern}'))[0].it"
