"""Finding the ids that a recorded journey made and then used. Replayed, it would use the recording's on each pass."""

import json
import re
from collections.abc import Iterator, Sequence
from urllib.parse import parse_qsl, unquote, urlsplit

from runner.importing.fields import is_credential
from runner.importing.request import Request

_ID = re.compile(r"(^|_)(id|uuid|ID)$|[a-z]I[dD]$")


def stale_id_notes(steps: Sequence[tuple[str, Request]]) -> Iterator[str]:
    """Each request comes with its step's id. Only the user can tell an id from an equal number, so none is replaced."""
    made: dict[str, str] = {}  # by id: the step whose reply gave it
    known: set[str] = set()
    for step, request in steps:
        parts = urlsplit(request.url)
        words = [*map(unquote, parts.path.split("/")), *(value for key, value in parse_qsl(parts.query) if _is_id(key))]
        words += [word.rpartition(".")[0] for word in words if "." in word]  # as in 11.json
        if source := next((made[word] for word in reversed(words) if word in made), None):
            yield (
                f"The URL of {step} seems to have an id from the reply to {source}. It stays as recorded, so no pass "
                f"uses what it has made: give {source} `parse: json`, and read the id from {source}.value."
            )
        known.update(words, _ids_in(request.body or ""))
        if request.reply and request.method in ("POST", "PUT"):
            made |= {each: step for each in _ids_in(request.reply.text) if each not in known and each not in made}


def _is_id(key: str) -> bool:
    """A session's is a credential, which is taken from the reply already."""
    return _ID.search(key) is not None and not is_credential(key, "any")


def _ids_in(text: str) -> list[str]:
    ids: list[str] = []

    def collect(pairs: list[tuple[str, object]]) -> None:
        ids.extend(str(value) for key, value in pairs if _is_id(key) and type(value) in (str, int) and value != "")

    try:
        json.loads(text, object_pairs_hook=collect)
    except (ValueError, RecursionError):
        return []
    return ids
