"""What `--dry-run` shows: the plan, with secrets masked."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.engine.planning import matrix
from runner.engine.planning.describe import WIDTH, describe
from runner.engine.planning.plan import Plan
from runner.engine.planning.requires import unmet
from runner.engine.planning.step_checks import routine_of
from runner.expr import Scope, to_text
from runner.results.secrets import Secrets, plain
from runner.services.definition import parse_services
from runner.spec.step import MODIFIERS, StepSpec


@dataclass
class Preview:
    """`setup`, `steps` and `teardown` have a line for each step."""

    scenario: str
    layer: str | None
    params: dict[str, Any]
    thresholds: dict[str, Any]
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
    outline = Outline(plan.root.get("routines", {}), plan.scope, plan.scenario.folder, secrets)
    services = {
        name: " ".join(to_text(service.summary).split())
        for name, service in parse_services(plan.root.get("services", {})).items()
    }
    fields = {
        "scenario": plan.name,
        "layer": plan.layer,
        "params": plan.params_event,
        "thresholds": plan.thresholds,
        "unmet": [each.text for each in lacking if not each.warn],
        "warnings": plan.warnings + [each.text for each in lacking if each.warn],
        "services": services,
        "cells": [{"matrix": slot.row.labels, "repetition": slot.repetition} for slot in matrix.schedule(plan.rows)],
        **{phase: list(outline.lines(plan.root.get(phase, []))) for phase in ("setup", "steps", "teardown")},
    }
    return Preview(**plain(fields, secrets))


@dataclass
class Outline:
    """Steps as indented lines, with what is known of `scope` filled in."""

    routines: Mapping[str, Any]
    scope: Scope
    folder: Path
    secrets: Secrets
    width: int | None = WIDTH

    def lines(self, nodes: list[Any], indent: str = "") -> Iterator[str]:
        for node in nodes:
            spec = StepSpec.of(node, self.folder)
            notes = [_note(key, node[key]) for key in MODIFIERS if key in node]
            text = describe(spec, self.scope, self.secrets.mask, self.width)
            yield f"{indent}{spec.verb} {text}" + f"  [{', '.join(notes)}]" * bool(notes)
            if spec.verb == "call":
                yield from self.lines(self.routines[routine_of(spec.value)], f"{indent}  ")
            elif spec.verb in ("for_each", "defer"):
                yield from self.lines(spec.value["steps"], f"{indent}  ")


def _note(key: str, value: Any) -> str:
    return key if value is True or key == "meter" else f"{key}: {' '.join(to_text(value).split())}"
