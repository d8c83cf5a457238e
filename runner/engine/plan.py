"""A valid scenario with everything settled that can be before the run: what `--dry-run` shows and a run follows."""

import sys
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from runner.engine import matrix
from runner.engine.validation import problems_in
from runner.expr import ExprError, render, render_text
from runner.expr.errors import BeyondLimit, suggest
from runner.results.secrets import Secrets
from runner.spec.problems import BadInput, Position, Problem
from runner.spec.scenario import Document, Scenario, bind


@dataclass(frozen=True)
class Options:
    """What the command line adds to a scenario."""

    params: Mapping[str, Any] = field(default_factory=dict)
    only: Mapping[str, Sequence[str]] = field(default_factory=dict)
    reps: int | None = None
    cluster: str | None = None


@dataclass
class Plan:
    """`scope` has the names that hold for the whole run. `rows` are a preview until builds and corpus are prepared."""

    scenario: Scenario
    options: Options
    scope: dict[str, Any]
    layer: str | None = None
    description: str = ""
    thresholds: dict[str, dict[str, Any]] = field(default_factory=dict)
    rows: list[matrix.Row] = field(default_factory=list)

    @property
    def root(self) -> dict[str, Any]:
        return self.scenario.document.root

    @property
    def name(self) -> str:
        return self.scenario.document.name

    @property
    def has_sources(self) -> bool:
        return "builds" in self.root or "corpus" in self.root

    def place(self, folder: Path, run_id: str | None = None) -> None:
        self.scope["run"] = {"dir": str(folder), "id": run_id or str(uuid.uuid4()), "python": sys.executable}

    def expand(self, sources: Mapping[str, Any]) -> None:
        self.rows = matrix.expand(self.root, self.scope | dict(sources), self.options.only, self.options.reps)


def validate(document: Document, given: Mapping[str, Any]) -> None:
    """Raise BadInput with every mistake. A required param may be absent: what depends on it is left unchecked."""
    scenario = bind(document, given)
    if problems := problems_in(scenario):
        raise BadInput(problems)
    if scenario.params.keys() == document.params.keys():
        try:
            _settle(scenario, Options(given))
        except ExprError as error:
            if isinstance(error, BeyondLimit):  # all else here has been checked, or depends on the environment
                raise _bad(error, scenario) from None


def require_known(given: Mapping[str, Any], documents: Sequence[Document]) -> None:
    known = [name for document in documents for name in document.section("params")]
    hints = {
        name: suggest(name, dict.fromkeys(known)) or ": the scenario has none" for name in given if name not in known
    }
    if hints:
        problems = [Problem(None, f"there is no param '{name}'{hint}") for name, hint in hints.items()]
        raise BadInput([*problems, *(problem for document in documents for problem in document.problems)])


def make_plans(documents: Sequence[Document], options: Options, others: Sequence[Document] = ()) -> list[Plan]:
    """A param or an axis applies to the scenarios that have it, and at least one of these or the `others` must."""
    require_known(options.params, [*documents, *others])
    if options.cluster:
        from runner.load.cluster.url import parse

        parse(options.cluster)
    axes = {axis for document in documents for axis in document.section("matrix")}
    plans, problems = [], []
    for document in documents:
        only = {
            axis: names
            for axis, names in options.only.items()
            if axis in document.section("matrix") or axis not in axes
        }
        try:
            plans.append(_make_plan(document, replace(options, only=only)))
        except BadInput as error:
            problems += error.problems
    if problems:
        raise BadInput(problems)
    return plans


def _make_plan(document: Document, options: Options) -> Plan:
    scenario = bind(document, options.params)
    problems = problems_in(scenario)
    for name, param in document.params.items():
        if param.required and name not in scenario.params and name not in options.params:
            other = f", or set ${param.env}" if param.env else ""
            about = f" ({param.help})" if param.help else ""
            problems.append(Problem(param.where, f"the param '{name}'{about} is required: --set {name}=VALUE{other}"))
    if problems:
        raise BadInput(problems)
    try:
        return _settle(scenario, options)
    except ExprError as error:
        raise _bad(error, scenario) from None


def _bad(error: ExprError, scenario: Scenario) -> BadInput:
    where = error.where if isinstance(error.where, Position) else Position(scenario.document.path)
    return BadInput([Problem(where, Secrets(scenario.secrets).mask(str(error)))])


def _settle(scenario: Scenario, options: Options) -> Plan:
    plan = Plan(scenario, options, {"params": scenario.params, "env": scenario.env, "thresholds": {}})
    plan.place(Path("RUN_FOLDER"))
    for name, node in plan.root.get("thresholds", {}).items():
        value = plan.scope["thresholds"][str(name)] = render(node["value"], plan.scope)
        plan.thresholds[str(name)] = {"value": value, "basis": render_text(node["basis"], plan.scope)}
    plan.layer = render_text(plan.root.get("layer", ""), plan.scope) or None
    plan.description = render_text(plan.root.get("description", ""), plan.scope).strip()
    sources: Mapping[str, Any] = {}
    if plan.has_sources:
        from runner.builds import prepare

        sources = prepare.preview(plan.root, plan.scope, scenario.folder)
    plan.expand(sources)
    return plan
