"""Which of a recording's requests belong in a load, and an account of those that do not."""

import re
from collections import Counter
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from runner.importing.request import Request, header, site_of
from runner.spec.problems import BadInput

_STATIC_KINDS = ("image", "font", "script", "style", "stylesheet", "media", "audio", "video", "manifest", "texttrack")
_STATIC_TYPE = re.compile(r"(image|font|audio|video)/|text/css|.*(javascript|wasm|font-)")
_STATIC_PATH = re.compile(r"\.(css|m?js|map|png|jpe?g|gif|svg|ico|webp|avif|woff2?|[ot]tf|eot|mp[34]|webm|wasm)$", re.I)


@dataclass
class Recording:
    requests: list[Request] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def leave_out(self, why: str) -> None:
        self.left_out[why] += 1

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def account(self) -> str:
        return ", ".join(f"{why} ({count})" for why, count in self.left_out.items())


def is_static(request: Request, kind: str = "", reply_type: str = "") -> bool:
    """`kind` is what the browser wanted it for. What a page's code asked for is the application's, whatever it is."""
    kind = kind or header(request.headers, "sec-fetch-dest") or ""
    if request.method != "GET" or kind in ("xhr", "fetch", "document", "empty"):
        return False
    return kind in _STATIC_KINDS or bool(
        _STATIC_TYPE.match(reply_type) or _STATIC_PATH.search(urlsplit(request.url).path)
    )


def host_of(url: str) -> str:
    return site_of(url).partition("://")[2]


def of_one_site(requests: list[Request], hosts: list[str], found: Recording) -> list[Request]:
    """Those to `hosts`, or else to the first request's host. A load must not reach a third party unasked."""
    if not requests:
        why = f": all were left out, as {found.account()}" if found.left_out else ""
        raise BadInput(f"there is no request to import{why}")
    recorded = list(dict.fromkeys(host_of(request.url) for request in requests))
    wanted = [host.lower() for host in hosts] or recorded[:1]
    if absent := [host for host in wanted if host not in recorded]:
        raise BadInput(f"no request goes to {absent[0]}; the hosts are {', '.join(recorded)}")
    if others := [host for host in recorded if host not in wanted]:
        found.note(f"The other hosts are {', '.join(others)}. To choose the hosts, give --host for each.")
    kept = [request for request in requests if host_of(request.url) in wanted]
    if len(kept) < len(requests):
        found.left_out["other hosts"] = len(requests) - len(kept)
    return kept
