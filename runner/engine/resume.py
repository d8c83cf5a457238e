"""What a resumed run must find unchanged."""

import hashlib
import json
from typing import Any

from runner.engine.plan import Plan
from runner.expr.values import as_typed
from runner.results.folder import RunFolder
from runner.spec.problems import BadInput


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
    return {"inputs": found}


def require_same(plan: Plan, folder: RunFolder) -> None:
    history = folder.read()
    if history.results.status == "running":
        raise BadInput(f"a runner is still at work in {folder.path}: wait for it to end")
    before, now = history.identity["inputs"], identity(plan)["inputs"]
    if changed := [name for name in before | now if before.get(name) != now.get(name)]:
        raise BadInput(
            f"cannot resume {folder.path}, as these differ from its start: {', '.join(changed)}. "
            "Give the same scenario and options, or start a new run"
        )
