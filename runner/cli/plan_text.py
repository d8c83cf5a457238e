"""A dry run's plan, for the terminal."""

from collections.abc import Iterable, Iterator

from runner.cli.progress import cell_label
from runner.engine.planning.preview import Preview
from runner.expr import to_text
from runner.report.units import counted

MAX_CELLS_SHOWN = 40


def plan_text(plan: Preview) -> Iterator[str]:
    count = len(plan.cells)
    layer = f"[{plan.layer}] " if plan.layer else ""
    yield f"{layer}{plan.scenario}: {counted(count, 'cell')}"
    yield from _block("Params", (f"{name} = {'' if v is None else to_text(v)}" for name, v in plan.params.items()))
    thresholds = plan.thresholds.items()
    yield from _block(
        "Thresholds", (f"{name} = {to_text(t['value'])} ({t['basis'].strip()})" for name, t in thresholds)
    )
    yield from _block("Services", (f"{name}: {command}" for name, command in plan.services.items()))
    yield from _block("Setup", plan.setup)
    if count > 1 or plan.cells[0]["matrix"]:
        shown = [cell_label(cell["matrix"], cell["repetition"], True) for cell in plan.cells[:MAX_CELLS_SHOWN]]
        if count > MAX_CELLS_SHOWN:
            shown.append(f"… and {count - MAX_CELLS_SHOWN:,} more")
        yield from _block("Cells, in order", shown)
    yield from _block("Steps", plan.steps)
    yield from _block("Teardown", plan.teardown)
    yield "Nothing was started."


def lacking_text(plan: Preview) -> Iterator[str]:
    yield from _block(f"Warnings for {plan.scenario}", plan.warnings)
    yield from _block(f"Requirements of {plan.scenario} that are not met", plan.unmet)


def _block(title: str, lines: Iterable[str]) -> Iterator[str]:
    if indented := [f"  {line}" for line in lines]:
        yield f"{title}:"
        yield from indented
