"""Every mistake in a scenario that can be found without starting anything."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from runner.engine.planning import matrix, report_settings, side_jobs
from runner.engine.planning.imports import require_module_name
from runner.engine.planning.step_checks import StepChecker
from runner.expr import ExprError, to_text
from runner.expr.shapes import ANY, BOOLEAN, NUMBER, TEXT, Shape, list_of, mapping_of, record, shape_of
from runner.services import check as service_checks
from runner.services.definition import parse_services
from runner.spec.names import UNKNOWN, Names
from runner.spec.nodes import listed, position
from runner.spec.problems import Position, Problem
from runner.spec.reads import Reads
from runner.spec.scenario import Document, Scenario
from runner.spec.step import StepTree
from runner.spec.thresholds import converted
from runner.steps.tree import parse_tree

_PARAM_SHAPES = {"text": TEXT, "path": TEXT, "number": NUMBER, "boolean": BOOLEAN, "list": list_of(ANY)}
_RUN = record(dir=TEXT, id=TEXT, python=TEXT, seed=NUMBER)
_CELL = record(dir=TEXT, id=TEXT, repetition=NUMBER)


@dataclass
class Examined:
    """`problems` keep the scenario from running, and `warnings` do not."""

    problems: list[Problem]
    warnings: list[Problem]
    reads: Reads
    tree: StepTree
    uses_seed: bool
    threshold_uses: list[tuple[str | None, Position]]


def examine(scenario: Scenario, thresholds: Mapping[str, str] = {}) -> Examined:
    """`thresholds` are those of the command line."""
    document, root = scenario.document, scenario.document.root
    problems = [*document.problems, *scenario.problems]
    names = Names(problems, {"env": mapping_of(TEXT)}, {}, position(root) or Position(document.path))
    _params(scenario, names)
    by_threshold = _thresholds(document, names, thresholds)
    names.apart().text([root.get("layer"), root.get("description"), root.get("results_dir")])
    _repetitions(root, names)
    names.shapes["run"] = _RUN
    _requires(root.get("requires", {}), names)
    if "steps" not in root and not any(problem.message.startswith("unknown key") for problem in problems):
        names.problem(root, "a scenario needs `steps`; a file without them can only be included")

    tree = parse_tree(root, scenario.folder, document.faulty)
    recorded = [str(name) for step in tree.every_step() for name in step.contents.values]
    services = parse_services(_sound(document, "services"))
    base = names.plus()
    names.shapes |= {"cell": _CELL, "values": record(**dict.fromkeys(recorded, ANY))}
    refused = dict.fromkeys(document.section("services").keys() - services.keys(), ANY)
    names.shapes["services"] = service_checks.shapes(services).plus(**refused)
    names.own_networks.update(refused, (name for name, service in services.items() if service.has_own_network))

    checker = StepChecker(tree)
    side_jobs.check(document, checker, names)
    taken = checker.steps(tree.setup, names, {})
    sources = _sources(document, names)
    in_cell = names.plus(**sources, matrix=_matrix(document, base.plus(**sources)))
    checker.steps(tree.steps, in_cell, taken)
    checker.steps(tree.teardown, names.plus(**sources), taken)

    # A service or an uncalled routine may be used from anywhere, so any name in the file may be in scope.
    anywhere = replace(in_cell.plus(**(_defined(tree) | in_cell.shapes | checker.background)), certain=False)
    for definition in services.values():
        with anywhere.reporting(definition):
            service_checks.check(definition, anywhere.at(definition))
    for name, steps in tree.routines.items():
        is_own = (position(name) or names.where).file == document.path
        if is_own and name not in checker.called and name not in tree.refused_routines:
            checker.stack = [name]
            checker.steps(steps, anywhere.plus().apart(), {})
    if "report" in root:
        axes = document.section("matrix")
        with names.reporting(root["report"]):
            report_settings.check(root["report"], names.plus(**sources).at(root["report"]), axes, recorded)
    checker.follow_kept_values(names.reads)
    _warn_of_unread(document, by_threshold, names)
    warnings = list(dict.fromkeys(names.warnings))
    return Examined(problems, warnings, names.reads, tree, bool(names.seeded), names.threshold_uses)


def _sound(document: Document, section: str) -> dict[str, Any]:
    return {name: node for name, node in document.section(section).items() if id(node) not in document.faulty}


def _defined(tree: StepTree) -> dict[str, Shape]:
    found = ["args", "item", "index"]
    for step in tree.every_step():
        found += [*step.contents.variables, *step.contents.inner_names]
        if step.id:
            found.append(step.id)
    return dict.fromkeys(found, ANY)


def _params(scenario: Scenario, names: Names) -> None:
    shapes = dict.fromkeys(map(str, scenario.document.section("params")), ANY)
    for name, param in scenario.document.params.items():
        if name in scenario.params:
            shapes[name] = list_of(ANY) if param.kind == "list" else shape_of(scenario.params[name])
        elif param.type or param.required:
            shapes[name] = _PARAM_SHAPES[param.kind]
        if param.marker and param.kind != "path":
            names.problem(param.marker, "`marker` needs `type: path`")
    names.shapes["params"] = record(**shapes)
    secret = scenario.secret_params
    names.settled["params"] = {name: value for name, value in scenario.params.items() if name not in secret}


def _thresholds(document: Document, names: Names, given: Mapping[str, str]) -> dict[str, Reads]:
    """Gives what each threshold's value reads."""
    reads = {}
    shapes: dict[str, Shape] = {}
    names.shapes["thresholds"] = Shape("a mapping", shapes)
    names.settled["thresholds"] = {}
    for name, node in document.section("thresholds").items():
        if id(node) in document.faulty:
            shapes[str(name)] = ANY
            continue
        names.apart().text(node["basis"])
        own = names.apart()
        shapes[str(name)], reads[name] = own.text(node["value"]), own.reads
        if (value := names.known(node["value"])) is not UNKNOWN:
            if name in given:
                value = converted(name, given[name], value)
                shapes[str(name)] = shape_of(value)
            names.settled["thresholds"][str(name)] = value
    return reads


def _warn_of_unread(document: Document, by_threshold: Mapping[str, Reads], names: Names) -> None:
    """An included file may offer more thresholds than one scenario needs."""
    for name, reads in reversed(list(by_threshold.items())):  # one can only read those above it
        where = position(name)
        if names.reads.has_name("thresholds", name):
            names.reads.paths |= reads.paths
        elif where and where.file == document.path:
            advice = "use it in an `assert`"
            names.warn(name, f"nothing reads the threshold '{name}' to act on it, so it is not enforced: {advice}")


def _repetitions(root: Mapping[str, Any], names: Names) -> None:
    node = root.get("repetitions", 1)
    before = len(names.problems)
    names.text(node)
    names.conform(node, "run_repetitions")
    if len(names.problems) == before and isinstance(known := names.known(node), Mapping):
        try:
            matrix.repetitions({**root, "repetitions": known}, {})
        except ExprError as error:
            names.problem(node, str(error))


def _requires(requires: Mapping[str, Any], names: Names) -> None:
    for entry in (entry for entries in requires.values() for entry in entries):
        if isinstance(entry, Mapping) and "if" in entry:
            names.condition(entry["if"])
            replace(names, certain=False).text({key: value for key, value in entry.items() if key != "if"})
        else:
            names.text(entry)
    for entry in requires.get("python", ()):
        for name in listed(entry["name"] if isinstance(entry, Mapping) else entry):
            if "${{" not in to_text(name):  # what an expression gives is checked before it is imported
                with names.reporting(name):
                    require_module_name(to_text(name))


def _sources(document: Document, names: Names) -> dict[str, Shape]:
    present = {key: document.root[key] for key in ("builds", "corpus") if key in document.root}
    if not present or any(id(node) in document.faulty for node in present.values()):
        return dict.fromkeys(present, ANY)
    from runner.builds import prepare

    return prepare.check(document.root, names)


def _matrix(document: Document, names: Names) -> Shape:
    axes = document.section("matrix")
    if id(axes) in document.faulty:
        return record(**dict.fromkeys(axes, ANY))
    shapes = {}
    for axis, node in axes.items():
        shape = names.text(node)
        if names.known(node) is not UNKNOWN:
            with names.reporting(node):
                shape = shape_of([each.value for each in matrix.choices(axis, node, names.settled)])
        shapes[str(axis)] = shape.item or ANY
    return record(**shapes)
