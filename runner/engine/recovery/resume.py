"""What a resumed run must find unchanged."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from runner.engine.planning.plan import Plan
from runner.expr import ExprError, has_expression, render
from runner.expr.values import as_typed
from runner.judging.verdict import ran_every_cell
from runner.masking.credentials import is_secret_name
from runner.masking.secrets import MASK
from runner.results.folder import RunFolder
from runner.results.history import History
from runner.results.records import Results
from runner.results.secrets import Data, Secrets, plain
from runner.results.settings import cut_short
from runner.spec.nodes import folder_of, texts_in
from runner.spec.problems import BadInput
from runner.spec.step import StepTree
from runner.steps.declared import input_files
from runner.steps.verbs import verb_for


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=repr).encode()).hexdigest()[:16]


def identity(plan: Plan) -> dict[str, Any]:
    """A digest of each input, under the words that name it. Secrets are left out: even a digest tells."""
    secrets = plan.scenario.secrets
    inputs = {name: digest(_without_passwords(value)) for name, value in _given(plan).items()}
    for name in plan.scenario.secret_params:
        del inputs[f"the param {name}"]
    for n, path in enumerate(plan.scenario.document.files):
        inputs["the scenario file" if n == 0 else f"the included file {n}, {path.name}"] = digest(path.read_bytes())
    return {"inputs": inputs, "files": dict(_files(plan, secrets)), "env": variables_read(plan)}


def variables_read(plan: Plan, names: Iterable[str] | None = None) -> dict[str, str]:
    """The digests of the variables that expressions have looked for so far, or of those `names`, set or not."""
    variables, env = plan.scenario.variables, plan.scenario.env
    return {
        name: digest(_without_passwords(env.get(name)))
        for name in sorted(variables.asked if names is None else names)
        if not is_secret_name(name) and not variables.marks_at(name) and not plan.scenario.secrets.is_in(name)
    }


def _given(plan: Plan) -> dict[str, Any]:
    params = {f"the param {name}": as_typed(value) for name, value in plan.scenario.params.items()}
    if plan.options.bisect:
        params |= {f"--{name}": value for name, value in vars(plan.options.bisect).items()}
    if plan.options.fail_on_regression:  # only then, since older run folders have no word of it
        params["--fail-on-regression"] = True
    return params | {"--reps": plan.options.reps, "--only": plan.options.only, "--cluster": plan.options.cluster}


def _without_passwords(value: object) -> object:
    return plain(Data(value), Secrets())


def _files(plan: Plan, secrets: Secrets) -> Iterator[tuple[str, str]]:
    """The digests of the steps' input files, as far as they can be named and read before the run."""
    for written in _file_names(plan.tree):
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
                        yield f"the file {secrets.mask(name)}", hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _file_names(tree: StepTree) -> Iterator[str]:
    """Teardown measures nothing, so its files may change."""
    for step in replace(tree, teardown=()).every_step():
        yield from input_files(verb_for(step))


def require_same(plan: Plan, folder: RunFolder) -> None:
    history = folder.read()
    if history.results.status == "running":
        raise BadInput(f"a runner is still at work in {folder.path}: wait for it to end")
    if judged := history.results.judged:
        raise BadInput(f"`runner judge` wrote {folder.path}, so resume the run itself: {judged[0]['folder']}")
    with plan.scenario.guarding_secrets():
        if changed := _changed_inputs(plan, history) or _changed_values(plan, history.results):
            raise BadInput(
                f"cannot resume {folder.path}, as these differ from its start: {', '.join(changed)}. "
                "Give the same scenario and options, or start a new run"
            )


def is_finished(history: History) -> bool:
    """Whether the run came to its verdict with no cell left, so that there is nothing to resume."""
    results = history.results
    if history.bisect:  # it plans one cell at a time
        from runner.judging.bisecting.replay import Replay

        if not Replay(history).answer:
            return False
    return results.status not in ("interrupted", "running") and ran_every_cell(results)


def bisect_ends(plan: Plan, history: History) -> tuple[str, str] | None:
    """A bisect goes on between the commits that it began with, also when its refs have moved since."""
    if history.bisect:
        return history.bisect["commits"][0]["sha"], history.bisect["commits"][-1]["sha"]
    return (plan.options.bisect.good, plan.options.bisect.bad) if plan.options.bisect else None


def _changed_inputs(plan: Plan, history: History) -> list[str]:
    current = identity(plan)
    before, now = history.identity["inputs"], current["inputs"]
    # Run folders from before passwords were left out have the digest of the whole value.
    whole = {name: digest(value) for name, value in _given(plan).items()}
    changed = [name for name in before | now if before.get(name) not in (now.get(name), whole.get(name, ""))]
    # A file that was not there at the start is one that the run made.
    changed += [name for name, old in history.identity.get("files", {}).items() if old != current["files"].get(name)]
    if plan.options.seed is not None and history.results.seed not in (None, plan.options.seed):
        changed.append(f"--seed (it was {history.results.seed})")
    read = history.identity.get("env", {})
    return changed + [f"the variable {name}" for name, new in variables_read(plan, read).items() if read[name] != new]


def _changed_values(plan: Plan, results: Results) -> list[str]:
    """What the same inputs can still evaluate otherwise: by chance, or in a run folder that kept no variables."""
    now = plain({"thresholds": plan.thresholds, "planned": plan.planned}, plan.scenario.secrets)
    changed = [
        f"the threshold {name}"
        for name, threshold in now["thresholds"].items()
        if results.thresholds.get(name, threshold)["value"] != threshold["value"] != MASK
    ]
    planned = cut_short(now["planned"], results.settled_after) if results.settled_after else now["planned"]
    if not plan.has_sources and planned != results.planned:
        changed.append("the matrix")
    if plan.layer != results.layer and MASK not in f"{plan.layer}{results.layer}":
        changed.append("the layer")
    return changed
