"""The texts to keep out of everything that the runner writes, and finding them in other text.

Marks (marks.py) follow a secret through expressions. Once it has left them, in a command or a request, only its
spelling can give it away, so every secret is also added here.
"""

import json
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import quote, quote_plus

from runner.masking.credentials import Span, header_spans, password_spans

MASK = "***"
CUT = "…"
SHORTEST_LEARNED = 4  # a computed text that is shorter would be found everywhere, and tells next to nothing

_SHORTEST_PIECE = 3
_LONGEST_SPELLED = 2**16
# Words that people choose as a password in a test, and that the runner's own sentences use too.
_OWN_WORD = re.compile(
    r"[\d,.]+(?:%|/s)?|(?:pass|fail|check|test|load|run|error|cell|step|secret|token|key|user)(?:s|es|ed)?"
    r"|ok|no|not|true|false|timeout|password|server|status|setup|teardown|default|runner"
)
_LONG_NUMBER = re.compile(r"-?[\d.]{4,}")
_PROSE_WORD = re.compile(r"(?<![^\s(])[\w,./%]*[\w%](?=[).,;:]*(?:\s|$))")


class Secrets:
    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._added: set[str] = set()
        self._spellings: set[str] = set()
        self.add(texts)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """In this block, and in the tasks that it starts, expressions add here what they compute from a secret."""
        token = _in_use.set(self)
        try:
            yield
        finally:
            _in_use.reset(token)

    def add(self, texts: Iterable[str]) -> None:
        for text in set(texts) - self._added:
            self._added.add(text)
            lines = (line.strip() for line in text.splitlines() if len(line.strip()) > 7)
            for part in {text, text.strip(), *lines}:
                if part.strip():
                    self._spellings.update(_spellings(part))

    def learn(self, value: object) -> None:
        """Add the texts in a value that was computed from a secret, or that a secret step gave."""
        self.add(text for text in _texts(value) if len(text.strip()) >= SHORTEST_LEARNED)

    def is_in(self, value: object) -> bool:
        """Whether a text in `value` holds a secret that is too long to be there by chance."""
        spans = (span for text in _texts(value) for span in self._spans(text))
        return any(end - start >= SHORTEST_LEARNED for start, end in spans)

    @property
    def numbers(self) -> frozenset[str]:
        """The secrets that a parser would turn into a number."""
        return frozenset(text for text in tuple(self._added) if _LONG_NUMBER.fullmatch(text))

    def mask(self, text: str) -> str:
        """For a user's text, or a program's."""
        return _masked(text, self._spans(text))

    def mask_message(self, text: str) -> str:
        """For a sentence of the runner's that quotes such text. Its own words and numbers stay as they are."""
        spans = self._spans(text)
        if spans:
            own = [word.span() for word in _PROSE_WORD.finditer(text) if _is_own(word[0])]
            spans = [(a, b) for a, b in spans if not any(start <= a and b <= end for start, end in own)]
        return _masked(text, spans)

    def _spans(self, text: str) -> list[Span]:
        spans = []
        for spelling in tuple(self._spellings):  # another thread may be adding to them
            start = text.find(spelling)
            while start >= 0:
                spans.append((start, start + len(spelling)))
                start = text.find(spelling, start + len(spelling))
        if CUT in text:
            spans += self._pieces(text)
        if ":" in text or "=" in text:
            spans += password_spans(text) + header_spans(text)
        return spans

    def _pieces(self, text: str) -> Iterator[Span]:
        """What is left of a secret on either side of a cut that was made before it could be masked."""
        for cut in re.finditer(CUT, text):
            before, after = text[: cut.start()], text[cut.end() :]
            for spelling in tuple(self._spellings):
                if length := _overlap(before, spelling):
                    yield cut.start() - length, cut.start()
                if length := _overlap(spelling, after):
                    yield cut.end(), cut.end() + length


_in_use: ContextVar[Secrets | None] = ContextVar("secrets", default=None)


def current_secrets() -> Secrets:
    """Those of the scenario at hand. Outside one, as in a generator, there are none."""
    return _in_use.get() or Secrets()


def holds_secret(value: object) -> bool:
    """Whether one of the current secrets is spelled out in `value`, as in the output of a program that was given it."""
    secrets = _in_use.get()
    return secrets is not None and secrets.is_in(value)


def _spellings(text: str) -> set[str]:
    """`text` as it is, and once quoted in a message, a command or a URL."""
    if len(text) > _LONGEST_SPELLED:
        return {text}
    quoted = {json.dumps(text), json.dumps(text, ensure_ascii=False), repr(text), repr(f'{text}"')[:-2] + "'"}
    in_urls = {quote(text, safe=safe, errors="replace") for safe in ("", "/", "!$&'()*+,/:;=?@[]")}
    in_bytes = repr(text.encode(errors="replace"))[2:-1]
    in_query = quote_plus(text, errors="replace")
    return {text, shlex.quote(text), in_bytes, in_query, *in_urls, *(each[1:-1] for each in quoted)}


def _texts(value: object) -> Iterator[str]:
    pending = [value]
    while pending:
        match pending.pop():
            case str(text):
                yield text
            case bytes(data):
                yield data[:_LONGEST_SPELLED].decode(errors="replace")
            case dict() as mapping:  # the plain types' own iterators, since searching a value is not reading it
                pending += dict.values(mapping)
            case list() as items:
                pending += list.__iter__(items)
            case tuple() as parts:
                pending += parts


def _is_own(word: str) -> bool:
    has_long_number = re.search(r"\d{4}", word)  # the runner writes 1,000
    return not has_long_number and _OWN_WORD.fullmatch(word.lower()) is not None


def _overlap(first: str, second: str) -> int:
    """The length of the longest end of `first` with which `second` begins, or 0 if that is too short to tell."""
    head = second[:_SHORTEST_PIECE]
    start = first.find(head, max(0, len(first) - len(second))) if len(head) == _SHORTEST_PIECE else -1
    while start >= 0 and not second.startswith(first[start:]):
        start = first.find(head, start + 1)
    return len(first) - start if start >= 0 else 0


def _masked(text: str, spans: list[Span]) -> str:
    parts, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*parts, text[done:]])
