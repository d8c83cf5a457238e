"""`runner init --from-curl` and `--from-har`."""

import os
import shlex
import sys
from pathlib import Path

from runner.cli.output import say, tell
from runner.importing.curl import MAX_COMMAND_BYTES, read_curl
from runner.importing.har import read_har
from runner.importing.request import Request, site_of
from runner.importing.scenario import Draft, draft
from runner.report.escaping import printable
from runner.spec.problems import BadInput


def import_requests(path: Path, source: Path | str, hosts: list[str]) -> None:
    """`source` is a HAR file, or the text of --from-curl."""
    if os.path.lexists(path):
        raise BadInput(f"{path} exists, so nothing was written: give another PATH")
    if isinstance(source, Path):
        found, origin = read_har(source, hosts), "a HAR file"
    else:
        found, origin = read_curl(_pasted() if source == "-" else source, hosts), "curl"
    scenario = _gentle_load(found.requests, origin)
    scenario.write(path)
    count = len(found.requests)
    sites = " and ".join(dict.fromkeys(site_of(request.url) for request in found.requests))
    lines = [f"Wrote {path}, with {count} request{'s' * (count > 1)} to {sites}."]
    if found.left_out:
        lines.append(f"Left out: {found.account()}.")
    lines += [*found.notes, *scenario.notes, f"Next: runner run {shlex.quote(str(path))}"]
    say(printable("\n".join(lines)))


def _pasted() -> str:
    if sys.stdin is None:
        raise BadInput("--from-curl - reads stdin, which is closed")
    if sys.stdin.isatty():
        tell("Paste the command, then press Enter and Ctrl-D.")
    data = sys.stdin.buffer.read(MAX_COMMAND_BYTES + 1)
    if len(data) > MAX_COMMAND_BYTES:
        raise BadInput(f"the commands are beyond the limit of {MAX_COMMAND_BYTES >> 20} MiB")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput("the commands are not UTF-8 text: save them as that") from None


def _gentle_load(requests: list[Request], origin: str) -> Draft:
    """The server may be in production, so the first run is no more than a person could click."""
    params: dict[str, object]
    if len(requests) == 1:
        params = {"rate": 1, "duration": "10s"}
        load = {"rate": "${{ params.rate }}", "duration": "${{ params.duration }}"}
    else:
        params = {"users": 1, "passes": 3}
        load = {"concurrency": "${{ params.users }}", "count": "${{ params.passes }}"}
    return draft(
        requests,
        description=f"A load that was imported from {origin}.",
        params=params,
        thresholds={"p99_ms": {"value": 1000 * len(requests), "basis": "provisional"}},
        load=load,
        after=[{"record": {"p99_ms": "traffic.latency_ms.p99"}}, {"assert": "values.p99_ms < thresholds.p99_ms"}],
    )
