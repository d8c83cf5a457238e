"""The modifiers `fault` and `repair`, which put any step on its cell's timeline."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from runner.engine.running.step_run import StepRun
from runner.expr import ExprError, to_text
from runner.expr.template import shown_document
from runner.expr.values import is_list, present
from runner.services.registry import Services
from runner.spec.schema.checking import conform


@contextmanager
def marked(run: StepRun) -> Iterator[None]:
    """Around the step's verb. Both are evaluated first, so that a mistake in one keeps the step from running."""
    modifiers = run.step.modifiers
    fault, repair = _event(run, "fault", modifiers.fault), _event(run, "repair", modifiers.repair)
    if fault:
        run.cell.fault(*fault, repair=False)
    yield
    if repair and run.status == "ok" and not run.aborted.is_set():
        run.cell.fault(*repair, repair=True)


def _event(run: StepRun, key: str, written: object) -> tuple[str, list[str]] | None:
    """Its kind and its targets."""
    if written is None:
        return None
    try:
        conform(event := shown_document(written, run.scope), "step", key)
        if not (targets := list(dict.fromkeys(_names(event["target"], run.cell.services)))):
            raise ExprError(f"the target of `{key}` is empty")
    except ExprError as error:
        raise error.at(written) from None
    mask = run.journal.secrets.mask  # the journal takes these two for the runner's own words
    return mask(to_text(event["kind"])), list(map(mask, targets))


def _names(target: object, services: Services) -> Iterator[str]:
    """A name that is no service's stands as it is: the step may act on a container or a machine."""
    if is_list(target):
        for item in target:
            yield from _names(item, services)
    elif isinstance(target, Mapping):
        yield to_text(present(target.get("name"), "the target's `name`"))
    elif isinstance(target, str) and target in services.definitions:
        yield from (instance.name for instance in services.instances(target))
    else:
        yield to_text(present(target, "the target"))
