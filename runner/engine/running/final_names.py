"""A cell's names at its end, as the journal keeps them for `runner judge` beside the steps' results."""

from collections.abc import Collection, Iterable, Mapping

from runner.engine.running.frame import Frame
from runner.engine.running.state import StepState
from runner.expr.marks import Marked
from runner.expr.paths import Path
from runner.judging.evidence import final_reading
from runner.results.evidence import StoredValue
from runner.results.secrets import Written
from runner.spec.step import Step, StepTree
from runner.steps.declared import expressions
from runner.steps.verbs import verb_for


def final_names(frame: Frame, background: Iterable[StepState], private: Collection[str]) -> dict[str, Written]:
    """`joined` has the longer names of the steps that a routine started."""
    paths: list[Path] = [(name,) for name, value in frame.names.items() if isinstance(value, Marked)]
    paths += [(name,) for name in ("builds", "corpus") if name in frame.given]
    withheld = [path for path in paths if path[0] in private]
    for name in ("params", "matrix"):  # key by key, so that one secret or large value spoils no more
        for key, value in dict.items(frame.given.get(name, {})):
            paths.append((name, str(key)))
            if name == "matrix" and name in private and isinstance(value, Mapping):  # its label is only its name
                withheld.append(paths[-1])
    readings = [
        StoredValue(path=list(path), withheld="secret") if path in withheld else final_reading(path, frame.scope)
        for path in paths
    ]
    joined = {each.step.id: each.name for each in background if frame.names.get(each.step.id or "") is each.visible}
    return {"readings": Written(readings), "joined": Written(joined)}


def read_by_secret_steps(tree: StepTree) -> set[str]:
    """The names that such steps read, and those that went into them. None of these has to be marked as secret."""
    steps = list(tree.every_step())
    names = _read_by(tree.reached(step for step in steps if step.modifiers.secret))
    while True:
        defining = (step for step in steps if names & {*step.contents.variables, *step.contents.inner_names})
        if not (more := _read_by(defining) - names):
            return names
        names |= more


def _read_by(steps: Iterable[Step]) -> set[str]:
    return {name for step in steps for each in expressions(verb_for(step)) for name in each.names}
