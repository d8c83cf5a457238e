"""A param with `instead` asks for a side job, such as a cleanup: its routine runs in place of the scenario."""

from collections.abc import Mapping
from dataclasses import replace

from runner.engine.planning.step_checks import StepChecker
from runner.expr.errors import suggest
from runner.expr.shapes import Shape, record
from runner.spec.names import Names
from runner.spec.problems import BadInput
from runner.spec.scenario import Document, Scenario
from runner.spec.step import StepTree

_KEPT_KEYS = ("name", "description", "tags", "layer", "results_dir", "params", "thresholds", "probes", "routines")


def check(document: Document, checker: StepChecker, names: Names) -> None:
    """Each such routine, asked for or not. `names` are those from before setup."""
    routines = checker.tree.routines
    no_services = Shape("a mapping", {}, hint=": a routine that runs `instead` has no services")
    for routine in (param.instead for param in document.params.values() if param.instead):
        if routine in routines:
            alone = names.plus(services=no_services, matrix=record())
            checker.routine(routine, record(), replace(alone, certain=False))
        else:
            names.problem(routine, f"there is no routine '{routine}'{suggest(routine, routines)}")


def narrowed(scenario: Scenario, tree: StepTree, given: Mapping[str, object]) -> tuple[Scenario, StepTree]:
    """What is left to run of a valid scenario: all of it, unless a param asks for a side job."""
    document = scenario.document
    for name, param in document.params.items():
        if param.instead and given.get(name) == "":  # as from a shell variable that is not set
            raise BadInput(f"the param '{name}' was given an empty value: give it one, or leave it out for a whole run")
    asked = {name: param.instead for name, param in document.params.items() if param.instead and scenario.params[name]}
    if not asked:
        return scenario, tree
    if len(asked) > 1:
        raise BadInput(f"{' and '.join(asked)} each take the place of the whole run: give one of them")
    (routine,) = asked.values()
    root = {key: node for key, node in document.root.items() if key in _KEPT_KEYS}
    only_routine = StepTree(steps=tree.routines[routine], routines=tree.routines)
    return replace(scenario, document=replace(document, root=root)), only_routine
