"""`runner load --save`: the same load as a scenario file."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from runner.cli.output import tell
from runner.importing.hiding import literal
from runner.importing.request import Request
from runner.importing.scenario import draft
from runner.spec.finding import SUFFIXES
from runner.spec.problems import BadInput


def save(
    path: Path, http: Mapping[str, Any], load: Mapping[str, object], checks: Sequence[Mapping[str, object]]
) -> None:
    """`http` has the request as it was typed. Raises BadInput."""
    if os.path.lexists(path):
        raise BadInput(f"{path} exists, so nothing was written or sent: give --save another file")
    if path.suffix not in SUFFIXES:
        raise BadInput(f"--save writes a scenario, so give it a name that ends in .yaml in place of {path}")
    more = {key: http[key] for key in ("tls", "version") if key in http}
    if "body_file" in http:  # a scenario's paths start at its own folder
        more["body_file"] = literal(os.path.relpath(http["body_file"], path.resolve().parent))
    request = Request(
        url=http["url"].strip(),
        method=http.get("method", "POST" if "body" in http or "body_file" in http else "GET"),
        headers=list(http.get("headers", {}).items()),
        body=http.get("body"),
        keys=more,
    )
    written = draft([request], description="HTTP load on one URL.", load=load, after=checks, load_id="load")
    written.write(path)
    for line in (f"Wrote {path}. To run it again: runner run {shlex.quote(str(path))}", *written.notes):
        tell(line)
