"""`load` in words: what it sends and in what shape, for the plan, the progress lines and the reports."""

import copy
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from runner.expr import Scope, bare, to_text
from runner.expr.filling import filled_document, filled_text
from runner.expr.values import is_number
from runner.load.control.wording import shape_in_words, span_in_words
from runner.load.drivers.base import Planner
from runner.load.drivers.flow import nodes
from runner.load.drivers.flow.nodes import Node
from runner.masking.secrets import current_secrets
from runner.results.load import Workload, WorkloadPart

MAX_CHARACTERS = 1000  # of one text


def workload_of(driver: str, planner: Planner[Any], keys: Mapping[str, Any], scope: Scope) -> Workload:
    """`planner` is the load's, and `keys` are those that every driver shares, as written."""
    load, describer = planner.load, _Describer(planner, scope)
    request = ""
    parts: list[WorkloadPart] = []
    if driver == "mix":
        parts += describer.mix(load["mix"])
    elif driver == "flow":
        parts += describer.flow(load["flow"])
    else:
        request = describer.request(load, ["op"])
    shape = shape_in_words(filled_document(keys, scope), has_lanes=planner.has_lanes)
    return {
        "driver": driver,
        "request": _shown(request),
        "shape": _shown(shape),
        "parts": parts,
        "has_flow": driver == "flow" or (driver == "mix" and any("flow" in entry for entry in load["mix"].values())),
    }


def part_in_a_line(part: WorkloadPart) -> str:
    line = ": ".join(filter(None, [part["name"], part["request"]]))
    return f"{line} ({part['when']})" if part["when"] else line


class _Describer:
    def __init__(self, planner: Planner[Any], scope: Scope) -> None:
        self._load, self._folder, self._scope = planner.load, planner.folder, scope

    def request(self, node: Node, late: Collection[str]) -> str:
        """`node` has a driver as a key."""
        planner = nodes.planner_of(node, self._load, self._folder)
        filled = copy.copy(planner)
        filled.node = filled_document(_without_credentials(planner.node), self._scope, late)
        try:
            return filled.describe()
        except Exception:  # the values have not been held to the schema yet, and the load will say what is wrong
            return filled_text(planner.describe(), self._scope, late)

    def mix(self, entries: Mapping[str, Node]) -> Iterator[WorkloadPart]:
        weights = [filled_document(entry.get("weight", 1), self._scope) for entry in entries.values()]
        total = sum(weights) if all(map(is_number, weights)) else 0
        for (name, entry), weight in zip(entries.items(), weights, strict=True):
            when = f"{100 * weight / total:.4g}% of the operations" if total else f"weight {to_text(weight)}"
            if "flow" in entry:
                yield _part(name, "flow", [when])
                yield from self.flow(entry["flow"], str(name))
            else:
                yield _part(name, self.request(entry, ["op"]), [when])

    def flow(self, flow: Node, entry: str | None = None) -> Iterator[WorkloadPart]:
        late = {"op", *_defined_by(nodes.steps_of(flow))}
        yield from self._steps(flow.get("open", ()), late, entry, ["as each user opens, unmeasured"])
        yield from self._steps(flow["steps"], late, entry, [])

    def _steps(
        self, steps: Sequence[Node], late: Collection[str], entry: str | None, around: Sequence[str]
    ) -> Iterator[WorkloadPart]:
        for step in steps:
            when = [*around, f"if {bare(step['if']).source}"] if "if" in step else around
            if "for_each" in step:
                loop = step["for_each"]
                yield from self._steps(loop["steps"], late, entry, [*when, f"for each {loop.get('as', 'item')}"])
            elif "sleep" in step:
                think_time = span_in_words(filled_document(step["sleep"], self._scope, late))
                yield _part(None, f"sleep {think_time}", when, entry)
            elif nodes.driver_of(step):
                yield _part(step.get("id"), self.request(step, late), when, entry)


def _without_credentials(node: object) -> object:
    """Once a password is filled in, a `/` in it would hide where it ends."""
    if isinstance(node, Mapping):
        return {key: _without_credentials(item) for key, item in node.items()}
    if isinstance(node, list):
        return [_without_credentials(item) for item in node]
    return re.sub(r"://[^/?#]*@", "://", node) if isinstance(node, str) else node


def _defined_by(steps: Sequence[Node]) -> Iterator[str]:
    """The names that mean something else in a flow than around it."""
    for step in steps:
        if "id" in step:
            yield step["id"]
        yield from step.get("let", ())
        if "for_each" in step:
            yield from (step["for_each"].get("as", "item"), "index")


def _part(name: str | None, request: str, when: Sequence[str], entry: str | None = None) -> WorkloadPart:
    return {"name": name and str(name), "entry": entry, "request": _shown(request), "when": _shown(", ".join(when))}


def _shown(text: str) -> str:
    """It is masked before it is cut, so no half secret is left."""
    masked = current_secrets().mask(text)
    return masked if len(masked) <= MAX_CHARACTERS else f"{masked[:MAX_CHARACTERS]}…"
