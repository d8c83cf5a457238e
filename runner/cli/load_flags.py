"""From the flags of `runner load` to a load's keys, with advice where the habits of wrk and hey mislead."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from runner.cli.stream_flags import duration_text
from runner.importing.fields import fields_in
from runner.importing.hiding import literal
from runner.importing.http_keys import FORM, credentials_of, require_sendable
from runner.importing.request import Request
from runner.masking.credentials import SHORTEST
from runner.masking.secrets import Secrets
from runner.spec.problems import BadInput

Flags = Mapping[str, Any]  # by name, as click has converted them

DEFAULT_DURATION = "10s"

_A_DURATION = re.compile(r"\d+(\.\d+)?(ms|s|m|h)?|(\d+[hms]){2,3}")
_HABITS = {
    "-t": "for wrk's threads use --processes, and for hey's timeout --timeout",
    "--threads": "use --processes",
    "--connections": "use --concurrency",
    "--latency": "leave it out, since the percentiles are always printed",
    "-s": "what a script would do is a scenario's job, and --save FILE writes one to start from",
    "-q": "hey's -q is for each worker, and --rate is for all of them together",
    "-m": "the method is -X",
    "-D": "a file is sent with -d @FILE",
    "-T": "use -H 'Content-Type: TYPE'",
    "-A": "use -H with the header's name",
    "-a": "put the user in the URL, as in http://USER:PASSWORD@HOST/",
    "-u": "put the user in the URL, as in http://USER:PASSWORD@HOST/",
    "-o": "use --json, or --out DIR for the reports",
    "-2": "HTTP/2 is --http2",  # from hey's -h2
}
_JSON_BODY = "--json prints the result here: send JSON with -H 'Content-Type: application/json' -d BODY"
_ONE_URL = "there is more than one URL: put a header or a body that has spaces in quotes"


class WithHabits(click.Command):
    allow_extra_args = True  # or click would quote them, and they may be a credential

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for word in args:
            if re.search("[\ud800-\udfff]", word):
                raise click.UsageError("an argument is not UTF-8 text: send such a body with -d @FILE", ctx)
        try:
            extra = super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if error.option_name not in _HABITS:
                raise
            name = "-h2" if error.option_name == "-2" else error.option_name
            raise click.UsageError(f"there is no {name} here: {_HABITS[error.option_name]}", ctx) from None
        if extra and not ctx.resilient_parsing:
            raise click.UsageError(_JSON_BODY if _has_a_json_body(ctx, extra) else _ONE_URL, ctx)
        return extra


def _has_a_json_body(ctx: click.Context, extra: Sequence[str]) -> bool:
    words = [ctx.params["url"], *extra]
    return ctx.params["as_json"] and any(word.lstrip().startswith(("{", "[", "@")) for word in words)


def request_keys(flags: Flags) -> dict[str, Any]:
    """Those of `http`, as the user typed them. Raises BadInput."""
    keys: dict[str, Any] = {"url": _url(flags["url"])}
    if flags["method"] is not None:
        keys["method"] = flags["method"]
    headers, body = _headers(flags["headers"]), _body(flags["data"], flags["data_raw"])
    if body and "content-type" not in map(str.lower, headers):
        headers["Content-Type"] = FORM  # as curl does
    require_sendable(Request(keys["url"], headers=list(headers.items())))
    if headers:
        keys["headers"] = headers
    if flags["http2"]:
        keys["version"] = 2
    if flags["insecure"] and keys["url"].lower().startswith("https:"):
        keys["tls"] = {"verify": False}
    return keys | body


def secret_params(http: Mapping[str, Any]) -> dict[str, object]:
    """One for each credential that --save would leave out, so that the summary and the reports mask it too."""
    url = http["url"].strip()
    request = Request(url, headers=list(http.get("headers", {}).items()), body=http.get("body"))
    values = [value for _, value in credentials_of(request) if len(value) >= SHORTEST]
    as_spelled = [url[slice(*field.span)] for field in fields_in(url) if field.value in values]
    return {
        f"credential_{number}": {"default": literal(value), "secret": True}
        for number, value in enumerate(dict.fromkeys(values + as_spelled), 1)
    }


def load_keys(flags: Flags) -> dict[str, object]:
    """Those beside `http`. Raises BadInput."""
    if flags["count"] and flags["duration"]:
        raise BadInput("a load ends after --duration or after --count: keep one")
    share = flags["allow_errors"]
    if share is not None and not re.fullmatch(r"\d+(\.\d+)?%", share):
        raise BadInput(f"--allow-errors takes a share such as 1%, not '{share}'")
    keys: dict[str, object] = {}
    if rate := flags["rate"]:
        keys["rate"] = int(rate) if rate.is_integer() else rate
    for name in ("concurrency", "count", "processes", "cpus", "allow_errors", "allow_saturated"):
        if flags[name]:
            keys[name] = flags[name]
    for key, name in (("warmup", "warmup"), ("duration", "duration"), ("request_timeout", "timeout")):
        if flags[name]:
            keys[key] = duration_text(flags[name])
    return keys if "count" in keys or "duration" in keys else keys | {"duration": DEFAULT_DURATION}


def _url(url: str) -> str:
    if "://" not in url.partition("?")[0]:
        whole = f"http://localhost{url}" if url.startswith(":") else f"http://{url.lstrip('/')}"
        raise BadInput(f"a URL starts with http:// or https://, as in {Secrets().mask(whole)}")
    return url


def _headers(lines: Sequence[str]) -> dict[str, str]:
    """The values of a repeated name are joined, which means the same in HTTP."""
    headers: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        name, colon, value = line.partition(":")
        if not colon or not name:
            raise BadInput(f"-H takes 'Name: value' in quotes, and header {number} is not of that form")
        name = next((known for known in headers if known.lower() == name.lower()), name)
        joint = "; " if name.lower() == "cookie" else ", "
        headers[name] = headers[name] + joint + value.strip() if name in headers else value.strip()
    return headers


def _body(data: Sequence[str], raw: Sequence[str]) -> dict[str, str]:
    for text in data:
        if _A_DURATION.fullmatch(text):
            duration = text if text[-1].isalpha() else f"{text}s"
            raise BadInput(
                f"-d is the request's body here, as in curl: for wrk's -d use --duration {duration}, "
                f"and to send that very text, --data-raw {text}"
            )
    if len(data) + len(raw) > 1:
        raise BadInput("a request has one body: give -d or --data-raw once")
    if not data:
        return {"body": raw[0]} if raw else {}
    if not data[0].startswith("@"):
        return {"body": data[0]}
    path = Path(data[0][1:])
    if not os.path.isfile(path):
        raise BadInput(f"-d {data[0]}: that is not a file; to send text that starts with @, use --data-raw")
    if not os.access(path, os.R_OK):
        raise BadInput(f"-d {data[0]}: that file cannot be read")
    return {"body_file": str(path.resolve())}
