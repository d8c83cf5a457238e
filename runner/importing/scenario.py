"""Plain requests as a scenario: one request is a load, and several are a flow."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from runner.clients.urls import target_of
from runner.importing.carrying import Carrier, Given, given_in
from runner.importing.fields import is_credential
from runner.importing.hiding import Hider, Secret, literal
from runner.importing.http_keys import credentials_of, hidden_target, keys_of, require_sendable
from runner.importing.request import Request, site_of
from runner.importing.stale_ids import stale_id_notes
from runner.importing.yaml_text import yaml_text
from runner.spec.problems import BadInput
from runner.spec.source import MAX_FILE_BYTES

MAX_REQUESTS = 200  # a load has no more names
_TOO_LARGE = f"the requests are beyond the limit of {MAX_FILE_BYTES >> 20} MiB for a scenario: leave out large bodies"


@dataclass(frozen=True)
class Draft:
    """`notes` are for the user, and name the variables to set. They hold no credential."""

    text: str
    secrets: list[Secret]
    notes: list[str]

    def write(self, path: Path) -> None:
        """Raises BadInput, also if the file exists."""
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(self.text)
        except OSError as error:
            raise BadInput(f"cannot write {error.filename or path}: {error.strerror}") from None


def draft(
    requests: Sequence[Request],
    *,
    description: str,
    load: Mapping[str, object],
    after: Sequence[Mapping[str, object]] = (),
    load_id: str = "traffic",
    params: Mapping[str, object] | None = None,
    thresholds: Mapping[str, object] | None = None,
) -> Draft:
    """`load` has the load's other keys, and `after` the steps that follow it. Raises BadInput.

    The requests are literal text. All else is written as it is given, and so may hold expressions.
    """
    require_few(len(requests))
    if sum(len(request.body or "") for request in requests) > MAX_FILE_BYTES:
        raise BadInput(_TOO_LARGE)
    origins = dict.fromkeys(site_of(request.url) for request in requests)
    sites = {site: f"site_{n}" if n > 1 else "site" for n, site in enumerate(origins, 1)}
    carrier = Carrier()
    hider = Hider(carrier.expression_for, {*sites.values(), *(params or {})})
    _learn(requests, hider)
    steps = _flow(requests, sites, hider, carrier)
    driver = {"flow": {"steps": steps}} if len(requests) > 1 else {"http": steps[-1]["http"]}
    secrets = list(hider.secrets.values())
    declared = {name: literal(site) for site, name in sites.items()} | dict(params or {})
    declared |= {each.param: {"env": each.env, "secret": True, "help": each.about} for each in secrets}
    sections = {
        "description": description,
        "params": declared,
        "thresholds": dict(thresholds or {}),
        "steps": [{"id": load_id, "load": {**driver, **load}}, *map(dict, after)],
    }
    text = "\n".join(yaml_text({key: value}) for key, value in sections.items() if value)
    if len(text.encode(errors="replace")) > MAX_FILE_BYTES:
        raise BadInput(_TOO_LARGE)
    named = list(zip((str(step["id"]) for step in steps if "id" in step), requests, strict=True))
    return Draft(text, secrets, [*stale_id_notes(named), *_notes(requests, secrets, carrier.used)])


def require_few(requests: int) -> None:
    if requests > MAX_REQUESTS:
        raise BadInput(f"the requests are beyond the limit of {MAX_REQUESTS} for a flow: record fewer")


def _learn(requests: Sequence[Request], hider: Hider) -> None:
    for request in requests:
        require_sendable(request)
        for name, value in credentials_of(request):
            hider.learn(name, value)
        for given in given_in("", request.reply):
            if is_credential(given.name, given.value):
                hider.learn(given.name, given.value)


def _flow(
    requests: Sequence[Request], sites: Mapping[str, str], hider: Hider, carrier: Carrier
) -> list[dict[str, object]]:
    steps: list[dict[str, object]] = []
    for request in requests:
        if request.pause_s:
            steps.append({"sleep": f"{request.pause_s:g}s"})
        target = hidden_target(request, hider)
        name = _new_id(request.method, hider.words_of(target), [step.get("id") for step in steps])
        site = f"${{{{ params.{sites[site_of(request.url)]} }}}}"
        steps.append({"id": name, "http": keys_of(request, site, target, hider)})
        carrier.passed(name, request)
    for step in steps:
        if form := next((given.parse for given in carrier.used if given.step == step.get("id") and given.parse), None):
            step["parse"] = form
            _ask_for_a_readable_reply(step["http"])
    return steps


def _ask_for_a_readable_reply(keys: object) -> None:
    """Browsers also accept br and zstd, which the runner does not undo."""
    headers = keys.get("headers", {}) if isinstance(keys, dict) else {}
    for name in headers:
        if name.lower() == "accept-encoding":
            headers[name] = "gzip, deflate"


def _new_id(method: str, target: str, taken: Sequence[object]) -> str:
    segments = [each for each in target.partition("?")[0].split("/") if re.fullmatch(r"[A-Za-z][A-Za-z_.-]{,30}", each)]
    stem = re.sub(r"[^a-z]+", "_", f"{method} {segments[-1] if segments else 'root'}".lower()).strip("_")
    name, n = stem, 1
    while name in taken:
        n += 1
        name = f"{stem}_{n}"
    return name


def _notes(requests: Sequence[Request], secrets: Sequence[Secret], carried: Sequence[Given]) -> list[str]:
    notes = [f"{given.name} is taken from the reply to {given.step}." for given in carried]
    if any(_is_escaped_anew(request.url) for request in requests):
        notes.append("A URL has characters such as {, | or letters beyond ASCII, which will be sent percent-encoded.")
    if secrets:
        width = max(len(secret.env) for secret in secrets)
        lines = [f"  {secret.env:<{width}}  {secret.about}" for secret in secrets]
        notes += ["Credentials were not written. Set these variables before you run it:", *lines]
    return notes


def _is_escaped_anew(url: str) -> bool:
    parts = urlsplit(url)
    return target_of(url).decode().rstrip("?") != f"{parts.path or '/'}?{parts.query}".rstrip("?")
