"""What `--dry-run` shows: the plan, with secrets masked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from runner.engine.planning import places
from runner.engine.planning.describe import WIDTH, describe, describe_parts
from runner.engine.planning.plan import Plan
from runner.engine.planning.requires import unmet
from runner.engine.planning.schedule import CellSchedule
from runner.expr import Scope, to_text
from runner.results.secrets import Secrets, plain
from runner.results.settings import Threshold
from runner.services.definition import parse_services
from runner.spec.step import MODIFIERS, Step, StepTree


@dataclass
class Preview:
    """`setup`, `steps` and `teardown` have a line for each step."""

    scenario: str
    layer: str | None
    params: dict[str, Any]
    thresholds: dict[str, Threshold]
    unmet: list[str]
    warnings: list[str]
    services: dict[str, str]
    cells: list[dict[str, Any]]
    setup: list[str]
    steps: list[str]
    teardown: list[str]


def preview(plan: Plan) -> Preview:
    with plan.scenario.guarding_secrets():
        return _preview(plan)


def _preview(plan: Plan) -> Preview:
    secrets, lacking = plan.scenario.secrets, unmet(plan)
    outline = Outline(plan.tree, plan.scope, secrets)
    services = {
        name: " ".join(to_text(service.summary).split())
        for name, service in parse_services(plan.root.get("services", {})).items()
    }
    fields = {
        "scenario": plan.name,
        "layer": plan.layer,
        "params": plan.params_event,
        "thresholds": plan.thresholds,
        "unmet": [each.text for each in lacking if not each.warn] + places.tried(plan),
        "warnings": plan.warnings + [each.text for each in lacking if each.warn],
        "services": services,
        "cells": [{"matrix": cell.row.labels, "repetition": cell.repetition} for cell in CellSchedule(plan.rows).cells],
        "setup": list(outline.lines(plan.tree.setup)),
        "steps": list(outline.lines(plan.tree.steps)),
        "teardown": list(outline.lines(plan.tree.teardown)),
    }
    return Preview(**plain(fields, secrets))


@dataclass
class Outline:
    """Steps as indented lines, with what is known of `scope` filled in."""

    tree: StepTree
    scope: Scope
    secrets: Secrets
    width: int | None = WIDTH

    def lines(self, steps: Sequence[Step], indent: str = "") -> Iterator[str]:
        for step in steps:
            line = f"{indent}{step.verb} {describe(step, self.scope, self.secrets.mask, self.width)}"
            notes = [_note(key, step.written[key]) for key in MODIFIERS if key in step.written and key != step.verb]
            yield f"{line}  [{', '.join(notes)}]" if notes else line
            yield from (f"{indent}  {part}" for part in describe_parts(step, self.scope, self.secrets.mask, self.width))
            for label, block in step.blocks.items():
                yield f"{indent}  {label}:"
                yield from self.lines(block, f"{indent}    ")
            if not step.blocks:
                yield from self.lines(self.tree.within(step), f"{indent}  ")


def _note(key: str, value: Any) -> str:
    return key if value is True or key == "meter" else f"{key}: {' '.join(to_text(value).split())}"
