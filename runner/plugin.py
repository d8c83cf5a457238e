"""All that a package imports to add a verb, a driver or a probe. See docs/plugins.md.

These names are kept for good. The modules that they come from may move.
"""

from runner.expr import ExprError, Scope, render, seconds, to_text
from runner.expr.shapes import Shape
from runner.load.drivers.base import Driver, Generator, Planner, PlannerContext
from runner.load.drivers.simple import CoroutineDriver, OpFailed, ThreadDriver
from runner.load.op import Op
from runner.load.plan import Work
from runner.load.template import bytes_maker, text_maker, value_maker
from runner.probes.source import Reading, Source, Surroundings, Unreadable
from runner.results.failures import Failure, Invalid, SetupFailure
from runner.spec.names import UNKNOWN, Names
from runner.steps.base import Context, NoKeys, Progress, Verb

__all__ = [
    "UNKNOWN",
    "Context",
    "CoroutineDriver",
    "Driver",
    "ExprError",
    "Failure",
    "Generator",
    "Invalid",
    "Names",
    "NoKeys",
    "Op",
    "OpFailed",
    "Planner",
    "PlannerContext",
    "Progress",
    "Reading",
    "Scope",
    "SetupFailure",
    "Shape",
    "Source",
    "Surroundings",
    "ThreadDriver",
    "Unreadable",
    "Verb",
    "Work",
    "bytes_maker",
    "render",
    "seconds",
    "text_maker",
    "to_text",
    "value_maker",
]
