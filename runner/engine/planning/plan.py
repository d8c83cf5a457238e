"""A valid scenario with everything settled that can be before the run: what `--dry-run` shows and a run follows."""

import copy
import os
import sys
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from runner.engine.planning import matrix, report_settings, side_jobs
from runner.engine.planning.bisect_order import BisectOrder
from runner.engine.planning.preflight import check_limits
from runner.engine.planning.validation import Examined, examine
from runner.expr import ExprError, render_shown
from runner.expr.chance import Chance, new_seed
from runner.expr.errors import BeyondLimit, suggest
from runner.expr.marks import Mark, MarkedDict
from runner.expr.template import render_marked
from runner.masking.secrets import MASK
from runner.results.folder import RunFolder
from runner.results.secrets import Data, Own, plain
from runner.results.settings import RepetitionRange, Threshold
from runner.services.definition import parse_services
from runner.spec.nodes import folder_of
from runner.spec.problems import BadInput, Position, Problem
from runner.spec.reads import Reads
from runner.spec.scenario import Document, Scenario, bind
from runner.spec.step import StepTree
from runner.spec.thresholds import converted, replaced_basis, require_thresholds


@dataclass(frozen=True)
class Options:
    """What the command line adds to a scenario."""

    params: Mapping[str, Any] = field(default_factory=dict)
    only: Mapping[str, Sequence[str]] = field(default_factory=dict)
    reps: int | None = None
    cluster: str | None = None
    seed: int | None = None
    thresholds: Mapping[str, str] = field(default_factory=dict)
    fail_on_regression: bool = False
    rebuild: bool = False
    bisect: BisectOrder | None = None


@dataclass
class Plan:
    """`scope` has the names that hold for the whole run. `rows` are a preview until builds and corpus are prepared."""

    scenario: Scenario
    options: Options
    scope: dict[str, Any]
    tree: StepTree
    reads: Reads
    warnings: list[str]
    seed: int
    uses_seed: bool
    layer: str | None = None
    description: str = ""
    results_dir: Path | None = None
    thresholds: dict[str, Threshold] = field(default_factory=dict)
    rows: list[matrix.MatrixRow] = field(default_factory=list)
    stopping: RepetitionRange | None = None  # where the run may stop early
    firsts_left_out: dict[str, str] = field(default_factory=dict)  # by `--only`, for each axis

    @property
    def root(self) -> dict[str, Any]:
        return self.scenario.document.root

    @property
    def name(self) -> str:
        return self.scenario.document.name

    @property
    def has_sources(self) -> bool:
        return "builds" in self.root or "corpus" in self.root

    @property
    def has_own_networks(self) -> bool:
        return any(service.has_own_network for service in parse_services(self.root.get("services", {})).values())

    @property
    def planned(self) -> list[dict[str, Any]]:
        return [{"matrix": row.labels, "repetitions": row.repetitions} for row in self.rows]

    @property
    def params_event(self) -> dict[str, Data]:
        """The params as they are written down: their names as they are, and their values as users' data."""
        return {Own(name): Data(value) for name, value in self.scenario.shown_params.items()}

    def place(self, folder: Path, run_id: str | None = None) -> None:
        run_id = run_id or str(uuid.uuid4())
        self.scope["run"] = {"dir": str(folder), "id": run_id, "python": sys.executable, "seed": self.seed}

    def expand(self, sources: Mapping[str, Any]) -> None:
        secret = self.scenario.document.credentials.paths
        scope = self.scope | dict(sources)
        with Chance(self.seed, "matrix").in_use():
            self.rows = matrix.expand(self.root, scope, self.options.only, self.options.reps, secret)
        if self.options.only:
            with Chance(self.seed, "matrix").in_use():
                self.firsts_left_out = matrix.firsts_left_out(self.root, scope, self.options.only, secret)

    def report(self, folder: RunFolder) -> dict[str, Any]:
        """`Results.report`. The files that it names are copied into `folder`."""
        node = self.root.get("report", {})
        if self.options.bisect:  # its rows are whichever commits the search came to, and it judges them itself
            node = copy.copy(node)
            for key in ("compare", "assert"):
                node.pop(key, None)
        found = report_settings.prepare(node, self.scope, self.scenario.folder, folder)
        if compare := found.get("compare"):
            if self.stopping:
                compare["repetitions"] = self.stopping
            if self.options.fail_on_regression and compare.get("fail_on") != "unproven":
                compare["fail_on"] = "worse"
            if compare.get("fail_on", "never") != "never" and compare.get("axis") in self.firsts_left_out:
                # Otherwise the next value would become the baseline, and two slow builds would pass.
                compare.setdefault("baseline", self.firsts_left_out[compare["axis"]])
        return found


def validate(document: Document, given: Mapping[str, Any]) -> list[str]:
    """Raise BadInput with every mistake, or give the warnings. What depends on an absent param is left unchecked."""
    scenario = bind(document, given)
    with scenario.guarding_secrets():
        found = examine(scenario)
        if found.problems:
            raise BadInput(found.problems)
        if scenario.params.keys() == document.params.keys():
            try:
                _settle(scenario, Options(given), found, new_seed())
            except ExprError as error:
                if isinstance(error, BeyondLimit):  # all else here has been checked, or depends on the environment
                    raise _bad(error, scenario) from None
    return [scenario.secrets.mask_message(f"{each.where}: warning: {each.message}") for each in found.warnings]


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
    known = [str(name) for document in (*documents, *others) for name in document.section("thresholds")]
    require_thresholds(options.thresholds, known)
    if options.cluster:
        from runner.load.control.cluster.url import parse

        parse(options.cluster)
    if options.fail_on_regression and not any("compare" in each.section("report") for each in documents):
        raise BadInput("--fail-on-regression has nothing to judge: add `report.compare`, with an `axis` or a `run`")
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
    seed = new_seed() if options.seed is None else options.seed
    with (defaults := Chance(seed, "params")).in_use():
        scenario = bind(document, options.params)
    with scenario.guarding_secrets():
        found = examine(scenario, options.thresholds)
        if problems := found.problems + _lacking(scenario, options):
            raise BadInput(problems)
        try:
            with Chance(seed, "plan").in_use():
                plan = _settle(scenario, options, found, seed)
            plan.uses_seed = plan.uses_seed or defaults.draws > 0
            scopes = ({**plan.scope, "matrix": row.values} for row in plan.rows)
            check_limits(plan.tree, scopes, options.cluster)
        except ExprError as error:
            raise _bad(error, scenario) from None
    return plan


def _lacking(scenario: Scenario, options: Options) -> list[Problem]:
    problems = []
    for name, param in scenario.document.params.items():
        if param.required and name not in scenario.params and name not in options.params:
            other = f", or set ${param.env}" if param.env else ""
            about = f" ({param.about})" if param.about else ""
            problems.append(Problem(param.where, f"the param '{name}'{about} is required: --set {name}=VALUE{other}"))
    return problems


def _bad(error: ExprError, scenario: Scenario) -> BadInput:
    where = error.where if isinstance(error.where, Position) else Position(scenario.document.path)
    return BadInput([Problem(where, str(error))])


def _placed(warning: Problem) -> str:
    """A report is read on other machines, so it names the file without its folder."""
    where = warning.where
    return f"{where.file.name}:{where.line}: {warning.message}" if isinstance(where, Position) else str(warning)


def _settle_threshold(plan: Plan, name: str, node: Mapping[str, Any], found: Examined) -> None:
    value, marks = render_marked(node["value"], plan.scope)
    basis, is_secret = render_shown(node["basis"], plan.scope), Mark.SECRET in marks
    if name in plan.options.thresholds:
        given = converted(name, plan.options.thresholds[name], value)
        if given != value:
            old = MASK if is_secret else plain(Data(value), plan.scenario.secrets)
            value, basis = given, replaced_basis(old, basis)
    plan.scope["thresholds"].put(name, value, marks)
    places = (where for key, where in found.threshold_uses if key in (name, None))
    plan.thresholds[name] = {
        "value": MASK if is_secret else value,
        "basis": basis,
        "read": found.reads.has_name("thresholds", name),
        "used_at": list(dict.fromkeys(f"{where.file.name}:{where.line}" for where in places)),
    }


def _settle(scenario: Scenario, options: Options, found: Examined, seed: int) -> Plan:
    scenario, tree = side_jobs.narrowed(scenario, found.tree, options.params)
    scope = {"params": scenario.params, "env": scenario.variables, "thresholds": MarkedDict()}
    warnings = [_placed(each) for each in found.warnings]
    plan = Plan(scenario, options, scope, tree, found.reads, warnings, seed, found.uses_seed)
    plan.place(Path("RUN_FOLDER"))
    for name, node in plan.root.get("thresholds", {}).items():
        _settle_threshold(plan, str(name), node, found)
    plan.layer = render_shown(plan.root.get("layer", ""), scope) or None
    plan.description = render_shown(plan.root.get("description", ""), scope).strip()
    if named := render_shown(plan.root.get("results_dir", ""), scope):
        plan.results_dir = folder_of(plan.root["results_dir"], scenario.folder) / os.path.expanduser(named)
    sources: Mapping[str, Any] = {}
    if plan.has_sources:
        from runner.builds import prepare

        sources = prepare.preview(plan.root, plan.scope, scenario.folder, bisecting=bool(options.bisect))
    plan.expand(sources)
    if options.bisect:
        options.bisect.require_fit(plan.root, tree, scope, len(plan.rows))
    with Chance(seed, "matrix").in_use():
        allowed = matrix.repetitions(plan.root, plan.scope)
    if not options.reps and allowed["min"] < allowed["max"]:
        plan.stopping = allowed
    return plan
