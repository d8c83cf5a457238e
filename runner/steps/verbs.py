"""The verbs that come with the runner."""

from typing import Any

from runner.spec.extension import ExtensionKind
from runner.spec.registry import Registry
from runner.spec.step import Step
from runner.steps.base import Verb

VERBS = Registry[Verb[Any]](
    ExtensionKind.VERB,
    "runner.steps",
    {
        "start": "services:StartService",
        "stop": "services:StopService",
        "restart": "services:RestartService",
        "kill": "signals:Kill",
        "pause": "signals:Pause",
        "unpause": "signals:Unpause",
        "shape": "shape:ShapeLink",
        "partition": "partition:CutNetwork",
        "heal": "partition:Heal",
        "chaos": "chaos:Chaos",
        "run": "command:RunCommand",
        "shell": "command:RunScript",
        "file": "file:WriteFile",
        "attach": "attach:Attach",
        "request": "probe:SendRequest",
        "scrape": "probe:Scrape",
        "wait": "probe:Wait",
        "s3": "s3:S3",
        "load": "load:Load",
        "audit": "audit:Audit",
        "sleep": "sleep:Sleep",
        "join": "join:Join",
        "assert": "checks:Assert",
        "gate": "checks:Gate",
        "let": "let:Let",
        "export": "export:Export",
        "record": "record:Record",
        "table": "table:WriteTable",
        "for_each": "for_each:ForEach",
        "call": "call:CallRoutine",
        "defer": "defer:Defer",
    },
)


def verb_for(step: Step) -> Verb[Any]:
    return VERBS[step.verb](step)
