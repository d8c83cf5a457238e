"""Which class does each verb. A module is imported when a scenario uses it, so that `validate` starts fast."""

import importlib

from runner.spec.step import StepSpec
from runner.steps.base import Step

VERBS = {
    "start": "services:Start",
    "stop": "services:Stop",
    "restart": "services:Restart",
    "kill": "signals:Kill",
    "pause": "signals:Pause",
    "unpause": "signals:Unpause",
    "shape": "shape:ShapeLink",
    "run": "command:Run",
    "shell": "command:Shell",
    "file": "file:File",
    "request": "probe:Request",
    "scrape": "probe:Scrape",
    "wait": "probe:Wait",
    "s3": "s3:S3",
    "load": "load:Load",
    "audit": "audit:Audit",
    "sleep": "sleep:Sleep",
    "table": "table:Table",
}


def step_for(spec: StepSpec) -> Step:
    module, name = VERBS[spec.verb].split(":")
    step: Step = getattr(importlib.import_module(f"runner.steps.{module}"), name)(spec)
    return step
