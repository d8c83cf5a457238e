"""What a resumed run must find unchanged."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from runner.engine.plan import Plan
from runner.engine.step_checks import nested
from runner.expr import ExprError, has_expression, render
from runner.expr.values import as_typed
from runner.results.folder import RunFolder
from runner.results.secrets import Secrets
from runner.spec.nodes import folder_of, texts_in
from runner.spec.problems import BadInput

# Where a step names a file that it reads.
_FILE_KEYS = (
    ("file", "from"),
    ("load", "data"),
    ("load", "grpc", "proto"),
    ("load", "grpc", "protoset"),
    ("load", "python"),
    ("load", "python", "call"),
    ("load", "stream", "addr"),
)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=repr).encode()).hexdigest()[:16]


def identity(plan: Plan) -> dict[str, Any]:
    """A digest of each input, under the words that name it. Secret params are left out: even a digest tells."""
    document = plan.scenario.document
    inputs: dict[str, Any] = {
        f"the param {name}": as_typed(value)
        for name, value in plan.scenario.params.items()
        if not document.params[name].secret
    }
    inputs |= {"--reps": plan.options.reps, "--only": plan.options.only, "--cluster": plan.options.cluster}
    found = {name: digest(value) for name, value in inputs.items()}
    for n, path in enumerate(document.files):
        found["the scenario file" if n == 0 else f"the included file {n}, {path.name}"] = digest(path.read_bytes())
    return {"inputs": found, "files": dict(_files(plan))}


def _files(plan: Plan) -> Iterator[tuple[str, str]]:
    """The digests of the steps' input files, as far as they can be named and read before the run."""
    mask = Secrets(plan.scenario.secrets).mask
    for written in _file_names(plan.root):
        names: set[str] = set()
        for row in plan.rows if has_expression(written) else plan.rows[:1]:
            with suppress(ExprError):
                names.update(texts_in(render(written, plan.scope | {"matrix": row.values})))
        names |= {name.rpartition(":")[0] for name in names}  # the file of client.py:fetch
        for name in sorted(names):
            path = folder_of(written, plan.scenario.folder) / name
            with suppress(OSError):
                if path.is_file():
                    with path.open("rb") as file:
                        yield f"the file {mask(name)}", hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _file_names(root: Mapping[str, Any]) -> Iterator[str]:
    lists = [root.get("setup"), root.get("steps"), *root.get("routines", {}).values()]
    for step in (step for steps in lists for step in nested(steps)):
        for keys in _FILE_KEYS:
            value: Any = step
            for key in keys:
                value = value.get(key) if isinstance(value, Mapping) else None
            yield from () if isinstance(value, Mapping) else texts_in(value)


def require_same(plan: Plan, folder: RunFolder) -> None:
    history = folder.read()
    if history.results.status == "running":
        raise BadInput(f"a runner is still at work in {folder.path}: wait for it to end")
    current = identity(plan)
    before, now = history.identity["inputs"], current["inputs"]
    changed = [name for name in before | now if before.get(name) != now.get(name)]
    # A file that was not there at the start is one that the run made.
    changed += [name for name, old in history.identity.get("files", {}).items() if old != current["files"].get(name)]
    if changed:
        raise BadInput(
            f"cannot resume {folder.path}, as these differ from its start: {', '.join(changed)}. "
            "Give the same scenario and options, or start a new run"
        )
