"""The verbs that come with the runner."""

from typing import Any

from runner.spec.extension import ExtensionKind
from runner.spec.registry import Registry
from runner.spec.step import StepSpec
from runner.steps.base import Step

VERBS = Registry[Step[Any]](
    ExtensionKind.VERB,
    "runner.steps",
    {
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
    },
)


def step_for(spec: StepSpec) -> Step[Any]:
    return VERBS[spec.verb](spec)
